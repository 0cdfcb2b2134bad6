/* Matmuls that move far more than the best tiling would. It takes measured bytes to tell. */
#include "analyzers/advice/fetches.h"

static const double LEAST_EXCESS = 2;

/* Two sizes that differ by less than this share are taken to be the same data. */
static const double SIZE_TOLERANCE = 0.1;

/* The tile that decides the traffic at the session's level. */
static struct tile largest_tile(const struct step_model *model, const struct matmul *matmul)
{
    const struct device *device = &model->run->device;
    return matmul_tile(matmul, model->run->vendor->tile_buffer ? device->l0c_bytes
                                                               : cache_effective_bytes(device));
}

/* Infinite or NAN where something is unknown. */
static double best_bytes(const struct step_model *model, const struct matmul *matmul)
{
    double read_bytes = tiled_read_bytes(matmul, largest_tile(model, matmul));
    return (read_bytes < matmul->input_bytes ? matmul->input_bytes : read_bytes) +
           matmul->output_bytes;
}

static void plan_tiling(const struct step_model *model, struct plan *plan)
{
    for (int op = 0; op < model->op_count; op++) {
        const struct op_state *state = &model->ops[op];
        if (op_class_at(model, op) != OP_MATMUL || !is_measured(model, op) || state->is_changed ||
            (state->bound == BOUND_COMPUTE && model->run->level == LEVEL_DRAM))
            continue;
        struct matmul matmul = op_matmul(model, op);
        double own_bytes = state->bytes - write_back_allowance_bytes(model);
        double least_bytes = op_site(model, op)->calls * best_bytes(model, &matmul);
        if (matmul.right_element_bytes > 0 && own_bytes > LEAST_EXCESS * least_bytes) {
            plan->ops[op].place = op;
            plan->ops[op].wasted_bytes = own_bytes - least_bytes;
        }
    }
}

/* Vector cores that convert an operand write it to GM, for the cube cores to read back. */
static const char *measure_vector_traffic(const struct site *site, const struct matmul *matmul,
                                          double vector_bytes, struct figures *out)
{
    FIGURES(out, SET(vector_bytes, vector_bytes),
            SET(cube_bytes, fmax(0, site_bytes(site) - vector_bytes)));
    const struct matmul_size *size = &matmul->size;
    double widened_bytes = size->batch * size->k * size->n * matmul->left_element_bytes;
    if (matmul->right_element_bytes >= matmul->left_element_bytes ||
        !(fabs(site_metric(site, METRIC_UB_TO_GM_BYTES) / widened_bytes - 1) < SIZE_TOLERANCE))
        return "workspace";
    FIGURES(out, SET(weight_bits, 8 * matmul->right_element_bytes),
            SET(widened_bits, 8 * matmul->left_element_bytes));
    return "widened_weights";
}

static const char *measure_tile(const struct step_model *model, int op, const struct matmul *matmul,
                                struct figures *out)
{
    struct tile best = largest_tile(model, matmul);
    double side =
        ceil(tiled_read_bytes(matmul, (struct tile){1, 1}) / op_site(model, op)->read_bytes);
    const char *buffer = model->run->vendor->tile_buffer;
    FIGURES(out, SET(m, matmul->size.m), SET(n, matmul->size.n), SET(k, matmul->size.k),
            SET(tile, side), SET(buffer, buffer ? buffer : "L2"), SET(best_m, best.m),
            SET(best_n, best.n));
    bool has_formats = false, has_blocked_input = false;
    OP_EACH_ACCESS (access, &model->flow, op) {
        has_formats |= *access_format(model, op, access) != '\0';
        has_blocked_input |= is_blocked_format(access_format(model, op, access));
    }
    return has_formats && !has_blocked_input ? "plain_weights" : NULL;
}

/* The variant goes by which counter has most of the excess. */
static const char *measure_tiling(const struct step_model *model, const struct change *change,
                                  struct figures *out)
{
    struct matmul matmul = op_matmul(model, change->example);
    struct fetches fetches = op_fetches(model, change->example);
    const struct site *site = fetches.site;
    measure_fetches(&fetches, out);
    FIGURES(out, SET(excess_ratio, change->bytes / change->tensor_bytes),
            SET(call_write_bytes, site->write_bytes), SET(result_bytes, matmul.output_bytes));

    double allowance_bytes = write_back_allowance_bytes(model);
    double excess_bytes = site_bytes(site) - allowance_bytes - best_bytes(model, &matmul);
    double vector_bytes =
        site_metric(site, METRIC_GM_TO_UB_BYTES) + site_metric(site, METRIC_UB_TO_GM_BYTES);
    if (vector_bytes > excess_bytes / 2)
        return measure_vector_traffic(site, &matmul, vector_bytes, out);
    if (site->write_bytes - allowance_bytes - matmul.output_bytes > excess_bytes / 3)
        return "partial_sums";
    return measure_tile(model, change->example, &matmul, out);
}

const struct rule tiling_rule = {
    .id = "tiling", .kind = "tiling", .plan = plan_tiling, .measure = measure_tiling};
