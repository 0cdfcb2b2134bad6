#include "analyzers/results/sites.h"

#define OF_KERNEL(expression)                                                                      \
    "(SELECT " expression " FROM kernels k WHERE k.session_id = ?1 AND k.id = kernel_id)"
#define OF_OP(column) "(SELECT o." column " FROM ops o WHERE o.session_id = ?1 AND o.id = op_id)"
#define LAUNCH                                                                                     \
    "nullif(trim(coalesce(core_type || ' ', '') || coalesce('grid ' || grid_x, '')"                \
    " || coalesce('x' || grid_y || 'x' || grid_z, '')"                                             \
    " || coalesce(', block ' || block_x || 'x' || block_y || 'x' || block_z, '')), '')"

static void in_subject(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *name = (const char *)sqlite3_value_text(values[0]);
    sqlite3_result_int(context, subject_has(sqlite3_user_data(context), name));
}

bool load_kernels(const struct selection *selection, const struct subject *subject,
                  struct kernel_rows *kernels, struct error *error)
{
    typedef struct kernel_row row;
    const struct field fields[] = {GET_AS(row, op, grouping_key(BY_OP)),
                                   GET(row, shapes),
                                   GET(row, phase),
                                   GET_AS(row, figures.source, OF_OP("source")),
                                   GET_AS(row, figures.library_source, OF_OP("library_source")),
                                   GET_AS(row, figures.source_kind, OF_OP("source_kind")),
                                   GET_AS(row, figures.name, "name"),
                                   GET_AS(row, figures.bound, "bound"),
                                   GET_AS(row, full_name, OF_KERNEL("full_name")),
                                   GET_AS(row, launch, OF_KERNEL(LAUNCH)),
                                   TRAFFIC_FIELDS(RANK_MEAN),
                                   WEAKEST_BASIS,
                                   {0}};
    int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    sqlite3_create_function(selection->db, "in_subject", 1, flags, (void *)subject, in_subject,
                            NULL, NULL);
    char *clauses = text_format(SELECTED_SITES_WITH_BOUNDS
                                " AND in_subject(%s) GROUP BY 1, 2, 3, 4, 5, kernel_id, bound"
                                " ORDER BY 1, 2, 3, 4, 5, sum(time_ns)",
                                grouping_key(subject->grouping));
    bool ok =
        QUERY_ROWS(select_from(selection, fields, clauses), &kernels->rows, &kernels->texts, error);
    free(clauses);
    sqlite3_create_function(selection->db, "in_subject", 1, flags, NULL, NULL, NULL, NULL);
    ARRAY_EACH (kernel, &kernels->rows)
        add_split_bytes(&kernel->figures);
    return ok;
}

struct query select_flops(const struct selection *selection, enum grouping grouping)
{
    typedef struct flops_row row;
    const struct field fields[] = {
        GET_AS(row, name, grouping_key(grouping)),
        GET_AS(row, flops, RANK_MEAN("flops", "tensor_ranks")),
        GET_AS(row, peak_flops_per_s,
               "sum(flops * (peak_flops_per_s > 0)) / sum(flops / peak_flops_per_s)"),
        {0}};
    return select_from(selection, fields, SELECTED_SITES_WITH_BOUNDS " GROUP BY 1");
}

struct query select_stacks(const struct selection *selection)
{
    typedef struct stack_row row;
    const struct field fields[] = {
        GET_AS(row, layer, selection->summary->has_layers ? grouping_key(BY_LAYER) : "layer"),
        GET(row, op),
        GET_AS(row, figures.name, "name"),
        TRAFFIC_FIELDS(RANK_MEAN),
        {0}};
    return select_from(selection, fields, SELECTED_SITES " GROUP BY 1, 2, 3");
}
