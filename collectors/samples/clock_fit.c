/* The right fit is the one under which the samples are best explained by one byte rate for each
 * kernel and no bytes between tasks. By least squares, that is the one with the greatest sum, over
 * kernels, of bytes squared over time. It needs no gaps, so it works inside a graph too. */
#include "collectors/samples/clock_fit.h"

#include "schema/util/intern.h"

#include <sys/param.h>

/* A piece is a few tasks so close in time that the drift across them does not matter. */
enum { PIECE_TASKS = 256, PIECE_NS = 20000000, MOST_PROBES = 8192 };

enum { GRID_NS = 4000, GRID_POINTS = 2 * CLOCK_SEARCH_NS / GRID_NS + 1, FINEST_STEP_NS = 50 };

/* Models repeat blocks of layers, so an offset of one block scores nearly as well as the right one,
 * and on the grid it may score better. */
enum { CANDIDATES = 4 };

static const double MOST_GRID_DRIFT = 100e-6;
static const double LEAST_STANDARD_ERRORS = 2.5;

/* A task that the search looks at. */
struct probe {
    int64_t start_ns;
    int64_t duration_ns;
    size_t start_index, end_index; /* in the traffic, where last found */
    uint32_t group;                /* the calls of one kernel in one piece */
};

struct piece {
    size_t first_probe, end_probe;
    uint32_t first_group, end_group;
    int64_t time_ns;
    double scores[GRID_POINTS];
};

struct group {
    double bytes;
    double time_ns;
};

struct search {
    const struct traffic *traffic;
    ARRAY(struct probe) probes;
    ARRAY(struct piece) pieces;
    ARRAY(struct group) groups;
    struct clock_fit expected;
    double spread_ns; /* of the probes about the centre: the root mean square, and the most */
    double reach_ns;
};

struct candidate {
    struct clock_fit fit;
    double score;
};

static bool is_near_samples(const struct search *search, const struct task *task)
{
    int64_t time_ns = task->start_ns + (int64_t)search->expected.offset_ns;
    size_t index = traffic_find(search->traffic, time_ns - CLOCK_SEARCH_NS);
    return task->duration_ns > 0 && index < search->traffic->samples.count &&
           search->traffic->samples.items[index].start_ns <
               time_ns + task->duration_ns + CLOCK_SEARCH_NS;
}

static void add_probe(struct search *search, struct intern_table *groups, const struct task *task)
{
    struct piece *piece =
        search->pieces.count ? &search->pieces.items[search->pieces.count - 1] : NULL;
    if (!piece || piece->end_probe - piece->first_probe == PIECE_TASKS ||
        task->start_ns - search->probes.items[piece->first_probe].start_ns > PIECE_NS) {
        piece = ARRAY_PUSH(&search->pieces);
        piece->first_probe = search->probes.count;
        piece->first_group = search->groups.count;
    }
    uint32_t key[] = {search->pieces.count, task->kernel_id};
    bool is_new;
    uint32_t group = intern(groups, key, sizeof key, &is_new) - 1;
    if (is_new)
        ARRAY_PUSH(&search->groups);
    search->groups.items[group].time_ns += (double)task->duration_ns;
    size_t index = traffic_find(search->traffic, task->start_ns);
    *ARRAY_PUSH(&search->probes) =
        (struct probe){task->start_ns, task->duration_ns, index, index, group};
    piece->end_probe = search->probes.count;
    piece->end_group = search->groups.count;
    piece->time_ns = search->probes.items[(piece->first_probe + piece->end_probe) / 2].start_ns;
}

/* Of many tasks, evenly spaced pieces are enough. */
static void choose_probes(struct search *search, struct task_run run)
{
    size_t sampled = 0;
    for (size_t i = 0; i < run.count; i++)
        sampled += is_near_samples(search, run.tasks[i]);
    size_t stride = sampled / MOST_PROBES + 1, seen = 0;
    struct intern_table groups = {0};
    for (size_t i = 0; i < run.count; i++)
        if (is_near_samples(search, run.tasks[i]) && seen++ / PIECE_TASKS % stride == 0)
            add_probe(search, &groups, run.tasks[i]);
    intern_free(&groups);
}

static void find_centre(struct search *search)
{
    int64_t first_ns = search->probes.items[0].start_ns;
    double count = (double)search->probes.count, mean_ns = 0, variance = 0;
    ARRAY_EACH (probe, &search->probes)
        mean_ns += (double)(probe->start_ns - first_ns) / count;
    search->expected.centre_ns = first_ns + (int64_t)mean_ns;
    search->reach_ns = 1;
    ARRAY_EACH (probe, &search->probes) {
        double away_ns = (double)llabs(probe->start_ns - search->expected.centre_ns);
        variance += away_ns * away_ns / count;
        search->reach_ns = MAX(search->reach_ns, away_ns);
    }
    search->spread_ns = MAX(sqrt(variance), 1);
}

static double probe_bytes(const struct search *search, struct probe *probe, struct clock_fit fit)
{
    int64_t start_ns = probe->start_ns + clock_offset_at(fit, probe->start_ns);
    return traffic_bytes_until(search->traffic, start_ns + probe->duration_ns, &probe->end_index) -
           traffic_bytes_until(search->traffic, start_ns, &probe->start_index);
}

static double piece_score(struct search *search, const struct piece *piece, struct clock_fit fit)
{
    struct group *groups = search->groups.items;
    for (size_t i = piece->first_probe; i < piece->end_probe; i++) {
        struct probe *probe = &search->probes.items[i];
        groups[probe->group].bytes += probe_bytes(search, probe, fit);
    }
    double score = 0;
    for (uint32_t i = piece->first_group; i < piece->end_group; i++) {
        score += groups[i].bytes * groups[i].bytes / groups[i].time_ns;
        groups[i].bytes = 0;
    }
    return score;
}

static struct candidate scored(struct search *search, struct clock_fit fit)
{
    struct candidate candidate = {fit};
    ARRAY_EACH (piece, &search->pieces)
        candidate.score += piece_score(search, piece, fit);
    return candidate;
}

/* Moves uphill in ever smaller steps. */
static struct candidate climb(struct search *search, struct clock_fit from, bool may_drift)
{
    enum { MOST_MOVES = 64 };
    static const int moves[][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}};
    struct candidate best = scored(search, from);
    for (int step_ns = GRID_NS / 2, made = 0; step_ns >= FINEST_STEP_NS && made < MOST_MOVES;) {
        struct candidate start = best;
        for (size_t i = 0; i < (may_drift ? COUNT_OF(moves) : 2); i++) {
            struct clock_fit fit = start.fit;
            fit.offset_ns += moves[i][0] * step_ns;
            fit.drift += moves[i][1] * step_ns / search->spread_ns;
            struct candidate next = scored(search, fit);
            if (next.score > best.score)
                best = next;
        }
        if (best.score > start.score)
            made++;
        else
            step_ns /= 2;
    }
    return best;
}

static struct clock_fit grid_fit(const struct search *search, int point, double drift)
{
    return (struct clock_fit){search->expected.offset_ns + point * GRID_NS - CLOCK_SEARCH_NS, drift,
                              search->expected.centre_ns};
}

/* For each offset on the grid, the best drift. The pieces' scores are only added up. */
static void scan_drifts(const struct search *search, bool may_drift, struct candidate *best)
{
    int most_slant = may_drift ? MIN(MOST_GRID_DRIFT * search->reach_ns / GRID_NS, GRID_POINTS) : 0;
    for (int slant = -most_slant; slant <= most_slant; slant++) {
        double drift = slant * GRID_NS / search->reach_ns, scores[GRID_POINTS] = {0};
        ARRAY_EACH (piece, &search->pieces) {
            long shift =
                lround(drift * (double)(piece->time_ns - search->expected.centre_ns) / GRID_NS);
            for (long point = MAX(-shift, 0); point < GRID_POINTS - MAX(shift, 0); point++)
                scores[point] += piece->scores[point + shift];
        }
        for (int point = 0; point < GRID_POINTS; point++)
            if (scores[point] > best[point].score)
                best[point] = (struct candidate){grid_fit(search, point, drift), scores[point]};
    }
}

ORDER_BY(compare_best_first, struct candidate, FALLING(score));

static struct candidate best_fit(struct search *search, bool may_drift)
{
    struct candidate grid[GRID_POINTS] = {0}, peaks[GRID_POINTS];
    scan_drifts(search, may_drift, grid);
    size_t peak_count = 0;
    for (int point = 1; point < GRID_POINTS - 1; point++)
        if (grid[point].score > grid[point - 1].score && grid[point].score >= grid[point + 1].score)
            peaks[peak_count++] = grid[point];
    qsort(peaks, peak_count, sizeof *peaks, compare_best_first);
    struct candidate best = climb(search, search->expected, may_drift);
    for (size_t i = 0; i < MIN(peak_count, CANDIDATES); i++) {
        if (fabs(peaks[i].fit.offset_ns - best.fit.offset_ns) < GRID_NS && !may_drift)
            continue;
        struct candidate top = climb(search, peaks[i].fit, may_drift);
        if (top.score > best.score)
            best = top;
    }
    return best;
}

/* Whether the gain is spread over enough tasks. One or two could have met foreign traffic, such as
 * the driver's clearing of memory. */
static bool is_clearly_better(struct search *search, struct clock_fit fit, struct clock_fit rival)
{
    double gain = 0, squares = 0;
    ARRAY_EACH (probe, &search->probes) {
        double bytes = probe_bytes(search, probe, fit),
               rival_bytes = probe_bytes(search, probe, rival);
        double change = (bytes * bytes - rival_bytes * rival_bytes) / (double)probe->duration_ns;
        gain += change;
        squares += change * change;
    }
    return gain > LEAST_STANDARD_ERRORS * sqrt(squares);
}

/* Samples blur the edges of tasks, unevenly, so the best score can lie a little off the truth. */
static double precision_ns(const struct search *search)
{
    const double share_of_a_sample = 0.125;
    const struct traffic *traffic = search->traffic;
    double length_ns = 0, count = 0;
    ARRAY_EACH (probe, &search->probes) {
        const struct traffic_sample *sample = &traffic->samples.items[probe->start_index];
        if (probe->start_index < traffic->samples.count && sample->bytes > 0) {
            length_ns += (double)(sample->end_ns - sample->start_ns);
            count++;
        }
    }
    return share_of_a_sample * length_ns / MAX(count, 1);
}

static double distance_ns(const struct search *search, struct clock_fit a, struct clock_fit b)
{
    return fabs(a.offset_ns - b.offset_ns) + fabs(a.drift - b.drift) * search->spread_ns;
}

static bool is_distinct(struct search *search, struct clock_fit fit)
{
    enum { ASIDE_NS = 16000 };
    struct clock_fit early = fit, late = fit;
    early.offset_ns -= ASIDE_NS;
    late.offset_ns += ASIDE_NS;
    return is_clearly_better(search, fit, early) && is_clearly_better(search, fit, late);
}

struct clock_fit clock_fit(const struct traffic *traffic, struct task_run run,
                           int64_t expected_offset_ns)
{
    struct search search = {traffic, .expected = {(double)expected_offset_ns}};
    choose_probes(&search, run);
    if (!search.probes.count)
        return search.expected;
    find_centre(&search);
    ARRAY_EACH (piece, &search.pieces)
        for (int point = 0; point < GRID_POINTS; point++)
            piece->scores[point] = piece_score(&search, piece, grid_fit(&search, point, 0));

    struct clock_fit fit = search.expected;
    for (int may_drift = false; may_drift <= true; may_drift++) {
        struct clock_fit rival = best_fit(&search, may_drift).fit;
        if (is_clearly_better(&search, rival, fit) &&
            distance_ns(&search, rival, fit) > precision_ns(&search))
            fit = rival;
    }
    fit.is_distinct = is_distinct(&search, fit);
    free(search.probes.items);
    free(search.pieces.items);
    free(search.groups.items);
    return fit;
}
