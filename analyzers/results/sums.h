/* How the tasks of a step are selected, grouped and summed. Every reader takes the mean over ranks
 * and the basis of a sum from here. The analysis has a mean of its own (analyzers/steps/sums.h) for
 * the rows that it stores: it works in memory, before the views exist, while a reader may ask for
 * any grouping, phase or rank. Both divide by the counts that count_ranks() stores. */
#pragma once

#include "analyzers/bound.h"
#include "analyzers/results/summary.h"

/* In the order of GROUPING_CHOICES. */
enum grouping { BY_LAYER, BY_CLASS, BY_OP, BY_KERNEL };
#define GROUPING_CHOICES "layer|class|op|kernel"

#define NO_CLASS "(no class)"
#define NO_OP "(no op)"

/* Zeroed, it takes every task of the summary's kind of step. */
struct ranking_filter {
    const char *phase;
    bool one_rank;
    int64_t rank;
};

struct ranking_row {
    const char *name;
    const char *parent; /* this and the next seven: by layer only, and NULL where unknown */
    const char *class_name;
    const char *main_op; /* has most of the bytes, or time; left out of very long steps */
    const char *bound, *cause;
    const char *source, *library_source, *source_kind;
    const char *basis;
    const char *level;
    double calls; /* tasks per step */
    double read_bytes, write_bytes, bytes, tensor_bytes, time_ns;
    double share_percent; /* of the ranking's bytes */
    double time_percent;  /* of the ranking's time */
    double bytes_per_s, percent_of_peak;
    double tensor_ratio; /* bytes over tensor bytes */
};

/* As GROUPING_CHOICES spells it. */
const char *grouping_name(enum grouping grouping);

/* The SQL expression that gives a row of the `sites` view its ranking row's name. */
const char *grouping_key(enum grouping grouping);

/* The tasks of the summary's kind of step that pass the filter. */
struct selection {
    sqlite3 *db;
    const struct summary *summary;
    struct ranking_filter filter;
};

/* As query_select(), binding the parameters of IS_SELECTED and PER_RANK. Use at least one. */
struct query select_from(const struct selection *selection, const struct field *fields,
                         const char *clauses);

#define IS_SELECTED                                                                                \
    "session_id = ?1 AND step_kind = ?2 AND (?3 IS NULL OR phase = ?3) AND CASE WHEN ?4 IS NULL "  \
    "THEN in_mean ELSE rank = ?4 END"
#define SELECTED_SITES "FROM sites WHERE " IS_SELECTED
#define SELECTED_SITES_WITH_BOUNDS                                                                 \
    "FROM sites LEFT JOIN (SELECT site_id, bound, peak_flops_per_s FROM site_bounds WHERE "        \
    "session_id = ?1) ON site_id = id WHERE " IS_SELECTED

/* Turns a sum over ranks into a mean over those that know the figure. `ranks` names their count in
 * the step_kinds view. */
#define PER_RANK(sum, ranks)                                                                       \
    "1.0 * (" sum ") / (SELECT CASE WHEN ?4 IS NULL THEN " ranks                                   \
    " ELSE 1 END FROM step_kinds WHERE session_id = ?1 AND name = ?2)"
#define RANK_MEAN(figure, ranks) PER_RANK("sum(1.0 * (" figure "))", ranks)

/* The bytes of a source that does not tell reads from writes. */
#define UNSPLIT_BYTES "CASE WHEN coalesce(read_bytes, write_bytes) IS NULL THEN total_bytes END"

/* The fields that fill a struct ranking_row at the start of a row. `mean` is RANK_MEAN in a query
 * that groups, and PER_RANK in one that does not. Call add_split_bytes() on each row read. */
#define TRAFFIC_FIELDS(mean)                                                                       \
    GET_AS(struct ranking_row, calls, mean("calls", "mean_ranks")),                                \
        GET_AS(struct ranking_row, read_bytes, mean("read_bytes", "read_ranks")),                  \
        GET_AS(struct ranking_row, write_bytes, mean("write_bytes", "write_ranks")),               \
        GET_AS(struct ranking_row, bytes, mean(UNSPLIT_BYTES, "read_ranks")),                      \
        GET_AS(struct ranking_row, tensor_bytes, mean("tensor_bytes", "tensor_ranks")),            \
        GET_AS(struct ranking_row, time_ns, mean("time_ns", "time_ranks"))

/* The names of the bases sort from the weakest, so the least is that of a sum. */
#define WEAKEST_BASIS GET_AS(struct ranking_row, basis, "min(basis)")

/* Adds reads and writes to the unsplit bytes. A row that has both sorts keeps only their total. */
void add_split_bytes(struct ranking_row *row);

/* Whether only the sum of its reads and writes is known. */
bool is_unsplit(const struct ranking_row *row);

/* With no tasks, and every figure unknown. */
struct ranking_row empty_sum(const char *name);
void add_to_sum(struct ranking_row *sum, const struct ranking_row *row);

void copy_source(struct ranking_row *row, const struct ranking_row *from);

/* Works out a sum's shares and rates. */
void finish_sum(struct ranking_row *sum, const struct ranking_row *total,
                const struct summary *summary);
