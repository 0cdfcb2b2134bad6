/* Kernels that ask L2 for far more than their data: matmuls with small tiles, and uncoalesced
 * accesses. DRAM traffic does not show either, since L2 absorbs the repeats. */
#include "analyzers/advice/fetches.h"

/* Requests, as a multiple of the data. Softmax and the norms, which read a row up to three times,
 * stay below it. */
static const double LEAST_EXCESS = 3;

/* A request is for a sector of 32 bytes, so no more than this many can be for different parts. */
static const double MOST_PARTS_OF_SECTOR = 32;

/* With L2 loaded less, the requests are not what makes the kernel slow. */
static const double LEAST_L2_LOAD = 0.2;

/* The side of the tiles that libraries use where a result is large enough, and the most that counts
 * as small. */
static const double GOOD_TILE = 128, SMALL_TILE = 80;

/* One instruction of the tensor cores makes a tile of this side. Less activity is of other work. */
static const double SMALLEST_TILE = 16;

/* The share of its time that a kernel is taken to keep, where nothing shows its FLOPs. */
static const double ASSUMED_TIME = 0.5;

/* The share of the peak bandwidth that a tiled transpose reaches. */
static const double COALESCED_BANDWIDTH = 0.6;

/* A good matmul loads L2 as much, so it takes a counter or the op to rule one out. */
static bool is_slowed_by_l2(const struct fetches *fetches)
{
    const struct load *load = &fetches->load;
    return load->l2 >= LEAST_L2_LOAD && load->dram < LIMITING_LOAD &&
           fmax(load->tensor_cores, load->flops) < LIMITING_LOAD &&
           !(load->instructions >= fmax(LIMITING_LOAD, load->l2));
}

static bool has_shapes(const struct fetches *fetches)
{
    return !isnan(fetches->tensors.read_bytes);
}

static double excess(const struct fetches *fetches)
{
    return fetches->request_bytes / fetches->most_data_bytes;
}

/* Nothing tells the sizes of a matmul in a compiler's kernel either. */
static bool is_opaque(const struct step_model *model, int op, const struct fetches *fetches)
{
    return !has_shapes(fetches) || op_class_at(model, op) == OP_FUSED;
}

/* Square tiles of side t fetch FLOPs * element bytes / t. The tensor cores' busy time limits that
 * product for any type, since their peak is inverse to the element's size. NAN if they are idle. */
static double largest_tile_by_activity(const struct step_model *model,
                                       const struct fetches *fetches)
{
    double flops_16_bit = fetches->load.tensor_cores * model->run->device.matrix_flops_per_s *
                          fetches->site->duration_ns / 1e9;
    double tile = 2 * flops_16_bit / fetches->request_bytes;
    return tile >= SMALLEST_TILE ? tile : NAN;
}

static double implied_tile(const struct step_model *model, int op, const struct fetches *fetches)
{
    if (is_opaque(model, op, fetches))
        return largest_tile_by_activity(model, fetches);
    struct matmul matmul = op_matmul(model, op);
    return tiled_read_bytes(&matmul, (struct tile){1, 1}) /
           (fetches->request_bytes - matmul.output_bytes);
}

/* True of a matmul, and of a kernel that repeats more than any uncoalesced access could. */
static bool reuses_data(const struct step_model *model, const struct fetches *fetches)
{
    return looks_like_a_matmul(model->run, fetches->site) ||
           (!has_shapes(fetches) && (largest_tile_by_activity(model, fetches) > 0 ||
                                     excess(fetches) > MOST_PARTS_OF_SECTOR));
}

/* Small tiles are right for a result that is too thin, or too small to give each SM a large one. */
static bool has_room_for_larger_tiles(const struct step_model *model, int op,
                                      const struct fetches *fetches, double tile)
{
    double cores = model->run->device.cores;
    if (is_opaque(model, op, fetches)) {
        /* Only the issue slots tell a slow matmul outside the tensor cores from a good one. */
        bool is_judged = !isnan(tile) || !isnan(fetches->load.instructions);
        return (is_judged && site_blocks(model->run, fetches->site) >= 4 * cores) ||
               excess(fetches) > MOST_PARTS_OF_SECTOR;
    }
    struct matmul_size size = model->flow.ops.items[op].matmul;
    return op_class_at(model, op) == OP_MATMUL && fmin(size.m, size.n) >= 2 * tile &&
           size.batch * size.m * size.n >= cores * pow(2 * tile, 2);
}

static double retiled_ns(const struct step_model *model, int op, const struct fetches *fetches,
                         double tile)
{
    const struct site *site = fetches->site;
    double least_ns = is_opaque(model, op, fetches) ? site->duration_ns * fetches->load.tensor_cores
                                                    : least_compute_ns(model->run, site);
    return fmax(isnan(tile + least_ns) ? ASSUMED_TIME * site->duration_ns
                                       : least_ns / REACHABLE_COMPUTE,
                least_memory_ns(model->run, fetches->most_data_bytes) / REACHABLE_BANDWIDTH);
}

static void plan_small_tiles(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        if (!can_judge_kernel(model, op))
            continue;
        struct fetches fetches = op_fetches(model, op);
        if (!is_slowed_by_l2(&fetches) || !(excess(&fetches) >= LEAST_EXCESS) ||
            !reuses_data(model, &fetches))
            continue;
        double tile = implied_tile(model, op, &fetches);
        if (tile > SMALL_TILE || !has_room_for_larger_tiles(model, op, &fetches, tile))
            continue;
        plan_faster_kernel(model, plan, op, retiled_ns(model, op, &fetches, tile));
    }
}

static const char *measure_small_tiles(const struct step_model *model, const struct change *change,
                                       struct figures *out)
{
    int op = change->example;
    struct fetches fetches = op_fetches(model, op);
    double tile = implied_tile(model, op, &fetches);
    measure_fetches(&fetches, out);
    FIGURES(out, SET(tile, tile), SET(good_tile, GOOD_TILE));
    if (is_opaque(model, op, &fetches))
        return isnan(tile) ? "no_reuse" : "own_kernel";
    struct matmul_size size = model->flow.ops.items[op].matmul;
    FIGURES(out, SET(m, size.m), SET(n, size.n), SET(k, size.k), SET(left_fetches, size.n / tile),
            SET(right_fetches, size.m / tile));
    return "small_tiles";
}

const struct rule small_tiles_rule = {.id = "tiling",
                                      .kind = "tiling",
                                      .saves_only_time = true,
                                      .finds_slow_kernels = true,
                                      .plan = plan_small_tiles,
                                      .measure = measure_small_tiles};

/* An op that follows indices, sorts or slides a window re-reads by its nature. */
static bool should_coalesce(const struct step_model *model, int op, const struct fetches *fetches)
{
    if (!has_shapes(fetches))
        return !reuses_data(model, fetches);
    return is_fusable(model, op) ||
           (op_class_at(model, op) == OP_FUSED && !reuses_data(model, fetches));
}

static void plan_uncoalesced(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        if (!can_judge_kernel(model, op))
            continue;
        struct fetches fetches = op_fetches(model, op);
        if (is_slowed_by_l2(&fetches) && excess(&fetches) >= LEAST_EXCESS &&
            should_coalesce(model, op, &fetches))
            plan_faster_kernel(model, plan, op,
                               least_memory_ns(model->run, fetches.most_data_bytes) /
                                   COALESCED_BANDWIDTH);
    }
}

static const char *measure_uncoalesced(const struct step_model *model, const struct change *change,
                                       struct figures *out)
{
    struct fetches fetches = op_fetches(model, change->example);
    measure_fetches(&fetches, out);
    FIGURES(out, SET(used_percent, 100 / excess(&fetches)));
    return has_shapes(&fetches) ? "uncoalesced" : "own_kernel";
}

const struct rule uncoalesced_rule = {.id = "access",
                                      .kind = "access",
                                      .saves_only_time = true,
                                      .finds_slow_kernels = true,
                                      .plan = plan_uncoalesced,
                                      .measure = measure_uncoalesced};
