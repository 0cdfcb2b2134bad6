#include "analyzers/results/paths.h"

#include "schema/facts.h"

#include <string.h>

/* 0 where there is no such task. One of unknown size makes it infinite, shown as unknown. */
#define SIZE_OF_COPIES(condition)                                                                  \
    PER_RANK("CASE WHEN " condition " THEN coalesce(copy_bytes, 9e999) ELSE 0 END", "mean_ranks")

#define TIME_OF(condition) PER_RANK("CASE WHEN " condition " THEN time_ns END", "time_ranks")
#define HAS_METRICS "coalesce(l2_bytes, l2_request_bytes, sm_active, tensor_active) NOT NULL"

/* What to sum over the `sites` view for each figure. */
static const char *const figure_sql[PATH_FIGURE_COUNT] = {
    [PATH_WEIGHTS] = PER_RANK("weight_bytes", "tensor_ranks"),
    [PATH_ACTIVATIONS] = PER_RANK("tensor_bytes - coalesce(weight_bytes, 0)", "tensor_ranks"),
    [PATH_TO_DEVICE] = SIZE_OF_COPIES("name = '" COPY_TO_DEVICE "'"),
    [PATH_TO_HOST] = SIZE_OF_COPIES("name = '" COPY_TO_HOST "'"),
    [PATH_ON_DEVICE] = SIZE_OF_COPIES("name IN ('" COPY_ON_DEVICE "', '" FILL_ON_DEVICE "')"),
    [PATH_TO_PEERS] = SIZE_OF_COPIES("kind = 'collective' OR name = '" COPY_TO_PEER "'"),
    [PATH_L2_BYTES] = PER_RANK("l2_bytes", "read_ranks"),
    [PATH_L2_REQUESTS] = PER_RANK("l2_request_bytes", "read_ranks"),
    [PATH_PCIE_READ] = PER_RANK("pcie_read_bytes", "read_ranks"),
    [PATH_PCIE_WRITE] = PER_RANK("pcie_write_bytes", "read_ranks"),
    [PATH_SM_NS] = PER_RANK("sm_active * time_ns", "time_ranks"),
    [PATH_TENSOR_NS] = PER_RANK("tensor_active * time_ns", "time_ranks"),
    [PATH_ISSUE_NS] = PER_RANK("issue_active * time_ns", "time_ranks"),
    [PATH_METRICS_NS] = TIME_OF(HAS_METRICS),
    [PATH_EXTRAPOLATED_NS] = TIME_OF("metrics_basis = 'extrapolated'"),
    [PATH_TO_DEVICE_NS] = TIME_OF("name = '" COPY_TO_DEVICE "'"),
    [PATH_TO_HOST_NS] = TIME_OF("name = '" COPY_TO_HOST "'"),
    [PATH_GM_TO_L1] = PER_RANK("gm_to_l1_bytes", "path_ranks"),
    [PATH_GM_TO_UB] = PER_RANK("gm_to_ub_bytes", "path_ranks"),
    [PATH_L0C_TO_GM] = PER_RANK("l0c_to_gm_bytes", "path_ranks"),
    [PATH_L0C_TO_L1] = PER_RANK("l0c_to_l1_bytes", "path_ranks"),
    [PATH_UB_TO_GM] = PER_RANK("ub_to_gm_bytes", "path_ranks"),
    [PATH_MTE2_NS] = PER_RANK("mte2_ns", "pipe_ranks"),
    [PATH_MTE3_NS] = PER_RANK("mte3_ns", "pipe_ranks"),
    [PATH_FIXPIPE_NS] = PER_RANK("fixpipe_ns", "pipe_ranks"),
    [PATH_MTE1_NS] = PER_RANK("mte1_ns", "pipe_ranks"),
    [PATH_CUBE_NS] = PER_RANK("cube_ns", "pipe_ranks"),
    [PATH_VECTOR_NS] = PER_RANK("vector_ns", "pipe_ranks"),
    [PATH_SCALAR_NS] = PER_RANK("scalar_ns", "pipe_ranks"),
    [PATH_L2_HIT_WEIGHT] = PER_RANK("l2_hit_rate * time_ns", "unit_ranks"),
    [PATH_L2_RATED_NS] =
        PER_RANK("CASE WHEN l2_hit_rate IS NOT NULL THEN time_ns END", "unit_ranks"),
    [PATH_PIPES_NS] = PER_RANK(
        "CASE WHEN coalesce(mte2_ns, cube_ns, vector_ns, scalar_ns) NOT NULL THEN time_ns END",
        "pipe_ranks"),
};

struct path_figures path_figures_empty(const char *name)
{
    struct path_figures figures = {empty_sum(name)};
    for (int i = 0; i < PATH_FIGURE_COUNT; i++)
        figures.values[i] = NAN;
    return figures;
}

void path_figures_add(struct path_figures *sum, const struct path_figures *part)
{
    add_to_sum(&sum->row, &part->row);
    for (int i = 0; i < PATH_FIGURE_COUNT; i++)
        sum->values[i] = sum_known(sum->values[i], part->values[i]);
}

static struct query select_sites(const struct selection *selection, enum grouping grouping)
{
    enum { ROW_FIELDS = 8 };
    struct field fields[PATH_FIGURE_COUNT + ROW_FIELDS + 1] = {
        [PATH_FIGURE_COUNT] = GET_AS(struct ranking_row, name, grouping_key(grouping)),
        GET(struct ranking_row, basis),
        TRAFFIC_FIELDS(PER_RANK)};
    for (int i = 0; i < PATH_FIGURE_COUNT; i++)
        fields[i] = (struct field){
            figure_sql[i], offsetof(struct path_figures, values) + i * sizeof(double), SQL_REAL};
    return select_from(selection, fields, SELECTED_SITES);
}

/* Summing here is several times quicker than a GROUP BY, which would sort rows this wide. */
bool paths_load(const struct selection *selection, enum grouping grouping, struct paths *paths,
                struct error *error)
{
    *paths = (struct paths){path_figures_empty("(whole step)")};
    struct intern_table part_ids = {0}; /* by the address of the name */
    struct query query = select_sites(selection, grouping);
    for (struct path_figures site = {0}; query_read_next(&query, &site, &paths->texts);) {
        add_split_bytes(&site.row);
        bool is_new;
        uint32_t id = intern(&part_ids, &site.row.name, sizeof site.row.name, &is_new);
        if (is_new)
            *ARRAY_PUSH(&paths->parts) = path_figures_empty(site.row.name);
        path_figures_add(&paths->parts.items[id - 1], &site);
    }
    intern_free(&part_ids);
    ARRAY_EACH (part, &paths->parts)
        path_figures_add(&paths->total, part);
    return query_end(&query, error);
}

void paths_free(struct paths *paths)
{
    free(paths->parts.items);
    intern_free(&paths->texts);
    *paths = (struct paths){0};
}

double path_value(const struct path_figures *figures, enum path_figure figure)
{
    if (figure == PATH_UNSPLIT)
        return is_unsplit(&figures->row) ? figures->row.bytes : NAN;
    return figure == PATH_READ    ? figures->row.read_bytes
           : figure == PATH_WRITE ? figures->row.write_bytes
                                  : figures->values[figure];
}

const char *path_basis(const struct path_figures *figures, enum path_figure figure)
{
    if (figure >= PATH_READ)
        return figures->row.basis;
    if (figure < PATH_TO_DEVICE)
        return NULL;
    bool is_borrowed = figure >= PATH_PCIE_READ && figures->values[PATH_EXTRAPOLATED_NS] > 0;
    return basis_name(is_borrowed ? BASIS_EXTRAPOLATED : BASIS_MEASURED);
}

double path_bytes_per_s(const struct path_figures *figures, enum path_figure figure)
{
    double time_ns = NAN;
    if (figure >= PATH_READ)
        time_ns = figures->row.time_ns;
    else if (figure == PATH_TO_DEVICE || figure == PATH_TO_HOST)
        time_ns = figures->values[figure == PATH_TO_DEVICE ? PATH_TO_DEVICE_NS : PATH_TO_HOST_NS];
    else if (figure >= PATH_PCIE_READ && figure <= PATH_L2_REQUESTS)
        time_ns = figures->values[PATH_METRICS_NS];
    double rate = 1e9 * ratio_of(path_value(figures, figure), time_ns);
    return isfinite(rate) ? rate : NAN;
}

double path_percent_of_peak(const struct path_figures *figures, enum path_figure figure,
                            const struct summary *summary)
{
    double rate = path_bytes_per_s(figures, figure);
    if (figure >= PATH_READ) /* GM bytes include L2 hits, so the peak is not theirs */
        return strcmp(summary->level, level_name(LEVEL_DRAM)) == 0
                   ? 100 * ratio_of(rate, summary->peak_bytes_per_s)
                   : NAN;
    if (figure == PATH_L2_REQUESTS)
        return 100 * ratio_of(rate, summary->l2_request_bandwidth_bytes_per_s);
    if (figure == PATH_L2_BYTES)
        return 100 * ratio_of(rate, summary->l2_bandwidth_bytes_per_s);
    /* Copies that are faster than PCIe took another link, as on Grace Hopper. */
    double percent = 100 * ratio_of(rate, summary->pcie_bandwidth_bytes_per_s);
    return percent <= 100 ? percent : NAN;
}

double path_metrics_coverage(const struct path_figures *figures)
{
    return ratio_of(figures->values[PATH_METRICS_NS], figures->row.time_ns);
}

double path_l2_hit_rate(const struct path_figures *figures)
{
    return ratio_of(figures->values[PATH_L2_HIT_WEIGHT], figures->values[PATH_L2_RATED_NS]);
}

struct pipe_row path_pipe(const struct path_figures *figures, int index)
{
    static const char *const names[PIPE_COUNT] = {"MTE2",         "MTE3",   "FixPipe", "MTE1",
                                                  "Cube",         "Vector", "Scalar",  "SMs",
                                                  "Tensor cores", "Issue"};
    double busy_ns = figures->values[PATH_MTE2_NS + index];
    enum path_figure whole = PATH_MTE2_NS + index >= PATH_SM_NS ? PATH_METRICS_NS : PATH_PIPES_NS;
    return (struct pipe_row){names[index], busy_ns,
                             100 * ratio_of(busy_ns, figures->values[whole])};
}
