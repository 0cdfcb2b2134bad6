#include "analyzers/steps/boundaries.h"

/* A dump often holds one step alone, which may well open with a few copies of its inputs. */
enum { LEAST_LOADING_TASKS_IN_A_DUMP = 32 };

static int compare_by_mark(const void *left, const void *right, void *context)
{
    const struct timed_task *a = left, *b = right;
    const uint32_t *order = context;
    if (a->lane != b->lane)
        return COMPARE(a->lane, b->lane);
    if (a->mark != b->mark)
        return COMPARE(order[a->mark], order[b->mark]);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->row, b->row);
}

/* A profiler that starts mid-run first sees the unmarked end of an earlier step, which on another
 * stream may outlast the start of the first marked one. Any other gap in the marks is filled. */
static void fill_missing_marks(struct timed_task *tasks, struct span rank, struct span marked)
{
    uint32_t last_of_first_step = marked.first, last_unmarked = marked.first;
    for (uint32_t i = marked.first; i < marked.end; i++) {
        if (tasks[i].mark == tasks[marked.first].mark)
            last_of_first_step = i;
        if (!tasks[i].mark)
            last_unmarked = i;
    }
    if (marked.first > rank.first && last_unmarked < last_of_first_step)
        return;
    for (uint32_t i = marked.first + 1; i < marked.end; i++)
        if (!tasks[i].mark)
            tasks[i].mark = tasks[i - 1].mark;
}

/* On several streams the end of one step can overlap the start of the next. */
static void group_by_mark(struct history *history, struct span marked)
{
    struct timed_task *tasks = history->tasks;
    uint32_t *order = allocate(intern_count(&history->marks) + 1, sizeof *order);
    bool grouped = true;
    for (uint32_t i = marked.first, seen = 0; i < marked.end; i++) {
        if (tasks[i].mark && !order[tasks[i].mark])
            order[tasks[i].mark] = ++seen;
        grouped = grouped && order[tasks[i].mark] == seen;
    }
    if (!grouped)
        qsort_r(tasks + marked.first, span_length(marked), sizeof *tasks, compare_by_mark, order);
    free(order);
}

static bool cut_at_marks(struct history *history, struct span rank, uint8_t *cuts)
{
    struct timed_task *tasks = history->tasks;
    struct span marked = rank;
    while (marked.first < marked.end && !tasks[marked.first].mark)
        marked.first++;
    while (marked.first < marked.end && !tasks[marked.end - 1].mark)
        marked.end--;
    if (span_length(marked) == 0)
        return false;

    fill_missing_marks(tasks, rank, marked);
    group_by_mark(history, marked);
    for (uint32_t i = marked.first; i < rank.end; i++)
        if (tasks[i].mark != (i > rank.first ? tasks[i - 1].mark : 0))
            cuts[i] = tasks[i].mark ? CUT_STEP : CUT_BETWEEN;
    return true;
}

uint32_t end_of_setup(const struct history *history, struct span rank)
{
    uint32_t first_pass = rank.first;
    while (first_pass < rank.end && !history->tasks[first_pass].pass)
        first_pass++;

    /* Before a pass, setup may have other kernels mixed in. With no pass, the first ends it. */
    uint32_t end = rank.first;
    for (uint32_t i = rank.first, setup_count = 0; i < first_pass; i++) {
        bool is_setup = variant_at(history, i)->is_setup;
        if (!is_setup && first_pass == rank.end)
            break;
        setup_count += is_setup;
        if (is_setup && 2 * setup_count > i - rank.first)
            end = i + 1;
    }
    return end < rank.end ? end : rank.first;
}

static void cut_off_loading(const struct history *history, struct span rank, uint8_t *cuts)
{
    uint32_t end = end_of_setup(history, rank);
    bool is_loading =
        history->has_whole_program || end - rank.first >= LEAST_LOADING_TASKS_IN_A_DUMP;
    cuts[is_loading ? end : rank.first] = CUT_STEP;
}

void cut_rank(struct history *history, struct span rank, uint8_t *cuts)
{
    bool marked = cut_at_marks(history, rank, cuts);
    bool has_passes = !marked && cut_at_passes(history, rank, cuts);
    bool repeats = marked || has_passes || cut_at_repeats(history, rank, cuts);
    if (!repeats)
        cut_off_loading(history, rank, cuts);

    if (cuts[rank.first] == CUT_NONE)
        cuts[rank.first] = CUT_BETWEEN;
    for (uint32_t i = rank.first + 1; i < rank.end; i++)
        if (history->tasks[i].lane != history->tasks[i - 1].lane && cuts[i] == CUT_NONE)
            cuts[i] = repeats && !history->tasks[i].mark ? CUT_BETWEEN : CUT_STEP;
    if (has_passes)
        refine_cuts(history, rank, cuts);
}
