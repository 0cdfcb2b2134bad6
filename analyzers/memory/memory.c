#include "analyzers/memory/memory.h"

#include "analyzers/memory/demand.h"
#include "analyzers/memory/oversized.h"
#include "analyzers/memory/store.h"
#include "analyzers/notes.h"
#include "schema/util/sentence.h"
#include "schema/util/units.h"

#include <inttypes.h>
#include <string.h>

/* Peaks that are this close are the same one. */
static const double SAME_PEAK_SHARE = 0.98;

/* What a CUDA context and the libraries' code take, where only the device's size is known. */
static const double CONTEXT_BYTES = 0.75e9;

/* When the run had more allocated than any step that was seen. */
enum higher_peak {
    HIGHER_NEVER,
    HIGHER_IN_LOADING,
    HIGHER_IN_WARM_UP,
    HIGHER_BY_CACHE,
    HIGHER_ELSEWHERE
};
static const char *const higher_peak_names[] = {NULL, "loading", "warm-up", "kv_cache",
                                                "elsewhere"};

/* The windows of one device of one process. */
struct history {
    const struct memory_window *first, *end;
    const struct memory_window *shown;
    int64_t rank; /* UNKNOWN for a device that has none, since it does next to no work */
};

typedef ARRAY(struct history) history_list;

static history_list group_windows(const memory_window_list *windows)
{
    history_list histories = {0};
    struct history *history = NULL;
    ARRAY_EACH (window, windows) {
        if (!history || window->rank != window[-1].rank || window->device != window[-1].device)
            *(history = ARRAY_PUSH(&histories)) = (struct history){window, .rank = UNKNOWN};
        history->end = window + 1;
        if ((window->blocks.count || is_known(window->failed_bytes)) &&
            (!history->shown || memory_window_merit(window) >= memory_window_merit(history->shown)))
            history->shown = window;
    }
    return histories;
}

static double merit(const struct history *history)
{
    return history->shown ? memory_window_merit(history->shown) : -1;
}

/* A process and the machine number devices differently, but in the same order. So the ranks of a
 * process go in turn to its fullest devices. */
static void assign_ranks(const struct run *run, struct history *first, struct history *end)
{
    ARRAY(int64_t) ranks = {0};
    *ARRAY_PUSH(&ranks) = first->first->rank;
    struct query others = query_begin(
        run->db,
        "SELECT rank FROM device_rank WHERE session_id = ? AND process_rank = ? ORDER BY device",
        "ii", run->session_id, first->first->rank);
    while (query_next(&others))
        *ARRAY_PUSH(&ranks) = query_integer(&others, 0);
    rows_end_query(run->rows, &others);
    size_t next = 0;
    for (struct history *history = first; history < end && next < ranks.count; history++) {
        size_t fuller = 0;
        for (const struct history *other = first; other < end; other++)
            fuller += merit(other) > merit(history);
        if (history->shown && fuller < ranks.count)
            history->rank = ranks.items[next++];
    }
    free(ranks.items);
}

static double capacity_bytes(const struct run *run, const struct history *history)
{
    for (const struct memory_window *window = history->end; window-- > history->first;)
        if (window->capacity_bytes > 0)
            return (double)window->capacity_bytes;
    /* A failure shows that less may have been available, for a reason that is not known. */
    double device_bytes = (double)run->device.memory_bytes;
    return device_bytes > CONTEXT_BYTES && !is_known(history->shown->failed_bytes)
               ? device_bytes - CONTEXT_BYTES
               : NAN;
}

/* The last window in which a cache that was there at the start gets larger, or NULL. */
static const struct memory_window *find_growing_cache(const struct history *history)
{
    for (const struct memory_window *window = history->end; window-- > history->first;) {
        int64_t first_bytes = 0, last_bytes = 0;
        ARRAY_EACH (block, &window->blocks) {
            int64_t bytes = block->holder == HELD_AS_KV_CACHE ? block->requested_bytes : 0;
            bytes = bytes > 0 && bytes <= block->bytes ? bytes : 0;
            first_bytes += is_known(block->start_ns) ? 0 : bytes;
            last_bytes += is_known(block->end_ns) ? 0 : bytes;
        }
        if (first_bytes && last_bytes > first_bytes)
            return window;
    }
    return NULL;
}

static enum higher_peak find_higher_peak(const struct history *history, double run_peak_bytes)
{
    double least_bytes = SAME_PEAK_SHARE * run_peak_bytes;
    if (!((double)history->shown->peak_bytes < least_bytes) || run_peak_bytes > MAX_BLOCK_BYTES ||
        is_known(history->shown->failed_bytes))
        return HIGHER_NEVER;
    if (known_to_real(history->first->earlier_peak_bytes) >= least_bytes)
        return HIGHER_IN_LOADING;
    for (const struct memory_window *window = history->first; window < history->end; window++)
        if (window->is_warm_up && (double)window->peak_bytes >= least_bytes)
            return HIGHER_IN_WARM_UP;
    return find_growing_cache(history) ? HIGHER_BY_CACHE : HIGHER_ELSEWHERE;
}

/* That of the step whose task was launched next. The caller frees it. */
static char *step_kind_at(const struct run *run, const struct history *history, int64_t time_ns)
{
    struct query query = query_begin(
        run->db,
        "SELECT kind FROM steps WHERE session_id = ?1 AND rank = ?2 AND start_ns + ?3 <="
        " (SELECT min(start_ns) FROM task WHERE session_id = ?1 AND rank = ?2"
        "  AND launch_ns BETWEEN ?4 AND ?5) ORDER BY start_ns DESC LIMIT 1",
        "iiiii", run->session_id, history->rank, run->origin_ns, time_ns, history->shown->end_ns);
    char *kind = query_next(&query) ? text_copy(query_text(&query, 0)) : NULL;
    rows_end_query(run->rows, &query);
    return kind;
}

/* Of the named kind of step if they are known, and else of the kind that moves most. */
static int64_t samples_of(const struct run *run, const char *name)
{
    const struct step_kind *main = NULL;
    ARRAY_EACH (kind, &run->kinds)
        if (kind->samples >= 1 && name && kind->name && strcmp(kind->name, name) == 0)
            return kind->samples;
    ARRAY_EACH (kind, &run->kinds)
        if (kind->samples >= 1 && kind->steady_steps && (!main || kind->bytes > main->bytes))
            main = kind;
    return main ? main->samples : UNKNOWN;
}

static void note_failure(const struct run *run, const struct history *history,
                         const struct contents *contents, bool names_rank)
{
    const struct memory_window *window = history->shown;
    const struct memory_level *peak = contents->peak;
    struct sentence out = {0};
    if (names_rank)
        sentence_add(&out, "Rank %" PRId64, history->rank);
    sentence_add(&out, "%s ran out of device memory: it asked for %s",
                 names_rank ? "" : "The program", show_bytes((double)window->failed_bytes).text);
    if (window->failed_layer)
        sentence_add(&out, " at layer %s", window->failed_layer);
    sentence_add(&out, " with %s allocated", show_bytes(peak->total_bytes).text);
    enum category most = CATEGORY_WEIGHT;
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        most = peak->bytes[category] > peak->bytes[most] ? category : most;
    if (peak->total_bytes > 0)
        sentence_add(&out, ", %.0f%% of it as %s", 100 * peak->bytes[most] / peak->total_bytes,
                     category_names[most]);
    analysis_note(run, NOTE_WARNING, "%s.", out.text);
    free(out.text);
}

static void store_peak_row(const struct run *run, const struct history *history,
                           const struct contents *contents, const struct memory_demand *demand,
                           enum higher_peak higher, bool leaks)
{
    const struct memory_window *window = history->shown;
    const struct memory_level *peak = contents->peak;
    const struct memory_block *block = peak->content ? &peak->content->block : NULL;
    bool has_failed = is_known(window->failed_bytes);
    char *kind = has_failed ? NULL : step_kind_at(run, history, peak->time_ns);
    int64_t samples = samples_of(run, kind);
    ROW_INSERT(run->rows, "derived_memory_peak", SET(rank, history->rank), SET(step_kind, kind),
               SET_ROUNDED(bytes, peak->total_bytes),
               SET_ROUNDED(reserved_bytes, known_to_real(window->reserved_bytes) +
                                               peak->total_bytes - (double)window->peak_bytes),
               SET_ROUNDED(capacity_bytes, demand->capacity_bytes),
               SET(phase, phase_name(has_failed ? window->failed_phase : peak->phase)),
               SET(layer, has_failed ? window->failed_layer
                          : block    ? block->layer
                                     : NULL),
               SET(failed_bytes, window->failed_bytes), SET(higher_peak, higher_peak_names[higher]),
               SET(keeps_activations, leaks), SET(batch, samples),
               SET(largest_batch, demand_largest_batch(demand, samples)));
    free(kind);
}

static void read_flows(const struct run *run, const struct history *history,
                       struct catalog *catalog)
{
    oversized_list oversized = {0};
    ARRAY_EACH (step, &run->mean_steps) {
        if (step->rank != history->rank || !run->costs)
            continue;
        struct flow flow;
        flow_build(run, step, 0, &flow);
        catalog_add(catalog, run, &flow);
        oversized_find(&flow, (double)history->shown->peak_bytes, &oversized);
        flow_free(&flow);
    }
    oversized_store(run, history->rank, &oversized);
    free(oversized.items);
}

/* `run_peak_bytes` is NAN for all but the fullest rank. */
static struct memory_demand *analyze_history(const struct run *run, struct history *history,
                                             double run_peak_bytes, bool names_rank)
{
    enum higher_peak higher = find_higher_peak(history, run_peak_bytes);
    int64_t later_cache_bytes = 0;
    if (higher == HIGHER_BY_CACHE) {
        history->shown = find_growing_cache(history);
        later_cache_bytes = llround(run_peak_bytes - (double)history->shown->peak_bytes);
    }
    struct catalog catalog = {0};
    read_flows(run, history, &catalog);
    struct memory_demand *demand = allocate(1, sizeof *demand);
    demand->capacity_bytes = capacity_bytes(run, history);
    demand->has_failed = run->has_unread_failure;
    struct contents shown = {0};
    int keeping_steps = 0;
    for (const struct memory_window *window = history->first; window < history->end; window++) {
        if (!window->blocks.count && window != history->shown)
            continue;
        struct contents contents;
        contents_find(window, &catalog, keeping_steps > 1,
                      window == history->shown ? later_cache_bytes : 0, &contents);
        keeping_steps += contents.keeps_activations;
        demand_add(demand, &contents);
        if (window == history->shown)
            shown = contents;
        else
            contents_free(&contents);
    }
    if (higher == HIGHER_ELSEWHERE)
        demand_raise_to(demand, run_peak_bytes);
    if (shown.peak) {
        store_contents(run, history->rank, &shown);
        store_peak_row(run, history, &shown, demand, higher, keeping_steps > 1);
        if (is_known(history->shown->failed_bytes))
            note_failure(run, history, &shown, names_rank);
    }
    contents_free(&shown);
    catalog_free(&catalog);
    return demand;
}

void analyze_memory(struct run *run)
{
    memory_window_list windows = {0};
    struct intern_table texts = {0};
    run->rows->failed |=
        !memory_windows_load(run->db, run->session_id, &windows, &texts, &run->rows->failure);
    history_list histories = group_windows(&windows);
    for (size_t first = 0, end = 0; first < histories.count; first = end) {
        while (end < histories.count &&
               histories.items[end].first->rank == histories.items[first].first->rank)
            end++;
        assign_ranks(run, &histories.items[first], &histories.items[end]);
    }
    const struct history *fullest = NULL;
    size_t rank_count = 0;
    ARRAY_EACH (history, &histories) {
        rank_count += is_known(history->rank);
        if (is_known(history->rank) && (!fullest || merit(history) > merit(fullest)))
            fullest = history;
    }
    ARRAY_EACH (history, &histories) {
        if (!is_known(history->rank))
            continue;
        double peak_bytes = history == fullest ? known_to_real(run->peak_memory_bytes) : NAN;
        struct memory_demand *demand = analyze_history(run, history, peak_bytes, rank_count > 1);
        if (history == fullest)
            run->memory_demand = demand;
        else
            demand_free(demand);
    }
    free(histories.items);
    memory_windows_free(&windows);
    intern_free(&texts);
}
