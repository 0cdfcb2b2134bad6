#include "analyzers/results/hierarchy.h"

#include "schema/facts.h"
#include "schema/vendor.h"

#include <string.h>

#define IS_CHOSEN                                                                                  \
    " WHERE session_id = ?1 AND step_kind = ?2 AND (?3 IS NULL OR phase = ?3) AND (?4 IS NULL OR " \
    "rank = ?4)"

/* A path that is not optional is listed even where its bytes are unknown. */
static const struct path {
    enum level level;
    enum path_figure figure;
    const char *name, *carrier;
    bool is_optional;
} paths[] = {
    {LEVEL_DRAM, PATH_READ, "DRAM to L2", "reads"},
    {LEVEL_DRAM, PATH_WRITE, "L2 to DRAM", "writes"},
    {LEVEL_DRAM, PATH_UNSPLIT, "DRAM and L2", "reads and writes", true},
    {LEVEL_DRAM, PATH_L2_BYTES, "through L2", "all requests, hits included"},
    {LEVEL_DRAM, PATH_L2_REQUESTS, "L2 and SMs", "the SMs' requests", true},
    {LEVEL_DRAM, PATH_TO_DEVICE, "host to DRAM", "copies", true},
    {LEVEL_DRAM, PATH_TO_HOST, "DRAM to host", "copies", true},
    {LEVEL_DRAM, PATH_PCIE_READ, "PCIe to GPU", "copies, commands, host memory", true},
    {LEVEL_DRAM, PATH_PCIE_WRITE, "PCIe to host", "copies, replies, host memory", true},
    {LEVEL_DRAM, PATH_ON_DEVICE, "within DRAM", "copies and fills", true},
    {LEVEL_DRAM, PATH_TO_PEERS, "other GPUs", "collectives and copies", true},
    {LEVEL_GM, PATH_READ, "GM to cores", "all reads"},
    {LEVEL_GM, PATH_WRITE, "cores to GM", "all writes"},
    {LEVEL_GM, PATH_GM_TO_L1, "GM to L1", "MTE2, cube"},
    {LEVEL_GM, PATH_GM_TO_UB, "GM to UB", "MTE2, vector"},
    {LEVEL_GM, PATH_UB_TO_GM, "UB to GM", "MTE3, vector"},
    {LEVEL_GM, PATH_L0C_TO_GM, "L0C to GM", "FixPipe, cube"},
    {LEVEL_GM, PATH_L0C_TO_L1, "L0C to L1", "FixPipe, cube"},
};

static bool load_paths(const struct selection *selection, struct hierarchy *hierarchy,
                       struct error *error)
{
    struct paths loaded;
    bool ok = paths_load(selection, BY_OP, &loaded, error);
    const struct path_figures *total = &loaded.total;
    for (const struct path *path = paths; path < paths + COUNT_OF(paths); path++) {
        double bytes = path_value(total, path->figure);
        if (strcmp(level_name(path->level), selection->summary->level) != 0 ||
            (path->is_optional && !(bytes > 0)))
            continue;
        const char *basis = path_basis(total, path->figure);
        *ARRAY_PUSH(&hierarchy->paths) =
            (struct path_row){path->name,
                              path->carrier,
                              isfinite(bytes) ? intern_keep(&hierarchy->texts, basis) : NULL,
                              isfinite(bytes) ? bytes : NAN,
                              path_bytes_per_s(total, path->figure),
                              path_percent_of_peak(total, path->figure, selection->summary),
                              path->figure >= PATH_L2_BYTES && path->figure < PATH_FIGURE_COUNT};
    }
    for (int i = 0; i < PIPE_COUNT; i++)
        if (!isnan(path_pipe(total, i).busy_ns))
            *ARRAY_PUSH(&hierarchy->pipes) = path_pipe(total, i);
    hierarchy->l2_hit_rate = path_l2_hit_rate(total);
    hierarchy->metrics_coverage = path_metrics_coverage(total);
    paths_free(&loaded);
    return ok;
}

/* In both queries, min(position) makes SQLite take the plain columns from the group's first row. */
static struct query select_intermediates(const struct selection *selection)
{
    typedef struct intermediate_row row;
    static const struct field fields[] = {GET(row, op),           GET(row, next_op),
                                          GET(row, layer),        GET(row, dtype),
                                          GET(row, shape),        GET_AS(row, count, "count(*)"),
                                          GET(row, bytes),        GET(row, l2_ratio),
                                          GET(row, l1_ratio),     GET(row, ub_ratio),
                                          GET(row, l0c_ratio),    GET(row, batch_in_l2),
                                          GET(row, batch_in_l1),  GET(row, batch_in_ub),
                                          GET(row, batch_in_l0c), {0}};
    return select_from(selection, fields,
                       "FROM intermediates" IS_CHOSEN
                       " GROUP BY op, next_op, dtype, shape ORDER BY bytes DESC, min(position)");
}

static struct query select_matmuls(const struct selection *selection)
{
    typedef struct matmul_row row;
    static const struct field fields[] = {
        GET(row, op),
        GET(row, layer),
        GET_AS(row, size,
               "printf('%s%dx%dx%d', CASE WHEN matmul_batch > 1 THEN printf('%d of ', "
               "matmul_batch) END, m, n, k)"),
        GET_AS(row, tile, "tile_m || 'x' || tile_n"),
        GET_AS(row, calls, "sum(calls)"),
        GET_AS(row, time_ns, "sum(1.0 * time_ns)"),
        GET(row, matmul_batch),
        GET(row, m),
        GET(row, n),
        GET(row, k),
        GET(row, flops_per_byte),
        GET(row, input_bytes),
        GET(row, tile_m),
        GET(row, tile_n),
        GET(row, left_reads),
        GET(row, right_reads),
        GET(row, tiled_read_bytes),
        GET(row, batch_in_tile),
        GET_AS(row, measured_read_bytes, "avg(measured_read_bytes)"),
        {0}};
    return select_from(selection, fields,
                       "FROM matmuls" IS_CHOSEN " GROUP BY op, matmul_batch, m, n, k, input_bytes "
                       "ORDER BY total(time_ns) DESC, min(position)");
}

bool hierarchy_load(const struct selection *selection, bool with_paths, struct hierarchy *hierarchy,
                    struct error *error)
{
    const struct summary *summary = selection->summary;
    int largest_l2_bytes = vendor_named(summary->vendor)->largest_l2_bytes;
    *hierarchy = (struct hierarchy){.l2_hit_rate = NAN,
                                    .metrics_coverage = NAN,
                                    .has_infinity_cache =
                                        largest_l2_bytes && summary->l2_bytes > largest_l2_bytes};
    struct intern_table *texts = &hierarchy->texts;
    return (!with_paths || load_paths(selection, hierarchy, error)) &&
           QUERY_ROWS(select_intermediates(selection), &hierarchy->intermediates, texts, error) &&
           QUERY_ROWS(select_matmuls(selection), &hierarchy->matmuls, texts, error);
}

void hierarchy_free(struct hierarchy *hierarchy)
{
    free(hierarchy->paths.items);
    free(hierarchy->pipes.items);
    free(hierarchy->intermediates.items);
    free(hierarchy->matmuls.items);
    intern_free(&hierarchy->texts);
    *hierarchy = (struct hierarchy){0};
}
