/* Matmuls whose rows start off the boundaries that an NVIDIA GPU's wide loads need. */
#include "analyzers/advice/rule.h"

enum { ALIGNMENT_BITS = 128, WIDEST_ELEMENT_BITS = 16 };

/* A well-aligned matmul can also be somewhat slow, and a short one is slow for being small. */
static const double LEAST_SLOWDOWN = 2, LEAST_DURATION_NS = 50e3;

static bool is_side(const struct matmul_size *size, double count)
{
    return count == size->m || count == size->n || count == size->k;
}

/* The length of the matrix's rows as they lie in memory, or 0 if those start well aligned. */
static int64_t misaligned_row(const struct matmul_size *size, const struct flow_access *access)
{
    const struct op_tensor *matrix = access->view;
    int bits = dtype_bits(matrix->dtype), rank = matrix->shape.rank;
    if (rank < 2 || bits == 0 || bits > WIDEST_ELEMENT_BITS)
        return 0;
    double pitch = matrix->pitch > 0 ? matrix->pitch : (double)matrix->shape.dims[rank - 1];
    double rows = access_elements(access) / pitch;
    bool is_matrix = pitch > 1 && is_side(size, pitch) &&
                     (is_side(size, rows) || is_side(size, rows / size->batch));
    return is_matrix && fmod(pitch * bits, ALIGNMENT_BITS) != 0 ? (int64_t)pitch : 0;
}

static const struct flow_access *misaligned_matrix(const struct step_model *model, int op)
{
    OP_EACH_ACCESS (access, &model->flow, op)
        if (misaligned_row(&model->flow.ops.items[op].matmul, access))
            return access;
    return NULL;
}

double misaligned_input_bytes(const struct step_model *model, int op)
{
    const struct flow_access *matrix =
        op_class_at(model, op) == OP_MATMUL ? misaligned_matrix(model, op) : NULL;
    if (!matrix || !model->run->vendor->needs_aligned_rows)
        return 0;
    int64_t size = misaligned_row(&model->flow.ops.items[op].matmul, matrix);
    double bytes = 0;
    OP_EACH_ACCESS (access, &model->flow, op) {
        const int64_t *end = access->view->shape.dims + access->view->shape.rank;
        if (!access->is_write && access->view->shape.rank >= 2 &&
            (end[-1] == size || end[-2] == size))
            bytes += access->bytes;
    }
    return op_site(model, op)->calls * bytes;
}

static double aligned_ns(const struct step_model *model, int op)
{
    return fmax(model->ops[op].compute_ns / REACHABLE_COMPUTE,
                least_streaming_ns(model, op) / REACHABLE_BANDWIDTH);
}

static void plan_alignment(const struct step_model *model, struct plan *plan)
{
    if (!model->run->vendor->needs_aligned_rows)
        return;
    for (int op = 0; op < model->op_count; op++) {
        const struct op_state *state = &model->ops[op];
        if (op_class_at(model, op) == OP_MATMUL && !state->is_changed && state->compute_ns > 0 &&
            state->busy_ns >= fmax(LEAST_DURATION_NS, LEAST_SLOWDOWN * aligned_ns(model, op)) &&
            misaligned_matrix(model, op)) {
            plan->ops[op].place = op;
            plan->ops[op].busy_ns = aligned_ns(model, op);
        }
    }
}

static const char *measure_alignment(const struct step_model *model, const struct change *change,
                                     struct figures *out)
{
    const struct flow_access *matrix = misaligned_matrix(model, change->example);
    const struct op_state *state = &model->ops[change->example];
    FIGURES(out, SET(size, misaligned_row(&model->flow.ops.items[change->example].matmul, matrix)),
            SET(multiple, ALIGNMENT_BITS / dtype_bits(matrix->view->dtype)),
            SET(peak_percent, 100 * state->compute_ns / state->busy_ns));
    return NULL;
}

const struct rule alignment_rule = {.id = "alignment",
                                    .kind = "tiling",
                                    .saves_only_time = true,
                                    .plan = plan_alignment,
                                    .measure = measure_alignment};
