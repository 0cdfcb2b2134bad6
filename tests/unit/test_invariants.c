/* What must hold of any session, checked on generated ones. A session's id is its seed. */
#include "schema/util/memory.h"
#include "tests/support/builder.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>

enum { SESSIONS = 400, MOST_OPS = 40, LAUNCH_LATENCY_NS = 5000 };

static unsigned short random_state[3];

static double uniform(double low, double high)
{
    return low + (high - low) * erand48(random_state);
}

static int whole_number(int low, int high)
{
    return (int)uniform(low, high + 1);
}

static bool chance(double probability)
{
    return uniform(0, 1) < probability;
}

enum op_type { MATMUL, UNARY, BINARY, NORM, COPY, COLLECTIVE, OP_TYPE_COUNT };

struct generated_op {
    enum op_type type;
    bool has_shapes;
    double efficiency; /* above 1, its shapes overstate its work */
    int64_t host_ns;   /* before its launch */
    bool is_on_side_stream;
};

struct program {
    const struct device *device;
    const char *dtype;
    int element_bytes, ranks, steps, rows, width, op_count;
    bool is_pipeline, is_measured, varies, has_launch_times, stores_waits;
    int stall_every, stall_before; /* 0 for no stalls */
    int64_t stall_ns;
    double untraced_share; /* of the traced period; 0 if unknown */
    struct generated_op ops[MOST_OPS];
};

static struct program make_program(void)
{
    static const char *const devices[] = {"H100", "A100", "T4", "L4", "MI300X"};
    bool is_wide = chance(0.3);
    struct program program = {.device = device_find(devices[whole_number(0, 4)]),
                              .dtype = is_wide ? "float32" : "float16",
                              .element_bytes = is_wide ? 4 : 2};
    program.ranks = chance(0.6) ? 1 : whole_number(2, 4);
    program.steps = chance(0.15) ? 1 : whole_number(2, 14);
    program.rows = 1 << whole_number(0, 14);
    program.width = 1 << whole_number(8, 13);
    program.op_count = whole_number(4, MOST_OPS);
    program.is_pipeline = chance(0.5);
    program.is_measured = chance(0.3);
    program.varies = chance(0.3);
    program.has_launch_times = chance(0.8);
    program.stores_waits = chance(0.5);
    program.stall_every = chance(0.5) ? whole_number(1, 5) : 0;
    program.stall_before = whole_number(0, program.op_count - 1);
    program.stall_ns = (int64_t)pow(10, uniform(4.5, 8.5));
    program.untraced_share = chance(0.4) ? uniform(0.4, 1.1) : 0;
    double shapes_share = chance(0.5) ? 1 : uniform(0, 1), host_ns = pow(10, uniform(3.5, 5.5));
    bool overlaps = chance(0.3), overstates = !program.is_measured && chance(0.2);
    for (int i = 0; i < program.op_count; i++) {
        struct generated_op *op = &program.ops[i];
        op->type = whole_number(MATMUL, program.ranks > 1 ? COLLECTIVE : COPY);
        op->has_shapes = chance(shapes_share);
        op->efficiency = overstates && chance(0.2) ? uniform(1, 50) : uniform(0.1, 0.95);
        op->host_ns = (int64_t)(host_ns * uniform(0.5, 1.5));
        op->is_on_side_stream = overlaps && chance(0.3);
    }
    return program;
}

/* Sets the next task's op and duration, and gives the bytes of its tensors. */
static double describe_op(struct builder *b, const struct program *program,
                          const struct generated_op *op, int rows)
{
    static const char *const names[] = {"aten::mm",       "aten::gelu",  "aten::add",
                                        "aten::_softmax", "aten::clone", "c10d::allreduce_"};
    char *x = text_format("%s[%d,%d]", program->dtype, rows, program->width);
    char *operands = op->type == MATMUL
                         ? text_format("%s %s[%d,%d]:weight -> %s", x, program->dtype,
                                       program->width, program->width, x)
                     : op->type == BINARY ? text_format("%s %s -> %s", x, x, x)
                                          : text_format("%s -> %s", x, x);
    if (op->has_shapes)
        builder_op(b, names[op->type], operands);
    free(operands);
    free(x);

    double width = program->width, elements = rows * width;
    double bytes = program->element_bytes * (2 * elements + (op->type == MATMUL   ? width * width
                                                             : op->type == BINARY ? elements
                                                                                  : 0));
    double peak = program->element_bytes == 4 ? program->device->vector_flops_per_s
                                              : program->device->matrix_flops_per_s;
    double least_s = fmax(bytes / program->device->bandwidth_bytes_per_s,
                          op->type == MATMUL ? 2 * elements * width / peak : 0);
    b->task.duration_ns = 2000 + (int64_t)(1e9 * least_s / op->efficiency * uniform(1, 1.05));
    b->task.kind = op->type == COLLECTIVE ? TASK_COLLECTIVE : TASK_KERNEL;
    return bytes;
}

struct clocks {
    int64_t host_ns, stream_ns[2];
};

static void stall(struct builder *b, const struct program *program, struct clocks *clocks)
{
    struct host_wait wait = {.rank = b->task.rank,
                             .start_ns = clocks->host_ns,
                             .name = "call",
                             .kind = whole_number(WAIT_OTHER, WAIT_DATA_LOADING)};
    wait.end_ns = clocks->host_ns += program->stall_ns;
    if (program->stores_waits)
        writer_host_wait(b->writer, &wait);
}

static void run_step(struct builder *b, const struct program *program, int step, int rows,
                     struct clocks *clocks)
{
    int stage = program->is_pipeline ? (int)b->task.rank : 0;
    for (int i = 0; i < program->op_count / (stage + 1); i++) {
        const struct generated_op *op = &program->ops[(i + stage) % program->op_count];
        if (program->stall_every && step % program->stall_every == 0 && i == program->stall_before)
            stall(b, program, clocks);
        double bytes = describe_op(b, program, op, rows);
        int64_t *stream_ns = &clocks->stream_ns[op->is_on_side_stream];
        clocks->host_ns += op->host_ns;
        b->task.stream = op->is_on_side_stream;
        b->task.launch_ns = program->has_launch_times ? clocks->host_ns : UNKNOWN;
        b->task.start_ns = (int64_t)fmax(*stream_ns + 1000, clocks->host_ns + LAUNCH_LATENCY_NS);
        *stream_ns = b->task.start_ns + b->task.duration_ns;
        char kernel[32], layer[48];
        snprintf(kernel, sizeof kernel, "kernel_%d", op->type);
        snprintf(layer, sizeof layer, "net.stage%d.%d", stage, i / 4);
        double half = program->is_measured && op->type != COLLECTIVE ? bytes / 2 : NAN;
        builder_task(b, kernel, layer, half, half);
    }
    clocks->host_ns =
        (int64_t)fmax(clocks->host_ns, fmax(clocks->stream_ns[0], clocks->stream_ns[1]));
}

static void generate_session(int seed)
{
    memcpy(random_state, (unsigned short[]){0x330e, seed, 7919 * seed}, sizeof random_state);
    struct program program = make_program();
    struct builder *b = builder_begin("generated");
    *writer_device(b->writer) = *program.device;
    for (int rank = 0; rank < program.ranks; rank++) {
        struct clocks clocks = {0};
        b->task.rank = rank;
        for (int step = 0; step < program.steps; step++) {
            b->task.step_mark = b->task.pass = step + 1;
            int rows = program.varies ? (int)ceil(program.rows * uniform(0.5, 1.5)) : program.rows;
            run_step(b, &program, step, rows, &clocks);
        }
        if (program.untraced_share > 0)
            writer_untraced_period(
                b->writer, rank, builder_layer(b, "net"), 20,
                (int64_t)(program.untraced_share * clocks.host_ns / program.steps));
    }
    assert_int_equal(builder_end(b), seed);
}

#define KINDS                                                                                      \
    "step_kinds k JOIN step_bounds b ON b.session_id = k.session_id AND b.step_kind = k.name"
#define OF_KIND " WHERE session_id = k.session_id AND step_kind = k.name"
#define TOTAL(column, view) "(SELECT total(" column ") FROM " view OF_KIND ")"
#define SAVED(column) "(SELECT total(" column ") FROM advice" OF_KIND " AND kind != 'batch')"
#define PERCENTS                                                                                   \
    "(memory_percent + compute_percent + latency_percent + launch_percent + "                      \
    "communication_percent + host_percent)"

/* Each is true of a kind of step that breaks the rule. */
static const struct {
    const char *rule, *breach;
} invariants[] = {
    {"the timeline takes the step's time",
     "abs(b.time_ns - k.step_time_ns) > 0.001 * k.step_time_ns"},
    {"savings stay within the step's bytes", SAVED("saved_bytes") " > k.total_bytes"},
    {"savings stay within the step's time", SAVED("saved_ns") " > k.step_time_ns"},
    {"no item saves more than the step has, or loses time",
     "EXISTS (SELECT 1 FROM advice" OF_KIND
     " AND (saved_bytes > k.total_bytes OR saved_percent > 100"
     " OR saved_ns > k.step_time_ns OR saved_ns < 0))"},
    {"regions stay within the step's time",
     TOTAL("time_ns", "regions") " > 1.001 * k.step_time_ns"},
    {"regions sum to the part of the step whose bound is known",
     TOTAL("time_ns", "regions") " < (" PERCENTS
                                 " / 100 - 0.01) * k.step_time_ns AND k.no_bytes_share = 0"},
    {"a step with all its bytes is nearly all in regions",
     "k.no_bytes_share = 0 AND k.time_basis = 'traced' AND " TOTAL(
         "time_ns", "regions") " < 0.95 * k.step_time_ns"},
    {"regions stay within their rank's bytes",
     TOTAL("bytes", "regions") " > 100 + (SELECT total_bytes FROM ranks" OF_KIND
                               " AND rank = b.rank)"},
    {"shares are at most the whole", PERCENTS " > 100.1 OR idle_percent NOT BETWEEN 0 AND 100"},
    {"the device is idle in every stall", "host_percent > idle_percent + 5"},
    {"no task moves bytes faster than the peak",
     "EXISTS (SELECT 1 FROM sites JOIN devices USING (session_id)" OF_KIND
     " AND 1e9 * total_bytes / time_ns > 1.01 * bandwidth_bytes_per_s)"},
    {"no region is above the peak",
     "EXISTS (SELECT 1 FROM regions" OF_KIND " AND percent_of_peak > 101)"},
    {"no verdict on memory without coverage",
     "NOT has_enough_bytes AND (memory_percent NOT NULL OR b.bound IN ('memory', 'compute')"
     " OR EXISTS (SELECT 1 FROM verdicts" OF_KIND " AND verdict LIKE '%memory-bound%'))"},
    {"no advice or curve without coverage",
     "NOT has_enough_bytes AND " TOTAL("kind != 'launch'",
                                       "advice") " + " TOTAL("1", "batch_curve") " > 0"},
    {"coverage is enough only if half of the time has bytes",
     "has_enough_bytes != (SELECT total(time_ns * (total_bytes NOT NULL)) >= total(time_ns) / 2 "
     "FROM sites" OF_KIND " AND rank = b.rank AND kind != 'collective')"},
};

/* The generator must reach each of these, or the invariants would hold for want of cases. */
static const char *const variety[] = {
    "NOT has_enough_bytes",   "has_enough_bytes AND k.no_bytes_share > 0.1",
    "k.mean_ranks < k.ranks", "k.mean_ranks > 1",
    "k.varies_in_size",       "k.time_basis = 'untraced'",
    "b.bound = 'host'",       "b.bound = 'launch'",
    "b.bound = 'memory'",     SAVED("saved_ns") " > 0",
};

TEST_CASE(generated_sessions_hold_the_invariants)
{
    for (int seed = 1; seed <= SESSIONS; seed++)
        generate_session(seed);
    int broken = 0;
    for (size_t i = 0; i < COUNT_OF(invariants); i++) {
        const char *seeds = sql_text("SELECT group_concat(k.session_id) FROM %s WHERE %s", KINDS,
                                     invariants[i].breach);
        if (strcmp(seeds, "NULL") != 0) {
            print_error("not true that %s, with seeds %s\n", invariants[i].rule, seeds);
            broken++;
        }
    }
    assert_int_equal(broken, 0);
    for (size_t i = 0; i < COUNT_OF(variety); i++)
        if (sql_number("SELECT count(*) FROM %s WHERE %s", KINDS, variety[i]) < 3)
            fail_msg("too few sessions have %s", variety[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(generated_sessions_hold_the_invariants)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
