/* Steps that vary in size, gradient accumulation, pipeline stages, and the time of a step. */
#include "analyzers/run.h"
#include "tests/support/builder.h"
#include "tests/support/support.h"

enum { BLOCKS = 4, FEATURES = 512, NS_PER_TOKEN = 100 };

/* Lengths with a mean of 500. */
static const int lengths[] = {310, 880, 150, 640, 420, 990, 230, 560, 700, 120};

struct model {
    struct builder *b;
    int batch;
    int length;
    bool has_ops;
    bool is_measured; /* a kernel then reads 1 kB a token */
    bool hides_backward;
};

static void kernel(const struct model *m, const char *name, const char *op, const char *layer)
{
    int64_t tokens = (int64_t)m->batch * m->length;
    m->b->config.grid[0] = tokens;
    m->b->task.duration_ns = 2000 + NS_PER_TOKEN * tokens;
    if (m->has_ops && op)
        builder_op(m->b, op, format("float16[%d,%d,%d]", m->batch, m->length, FEATURES));
    builder_task(m->b, name, m->has_ops ? layer : "net", m->is_measured ? 1e3 * tokens : NAN,
                 m->is_measured ? 0 : NAN);
}

/* As in cuBLAS, the matmul's kernel changes with the length, and long ones need a reduction. */
static void forward(const struct model *m)
{
    m->b->task.pass++;
    m->b->task.phase = PHASE_FORWARD;
    m->b->task.instrumented = m->has_ops && m->is_measured;
    if (m->has_ops)
        builder_op(m->b, "aten::embedding",
                   format("float16[1000,%d] int64[%d,%d]", FEATURES, m->batch, m->length));
    kernel(m, "gather", NULL, "net.embed:Embedding");
    for (int block = 0; block < BLOCKS; block++) {
        kernel(m, format("nvjet_%dx%d_%c", m->length, block, 'a' + m->length % 7), "aten::neg",
               format("net.%d.fc", block));
        kernel(m, "gelu", "aten::gelu", format("net.%d.act", block));
        kernel(m, "tanh", "aten::tanh", format("net.%d.gate", block));
    }
    if (m->length > 800)
        kernel(&(struct model){m->b, 1, 1}, "split_reduce", NULL, NULL);
}

static void train(const struct model *m, int optimizer_kernels)
{
    forward(m);
    m->b->task.phase = m->hides_backward ? PHASE_NONE : PHASE_BACKWARD;
    for (int block = BLOCKS; block-- > 0;)
        kernel(m, "relu_backward", "aten::relu", format("net.%d.act", block));
    m->b->task.phase = PHASE_OPTIMIZER;
    m->b->config.grid[0] = 1;
    m->b->task.duration_ns = 10000;
    for (int i = 0; i < optimizer_kernels; i++)
        builder_task(m->b, "adam", NULL, 1e6, 0);
}

static void run_lengths(struct model *m, int optimizer_kernels)
{
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        m->length = lengths[i];
        m->b->task.step_mark = add_known(m->b->task.step_mark, 1);
        if (optimizer_kernels)
            train(m, optimizer_kernels);
        else
            forward(m);
    }
}

static struct model marked_model(int batch, bool has_ops, bool is_measured)
{
    struct builder *b = builder_begin("lengths");
    b->task.step_mark = 0;
    return (struct model){b, batch, 0, has_ops, is_measured};
}

static const char *kinds(const char *columns)
{
    return sql_text("SELECT name, %s FROM step_kinds WHERE steady_steps"
                    " AND session_id = (SELECT max(id) FROM sessions)",
                    columns);
}

TEST_CASE(padded_batches_are_one_kind_with_the_mean_of_their_estimates)
{
    struct model m = marked_model(8, true, false);
    run_lengths(&m, 1);
    builder_end(m.b);
    assert_string_equal(kinds("steady_steps, varies_in_size, tokens, run_share"),
                        "train|10|1|4000.0|1.0");
    /* No step has the mean length. Each tanh reads and writes 2 bytes an element. */
    assert_int_equal(sql_number("SELECT tensor_bytes FROM layers WHERE layer = 'net.0.gate'"),
                     4000 * FEATURES * 4);
    assert_string_equal(
        sql_text("SELECT round(1.0 * max(total_bytes) / min(total_bytes)) BETWEEN 4 AND 9,"
                 " abs(avg(total_bytes) - (SELECT total_bytes FROM step_kinds)) < 100 FROM steps"),
        "1|1");
    assert_int_equal(sql_number("SELECT count(*) FROM notes WHERE text LIKE"
                                " '%%from 960 to 7920 tokens (mean 4000)%%'"),
                     1);
}

/* The mean traffic of a session with a step of each length. */
static double bytes_of_lengths(int batch, const int *chosen, size_t count)
{
    struct model m = marked_model(batch, true, false);
    *writer_device(m.b->writer) = *device_find("h100");
    for (size_t i = 0; i < count; i++, m.b->task.step_mark++) {
        m.length = chosen[i];
        train(&m, 0);
    }
    builder_end(m.b);
    return sql_number("SELECT total_bytes FROM step_kinds WHERE is_main ORDER BY session_id DESC");
}

/* At each batch, the tensors of some steps fit in L2 and those of the others do not. */
TEST_CASE(short_steps_hit_in_the_cache_and_long_ones_miss)
{
    for (int batch = 16; batch <= 64; batch *= 2) {
        double sum_bytes = 0;
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            sum_bytes += bytes_of_lengths(batch, (int[]){lengths[i], lengths[i]}, 2);
        assert_near(bytes_of_lengths(batch, lengths, COUNT_OF(lengths)),
                    sum_bytes / (int)COUNT_OF(lengths), 5);
    }
}

TEST_CASE(two_training_steps_of_different_lengths_are_one_kind)
{
    struct model m = marked_model(8, true, false);
    for (m.length = 100; m.length <= 700; m.length += 600, m.b->task.step_mark++)
        train(&m, 1);
    builder_end(m.b);
    assert_string_equal(kinds("steady_steps, tokens"), "train|2|3200.0");
    assert_int_equal(sql_number("SELECT tensor_bytes FROM layers WHERE layer = 'net.0.gate'"),
                     3200 * FEATURES * 4);
}

TEST_CASE(a_marked_step_has_the_tokens_of_all_its_micro_steps)
{
    struct model m = marked_model(8, true, false);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        m.length = lengths[i];
        m.b->task.step_mark = (int64_t)i / 2;
        train(&m, i % 2);
    }
    builder_end(m.b);
    assert_string_equal(kinds("steady_steps, micro_steps, tokens"), "train|5|1|8000.0");
}

TEST_CASE(a_few_instrumented_steps_give_layers_and_tokens_to_the_rest)
{
    struct model m = marked_model(8, true, true);
    for (m.length = 200; m.length <= 600; m.length += 200, m.b->task.step_mark++)
        train(&m, 1);
    m.has_ops = false;
    run_lengths(&m, 1);
    builder_end(m.b);
    assert_string_equal(kinds("steady_steps, tokens"), "train|10|4000.0");
    assert_string_equal(sql_text("SELECT calls, read_bytes FROM layers WHERE layer = 'net.2.fc'"),
                        "1|4000000");
}

TEST_CASE(a_recording_that_marks_backward_only_in_instrumented_steps_is_one_kind)
{
    struct model m = marked_model(8, true, true);
    writer_recorded(m.b->writer);
    for (int step = 0; step < 20; step++, m.b->task.step_mark++) {
        m.hides_backward = step >= 4;
        m.has_ops = !m.hides_backward;
        m.length = lengths[step % COUNT_OF(lengths)];
        train(&m, step % 2 ? 30 : 0);
    }
    builder_end(m.b);
    assert_string_equal(kinds("steady_steps, micro_steps, varies_in_size"), "train|16|2|1");
}

TEST_CASE(steps_of_varying_size_are_found_without_marks_or_modules)
{
    for (int trains = 0; trains <= 1; trains++) {
        struct builder *b = builder_begin("bare");
        for (size_t step = 0; step < COUNT_OF(lengths); step++) {
            b->config.grid[0] = lengths[step];
            b->task.duration_ns = 100L * lengths[step];
            b->task.phase = PHASE_NONE;
            builder_kernels(b, format("gather gemm_%d gelu norm", lengths[step]));
            b->task.phase = PHASE_BACKWARD;
            if (trains)
                builder_kernels(b, "norm_backward gelu_backward scatter");
        }
        builder_end(b);
        assert_kinds(trains ? "train:10x7" : "forward:10x4");
    }
}

TEST_CASE(training_and_evaluation_stay_apart_when_both_vary)
{
    for (int has_ops = 0; has_ops <= 1; has_ops++) {
        struct model m = marked_model(8, has_ops, !has_ops);
        run_lengths(&m, 1);
        run_lengths(&m, 0);
        run_lengths(&m, 1);
        builder_end(m.b);
        assert_string_equal(kinds("steady_steps, varies_in_size"), "train|20|1\nforward|10|1");
    }
}

TEST_CASE(prompts_of_any_length_are_one_prefill_and_never_join_decode)
{
    for (int variant = 0; variant < 4; variant++) {
        int new_tokens = variant / 2 ? 2 : 6;
        struct model m = marked_model(4, variant % 2, !(variant % 2));
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            for (int token = 0; token <= new_tokens; token++, m.b->task.step_mark++) {
                m.length = token ? 1 : lengths[i];
                forward(&m);
            }
        }
        builder_end(m.b);
        assert_string_equal(sql_text("SELECT steady_steps, varies_in_size FROM step_kinds"
                                     " WHERE session_id = %d",
                                     variant + 1),
                            format("10|1\n%d|0", 10 * new_tokens));
    }
    assert_string_equal(kinds("tokens"), "prefill|2000.0\ndecode|4.0");
}

TEST_CASE(a_loop_over_sizes_keeps_a_kind_for_each)
{
    struct model m = marked_model(8, true, false);
    for (m.length = 64; m.length <= 1024; m.length *= 2)
        for (int step = 0; step < 4; step++, m.b->task.step_mark++)
            train(&m, 1);
    builder_end(m.b);
    assert_string_equal(sql_text("SELECT count(*), max(varies_in_size) FROM step_kinds"), "5|0");
}

TEST_CASE(graphs_of_different_sizes_stay_apart)
{
    struct model m = marked_model(1, false, true);
    m.length = 1;
    for (int step = 0; step < 20; step++, m.b->task.step_mark++) {
        m.b->task.graph = 1 + step % 5;
        m.batch = 1 << step % 5;
        forward(&m);
    }
    builder_end(m.b);
    assert_string_equal(sql_text("SELECT count(*), max(varies_in_size) FROM step_kinds"), "5|0");
}

TEST_CASE(micro_steps_that_replay_one_graph_share_the_optimizer_too)
{
    struct model m = marked_model(8, false, true);
    m.length = 100;
    for (int step = 1; step <= 16; step++, m.b->task.step_mark++) {
        m.b->task.graph = 1;
        train(&m, step % 2 ? 0 : 60);
    }
    builder_end(m.b);
    assert_string_equal(sql_text("SELECT is_graph, micro_steps FROM step_kinds"), "1|2");
}

TEST_CASE(an_optimizer_of_many_kernels_is_shared_among_its_micro_steps)
{
    struct model m = marked_model(8, false, true);
    m.length = 100;
    writer_untraced_period(m.b->writer, 0, builder_layer(m.b, "net"), 50, 1500000);
    for (int step = 2; step <= 16; step++, m.b->task.step_mark++)
        train(&m, step % 4 ? 0 : 60);
    builder_end(m.b);
    /* 17 kernels of 82 us, and a quarter of the optimizer's 600 us. */
    assert_string_equal(kinds("micro_steps, varies_in_size, traced_time_ns, untraced_time_ns"),
                        "train|4|0|1544000|1650000");
    assert_string_equal(
        sql_text("SELECT calls, read_bytes FROM layers WHERE layer = '(optimizer)'"),
        "15|15000000");
}

static void run_stage(struct builder *b, int rank, int first_block, int blocks)
{
    b->task.rank = rank;
    for (b->task.step_mark = 1; b->task.step_mark <= 3; b->task.step_mark++)
        for (int block = first_block; block < first_block + blocks; block++)
            builder_task(b, "gemm", format("net.%d", block), 1e6 * (rank + 1), 0);
}

TEST_CASE(replicas_of_the_busiest_stage_are_averaged_and_other_stages_are_not)
{
    struct builder *b = builder_begin("pipeline");
    run_stage(b, 0, 0, 4);
    run_stage(b, 1, 0, 4);
    run_stage(b, 2, 4, 5);
    run_stage(b, 3, 4, 5);
    builder_end(b);
    assert_string_equal(kinds("ranks, mean_ranks, total_bytes, step_time_ns"),
                        "forward|4|2|17500000|50000");
    assert_string_equal(sql_text("SELECT group_concat(in_mean, '') FROM ranks"), "0011");
    assert_string_equal(sql_text("SELECT count(*), min(read_bytes) FROM layers WHERE calls"),
                        "5|3500000");
    assert_int_equal(sql_number("SELECT count(DISTINCT rank) FROM layer_details"), 4);
    assert_int_equal(sql_number("SELECT count(*) FROM notes WHERE text LIKE '%%ranks 2, 3.%%'"), 1);
}

TEST_CASE(a_wider_stage_is_not_averaged_and_a_slow_replica_is)
{
    for (int widening = 1; widening <= 2; widening++) {
        struct builder *b = builder_begin("widths");
        for (b->task.rank = 0; b->task.rank < 2; b->task.rank++) {
            b->task.duration_ns = b->task.rank ? 20000 : 10000;
            for (b->task.step_mark = 1; b->task.step_mark <= 3; b->task.step_mark++) {
                builder_op(b, "aten::gelu",
                           format("float16[64,%d]", b->task.rank ? widening * FEATURES : FEATURES));
                builder_task(b, "gelu", "net.0", NAN, NAN);
            }
        }
        builder_end(b);
        assert_string_equal(kinds("mean_ranks"), widening > 1 ? "forward|1" : "forward|2");
    }
}

TEST_CASE(rows_that_change_from_step_to_step_are_no_batch)
{
    for (int changes = 0; changes <= 1; changes++) {
        struct builder *b = marked_model(1, true, false).b;
        b->task.duration_ns = 100000;
        for (size_t i = 0; i < COUNT_OF(lengths); i++, b->task.step_mark++) {
            int rows = changes ? lengths[i] : 64;
            builder_op(b, "aten::linear", format("float16[%d,512] float16[512,512]", rows));
            builder_task(b, "gemm", "net.fc", NAN, NAN);
            builder_op(b, "aten::gelu", format("float16[%d,512]", rows));
            builder_task(b, "gelu", "net.act", NAN, NAN);
        }
        builder_end(b);
        assert_string_equal(kinds("ifnull(samples, 'unknown')"),
                            changes ? "forward|unknown" : "forward|64");
    }
}

TEST_CASE(a_step_lasts_until_the_next_and_is_untraced_where_that_was_measured)
{
    static const struct {
        int64_t untraced_ns;
        const char *shown;
    } cases[] = {{0, "forward|100000|traced"},
                 {70000, "forward|70000|untraced"},
                 {5000, "forward|20000|untraced"}}; /* the host ran ahead of the kernels */
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct builder *b = builder_begin("period");
        if (cases[i].untraced_ns) {
            writer_untraced_period(b->writer, 0, builder_layer(b, "net"), 6, cases[i].untraced_ns);
            writer_untraced_period(b->writer, 0, builder_layer(b, "net.encoder"), 500, 700);
        }
        for (b->task.pass = 1; b->task.pass <= 7; b->task.pass++) {
            b->task.start_ns += b->task.pass == 4 ? 9000000 : 80000;
            builder_task(b, "gemm", "net", 1e6, 0);
            builder_task(b, "relu", "net", 1e6, 0);
        }
        builder_end(b);
        assert_string_equal(kinds("step_time_ns, time_basis"), cases[i].shown);
    }
}

TEST_CASE(the_period_of_a_part_that_is_called_directly_is_the_steps)
{
    struct builder *b = builder_begin("period");
    writer_untraced_period(b->writer, 0, builder_layer(b, "wrapper.net"), 6, 9000);
    writer_untraced_period(b->writer, 0, builder_layer(b, "other"), 9, 700);
    b->task.duration_ns = 5000;
    for (b->task.pass = 1; b->task.pass <= 7; b->task.pass++, b->task.start_ns += 20000)
        builder_task(b, "gemm", "wrapper.net.fc", 1e6, 0);
    builder_end(b);
    assert_string_equal(kinds("untraced_time_ns"), "forward|9000");
}

TEST_CASE(a_gather_beside_the_embeddings_looks_up_no_tokens)
{
    struct model m = marked_model(8, true, false);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        m.length = lengths[i];
        m.b->task.step_mark++;
        builder_op(m.b, "aten::gather", format("int64[8,1024] int64[8,%d]", m.length));
        kernel(&m, "token_types", NULL, "net.embeddings:BertEmbeddings");
        forward(&m);
        kernel(&m, "flash", "aten::_flash_attention_forward", "net.attention");
    }
    builder_end(m.b);
    assert_string_equal(kinds("tokens"), "forward|4000.0");
}

TEST_CASE(bytes_measured_only_as_a_sum_reach_every_view)
{
    struct builder *b = builder_begin("total");
    for (b->task.step_mark = 1; b->task.step_mark <= 3; b->task.step_mark++) {
        b->task.total_bytes = b->task.step_mark < 3 ? 5000 : UNKNOWN;
        builder_task(b, "gemm", "net.fc", NAN, NAN);
        b->task.total_bytes = UNKNOWN;
        builder_task(b, "relu", "net.act", 200, 100);
    }
    builder_end(b);
    assert_string_equal(kinds("read_bytes, total_bytes, basis"), "forward|NULL|5300|measured");
    assert_string_equal(sql_text("SELECT total_bytes, basis FROM steps"),
                        "5300|measured\n5300|measured\n5300|extrapolated");
    assert_string_equal(sql_text("SELECT read_bytes, total_bytes, basis FROM tasks WHERE step = 3"),
                        "NULL|5000|extrapolated\n200|300|measured");
    assert_string_equal(sql_text("SELECT total_bytes, subtree_bytes FROM layers ORDER BY layer"),
                        "0|5300\n300|300\n5000|5000");
}

TEST_CASE(signatures_beyond_those_kept_in_memory_are_costed_too)
{
    enum { STEPS = RESIDENT_SIGNATURES + 9001 };
    struct builder *b = builder_begin("endless shapes");
    for (b->task.step_mark = 1; b->task.step_mark <= STEPS; b->task.step_mark++) {
        b->task.duration_ns = 1000 + b->task.step_mark * (b->task.step_mark % 2 ? 1 : 3);
        builder_op(b, "aten::tanh", format("float16[%d]", (int)b->task.step_mark));
        builder_task(b, "tanh", "net", NAN, NAN);
    }
    builder_end(b);
    assert_int_equal(sql_number("SELECT count(*) FROM ops WHERE tensor_bytes = 4 * id"), STEPS);
    assert_string_equal(kinds("tensor_bytes"), format("forward|%d", 2 * (STEPS + 1)));
}

TEST_CASE(too_many_kernels_are_pooled_by_name_and_keep_their_sums)
{
    enum { KERNELS = 31000 };
    for (int names_differ = 0; names_differ <= 1; names_differ++) {
        struct builder *b = builder_begin("endless kernels");
        for (int i = 1; i <= KERNELS; i++) {
            b->config.grid[0] = i;
            builder_task(b, format("%s%d", i % 2 ? "odd" : "even", names_differ * i), NULL, i, 0);
        }
        b->task.step_mark = 1;
        builder_kernels(b, "step");
        int id = builder_end(b);
        assert_string_equal(
            sql_text("SELECT count(*), round(sum(read_bytes)), (SELECT count(*) FROM notes"
                     " WHERE text LIKE '%%too many%%') FROM sites"
                     " WHERE session_id = %d AND NOT is_main",
                     id),
            format("2|%d.0|%d", KERNELS / 2 * (KERNELS + 1), names_differ));
    }
}

TEST_CASE(stages_that_differ_by_one_equal_layer_are_not_averaged)
{
    for (int has_layers = 0; has_layers <= 1; has_layers++) {
        struct builder *b = builder_begin("depths");
        for (b->task.rank = 0; b->task.rank < 2; b->task.rank++)
            for (b->task.step_mark = 1; b->task.step_mark <= 3; b->task.step_mark++)
                for (int block = 0; block < 7 + b->task.rank; block++)
                    builder_task(b, "gemm", has_layers ? format("net.%d", block) : NULL, 1e6, 0);
        assert_string_equal(
            sql_text("SELECT group_concat(in_mean, '') FROM ranks WHERE session_id = %d",
                     (int)builder_end(b)),
            "01");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(padded_batches_are_one_kind_with_the_mean_of_their_estimates),
        TEST(short_steps_hit_in_the_cache_and_long_ones_miss),
        TEST(two_training_steps_of_different_lengths_are_one_kind),
        TEST(a_marked_step_has_the_tokens_of_all_its_micro_steps),
        TEST(a_few_instrumented_steps_give_layers_and_tokens_to_the_rest),
        TEST(a_recording_that_marks_backward_only_in_instrumented_steps_is_one_kind),
        TEST(steps_of_varying_size_are_found_without_marks_or_modules),
        TEST(training_and_evaluation_stay_apart_when_both_vary),
        TEST(prompts_of_any_length_are_one_prefill_and_never_join_decode),
        TEST(a_loop_over_sizes_keeps_a_kind_for_each),
        TEST(graphs_of_different_sizes_stay_apart),
        TEST(micro_steps_that_replay_one_graph_share_the_optimizer_too),
        TEST(an_optimizer_of_many_kernels_is_shared_among_its_micro_steps),
        TEST(replicas_of_the_busiest_stage_are_averaged_and_other_stages_are_not),
        TEST(a_wider_stage_is_not_averaged_and_a_slow_replica_is),
        TEST(rows_that_change_from_step_to_step_are_no_batch),
        TEST(a_step_lasts_until_the_next_and_is_untraced_where_that_was_measured),
        TEST(the_period_of_a_part_that_is_called_directly_is_the_steps),
        TEST(a_gather_beside_the_embeddings_looks_up_no_tokens),
        TEST(bytes_measured_only_as_a_sum_reach_every_view),
        TEST(signatures_beyond_those_kept_in_memory_are_costed_too),
        TEST(too_many_kernels_are_pooled_by_name_and_keep_their_sums),
        TEST(stages_that_differ_by_one_equal_layer_are_not_averaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
