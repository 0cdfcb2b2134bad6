#include "analyzers/results/diff_parts.h"

#include <string.h>

/* A shift is shown from this share of the step's time, and this share of its own. */
static const double LEAST_OF_STEP = 0.02;
static const double LEAST_OF_ITSELF = 0.1;

/* Copies and conversions are known by their kernels, since ops such as convolutions launch them
 * too. Other kernels go by their op's class, if both sessions have ops. */
#define WORK_NAME(has_ops)                                                                         \
    "CASE WHEN kind = 'collective' THEN 'collectives' WHEN kind = 'memcpy' THEN name"              \
    " WHEN name LIKE '%nchwToNhwc%' OR name LIKE '%nhwcToNchw%' THEN 'layout conversions in "      \
    "cuDNN'"                                                                                       \
    " WHEN op_class = 'cast' AND " has_ops " THEN 'casts'"                                         \
    " WHEN name LIKE '%direct_copy%' OR name LIKE '%TransData%' OR op_class = 'copy' AND " has_ops \
    " THEN 'layout copies'"                                                                        \
    " WHEN op_class NOT NULL AND " has_ops " THEN op_class || ' kernels' ELSE 'other kernels' END"

struct work_time {
    const char *name;
    double time_ns;
};

static double *time_of(struct diff *diff, const char *work, enum side side)
{
    work = intern_keep(&diff->texts, work);
    struct diff_shift *found = NULL;
    ARRAY_EACH (shift, &diff->shifts)
        found = shift->work == work ? shift : found;
    found = found ? found : ARRAY_PUSH(&diff->shifts);
    found->work = work;
    return side == BEFORE ? &found->before_ns : &found->after_ns;
}

ORDER_BY(compare_shifts, struct diff_shift, FALLING(change_ns));

static void keep_large_shifts(struct diff *diff)
{
    size_t kept = 0;
    ARRAY_EACH (shift, &diff->shifts) {
        shift->change_ns = shift->after_ns - shift->before_ns;
        if (fabs(shift->change_ns) > LEAST_OF_STEP * diff->totals[DIFF_TIME].before &&
            fabs(shift->change_ns) > LEAST_OF_ITSELF * shift->before_ns)
            diff->shifts.items[kept++] = *shift;
    }
    diff->shifts.count = kept;
    ARRAY_SORT(&diff->shifts, compare_shifts);
}

bool diff_load_shifts(sqlite3 *db, struct diff *diff, struct error *error)
{
    const struct summary *summaries[] = {&diff->before, &diff->after};
    double step_ns[] = {diff->totals[DIFF_TIME].before, diff->totals[DIFF_TIME].after};
    bool have_ops = !isunordered(diff->before.kind->tensor_bytes, diff->after.kind->tensor_bytes);
    bool is_idle_comparable = strcmp(diff->before.source, diff->after.source) == 0;
    if (isunordered(step_ns[BEFORE], step_ns[AFTER]))
        return true;
    const struct field fields[] = {
        GET_AS(struct work_time, name, have_ops ? WORK_NAME("1") : WORK_NAME("0")),
        GET_AS(struct work_time, time_ns, RANK_MEAN("time_ns", "time_ranks")),
        {0}};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct kind_summary *kind = summaries[side]->kind;
        struct query query =
            select_from(&(struct selection){db, summaries[side]}, fields,
                        "FROM (SELECT *, (SELECT class FROM ops WHERE session_id = ?1 AND id = "
                        "op_id) AS op_class " SELECTED_SITES ") WHERE time_ns NOT NULL GROUP BY 1");
        for (struct work_time work; query_read_next(&query, &work, NULL);)
            if (work.name)
                *time_of(diff, work.name, side) = work.time_ns;
        if (!query_end(&query, error))
            return false;
        if (is_idle_comparable)
            *time_of(diff, "device idle", side) = fmax(step_ns[side] - kind->busy_ns, 0);
    }
    keep_large_shifts(diff);
    return true;
}
