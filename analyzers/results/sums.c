#include "analyzers/results/sums.h"

#include "schema/facts.h"

#define LAYER_KEY "coalesce(layer, '" NO_LAYER "')"

static const struct {
    const char *name;
    const char *key; /* in SQL */
} groupings[] = {
    [BY_LAYER] = {"layer", LAYER_KEY},
    [BY_CLASS] = {"class", "coalesce(class, CASE WHEN " LAYER_KEY " IN ('" NO_LAYER
                           "', '" OPTIMIZER_LAYER "') THEN " LAYER_KEY " ELSE '" NO_CLASS "' END)"},
    [BY_OP] = {"op", "coalesce(op, '" NO_OP "')"},
    [BY_KERNEL] = {"kernel", "coalesce(name, '')"},
};

const char *grouping_name(enum grouping grouping)
{
    return groupings[grouping].name;
}

const char *grouping_key(enum grouping grouping)
{
    return groupings[grouping].key;
}

struct query select_from(const struct selection *selection, const struct field *fields,
                         const char *clauses)
{
    const struct ranking_filter *filter = &selection->filter;
    return query_select(selection->db, fields, clauses, "itti", selection->summary->id,
                        selection->summary->kind->name, filter->phase,
                        filter->one_rank ? filter->rank : UNKNOWN);
}

void add_split_bytes(struct ranking_row *row)
{
    double split_bytes = sum_known(row->read_bytes, row->write_bytes);
    if (!isnan(row->bytes))
        row->read_bytes = row->write_bytes = NAN;
    row->bytes = sum_known(row->bytes, split_bytes);
}

struct ranking_row empty_sum(const char *name)
{
    return (struct ranking_row){.name = name,
                                .read_bytes = NAN,
                                .write_bytes = NAN,
                                .bytes = NAN,
                                .tensor_bytes = NAN,
                                .time_ns = NAN};
}

bool is_unsplit(const struct ranking_row *row)
{
    return !isnan(row->bytes) && isnan(row->read_bytes) && isnan(row->write_bytes);
}

void add_to_sum(struct ranking_row *sum, const struct ranking_row *row)
{
    bool has_unsplit_part = is_unsplit(sum) || is_unsplit(row);
    sum->calls += row->calls;
    sum->read_bytes = has_unsplit_part ? NAN : sum_known(sum->read_bytes, row->read_bytes);
    sum->write_bytes = has_unsplit_part ? NAN : sum_known(sum->write_bytes, row->write_bytes);
    sum->bytes = sum_known(sum->bytes, row->bytes);
    sum->tensor_bytes = sum_known(sum->tensor_bytes, row->tensor_bytes);
    sum->time_ns = sum_known(sum->time_ns, row->time_ns);
    sum->basis = basis_name(weaker_basis(basis_from_name(sum->basis), basis_from_name(row->basis)));
}

void copy_source(struct ranking_row *row, const struct ranking_row *from)
{
    row->source = from->source;
    row->library_source = from->library_source;
    row->source_kind = from->source_kind;
}

void finish_sum(struct ranking_row *sum, const struct ranking_row *total,
                const struct summary *summary)
{
    sum->level = summary->level;
    sum->share_percent = 100 * ratio_of(sum->bytes, total->bytes);
    sum->time_percent = 100 * ratio_of(sum->time_ns, total->time_ns);
    sum->bytes_per_s = 1e9 * ratio_of(sum->bytes, sum->time_ns);
    sum->percent_of_peak = 100 * ratio_of(sum->bytes_per_s, summary->peak_bytes_per_s);
    sum->tensor_ratio = ratio_of(sum->bytes, sum->tensor_bytes);
}
