#include "analyzers/results/ranking.h"

#include <string.h>

/* Finding each layer's main op reads every site, which a first screen has no time for past this. */
enum { MAIN_OP_MAX_SITES = 20000 };

/* Each view is the smallest that can answer. */
static bool load_rows(struct selection selection, struct ranking *ranking, struct error *error)
{
    typedef struct ranking_row row;
    bool by_layer = ranking->grouping == BY_LAYER;
    const struct field fields[] = {
        GET_AS(row, name, grouping_key(ranking->grouping)),
        GET_AS(row, parent, by_layer ? "parent" : "NULL"),
        GET_AS(row, class_name, by_layer ? "class" : "NULL"),
        GET_AS(row, source, by_layer ? "source" : "NULL"),
        GET_AS(row, library_source, by_layer ? "library_source" : "NULL"),
        GET_AS(row, source_kind, by_layer ? "source_kind" : "NULL"),
        TRAFFIC_FIELDS(RANK_MEAN),
        WEAKEST_BASIS,
        {0}};
    const char *clauses = SELECTED_SITES " GROUP BY 1";
    if (by_layer || ranking->grouping == BY_CLASS) {
        bool is_filtered = selection.filter.phase || selection.filter.one_rank;
        clauses = is_filtered
                      ? "FROM layer_details WHERE " IS_SELECTED " GROUP BY 1"
                      : "FROM layers_by_kind WHERE session_id = ?1 AND step_kind = ?2 GROUP BY 1";
        selection.filter.one_rank |= !is_filtered; /* layers_by_kind holds the mean rank */
    }
    struct query query = select_from(&selection, fields, clauses);
    for (row read = {0}; query_read_next(&query, &read, &ranking->texts);) {
        add_split_bytes(&read);
        if (read.name && (read.calls > 0 || by_layer))
            *ARRAY_PUSH(&ranking->rows) = read;
    }
    return query_end(&query, error);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct ranking_row *)left)->name,
                  ((const struct ranking_row *)right)->name);
}

/* Reads further fields into the rows, which are in the order of their names. The query's first
 * field is the name. */
static bool extend_rows(struct query query, struct ranking *ranking, struct error *error)
{
    while (ranking->rows.count && query_next(&query)) {
        struct ranking_row key = {.name = query_text(&query, 0)};
        struct ranking_row *row = key.name ? bsearch(&key, ranking->rows.items, ranking->rows.count,
                                                     sizeof key, compare_names)
                                           : NULL;
        if (row)
            query_read(&query, row, &ranking->texts);
    }
    return query_end(&query, error);
}

static bool load_bounds(const struct selection *selection, struct ranking *ranking,
                        struct error *error)
{
    typedef struct ranking_row row;
    static const struct field fields[] = {
        GET_AS(row, name, "layer"), GET(row, bound), GET(row, cause), {0}};
    return extend_rows(query_select(selection->db, fields,
                                    "FROM layer_bounds WHERE session_id = ? AND step_kind = ?",
                                    "it", selection->summary->id, selection->summary->kind->name),
                       ranking, error);
}

static bool load_main_ops(const struct selection *selection, struct ranking *ranking,
                          struct error *error)
{
    double sites = 0;
    ARRAY_EACH (kind, &selection->summary->kinds)
        sites += kind->tasks * kind->ranks;
    if (sites > MAIN_OP_MAX_SITES)
        return true;
    typedef struct ranking_row row;
    const struct field fields[] = {
        GET_AS(row, name, grouping_key(BY_LAYER)), GET_AS(row, main_op, "op"), {0}};
    /* The heaviest comes last, and so stays. */
    const char *clauses = ranking->is_by_time ? SELECTED_SITES
                              " GROUP BY 1, 2 ORDER BY total(time_ns)"
                                              : SELECTED_SITES
                              " GROUP BY 1, 2 ORDER BY total(total_bytes), total(time_ns)";
    return extend_rows(select_from(selection, fields, clauses), ranking, error);
}

static int compare_weights(const void *left, const void *right, void *is_by_time)
{
    const struct ranking_row *a = left, *b = right;
    int order = COMPARE(b->calls > 0, a->calls > 0);
    if (!order && !*(const bool *)is_by_time)
        order = COMPARE(fmax(b->bytes, -1), fmax(a->bytes, -1));
    if (!order)
        order = COMPARE(fmax(b->time_ns, -1), fmax(a->time_ns, -1));
    return order ? order : strverscmp(a->name, b->name);
}

bool ranking_load(sqlite3 *db, const struct summary *summary, enum grouping grouping,
                  struct ranking_filter filter, struct ranking *ranking, struct error *error)
{
    const struct selection selection = {db, summary, filter};
    *ranking = (struct ranking){.grouping = grouping, .total = empty_sum("total")};
    if (!load_rows(selection, ranking, error))
        return false;
    ARRAY_EACH (row, &ranking->rows)
        if (row->calls > 0)
            add_to_sum(&ranking->total, row);
    finish_sum(&ranking->total, &ranking->total, summary);
    ARRAY_EACH (row, &ranking->rows)
        finish_sum(row, &ranking->total, summary);
    ranking->is_by_time = isnan(ranking->total.bytes) || !summary->kind->has_enough_bytes;
    if (grouping == BY_LAYER &&
        !(load_bounds(&selection, ranking, error) && load_main_ops(&selection, ranking, error)))
        return false;
    if (ranking->rows.count)
        qsort_r(ranking->rows.items, ranking->rows.count, sizeof *ranking->rows.items,
                compare_weights, &ranking->is_by_time);
    return true;
}

bool ranking_load_best(sqlite3 *db, const struct summary *summary, struct ranking_filter filter,
                       struct ranking *ranking, struct error *error)
{
    if (summary->has_layers)
        return ranking_load(db, summary, BY_LAYER, filter, ranking, error);
    if (!ranking_load(db, summary, BY_OP, filter, ranking, error))
        return false;
    /* Ops are no use where the heaviest row is the work that has none. */
    if (ranking->rows.count && strcmp(ranking->rows.items[0].name, NO_OP) != 0)
        return true;
    ranking_free(ranking);
    return ranking_load(db, summary, BY_KERNEL, filter, ranking, error);
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->rows.items);
    intern_free(&ranking->texts);
    *ranking = (struct ranking){0};
}
