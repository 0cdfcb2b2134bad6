#include "analyzers/results/collectives.h"

#define SELECTED "FROM collectives WHERE " IS_SELECTED
#define PER_STEP(figure) RANK_MEAN(figure, "time_ranks")

/* All bytes over all time, where the calls have one size. */
#define JOINT_RATE(rate) "sum(calls * (" rate " > 0)) / sum(calls / " rate ")"

static bool load_rows(const struct selection *selection, struct collectives *collectives,
                      struct error *error)
{
    typedef struct collective_row row;
    static const struct field fields[] = {
        GET_AS(row, operation, "coalesce(operation, name)"),
        GET(row, size_bytes),
        GET(row, group_size),
        GET_AS(row, exposed_ns, PER_STEP("exposed_ns")),
        GET_AS(row, time_ns, PER_STEP("time_ns")),
        GET_AS(row, wait_ns, PER_STEP("wait_ns")),
        GET_AS(row, calls, PER_STEP("calls")),
        GET_AS(row, kernel, "name"),
        GET(row, algorithm),
        GET(row, protocol),
        GET(row, source),
        GET(row, source_kind),
        GET_AS(row, algorithm_bytes_per_s, JOINT_RATE("algorithm_bytes_per_s")),
        GET_AS(row, bus_bytes_per_s, JOINT_RATE("bus_bytes_per_s")),
        GET_AS(row, late_rank,
               "CASE WHEN count(DISTINCT late_rank) = 1"
               " AND 2 * total(wait_ns * (late_rank NOT NULL)) > total(wait_ns)"
               " THEN avg(late_rank) END"),
        {0}};
    return QUERY_ROWS(
        select_from(selection, fields, SELECTED " GROUP BY 1, 2, 3 ORDER BY 4 DESC, 5 DESC"),
        &collectives->rows, &collectives->texts, error);
}

bool collectives_load(const struct selection *selection, struct collectives *collectives,
                      struct error *error)
{
    *collectives = (struct collectives){
        .time_ns = NAN, .exposed_ns = NAN, .wait_ns = NAN, .late_rank = NAN, .late_wait_ns = NAN};
    if (!load_rows(selection, collectives, error))
        return false;
    ARRAY_EACH (row, &collectives->rows) {
        collectives->time_ns = sum_known(collectives->time_ns, row->time_ns);
        collectives->exposed_ns = sum_known(collectives->exposed_ns, row->exposed_ns);
        collectives->wait_ns = sum_known(collectives->wait_ns, row->wait_ns);
    }
    static const struct field fields[] = {
        GET(struct collectives, late_rank),
        GET_AS(struct collectives, late_wait_ns, PER_STEP("wait_ns")),
        {0}};
    return isnan(collectives->wait_ns) ||
           query_row(select_from(selection, fields,
                                 SELECTED " AND late_rank NOT NULL GROUP BY 1 ORDER BY 2 DESC"),
                     collectives, NULL, error);
}

void collectives_free(struct collectives *collectives)
{
    free(collectives->rows.items);
    intern_free(&collectives->texts);
}
