/* Sizes, bandwidths, exposed time and the late rank, from traces of several ranks. */
#include "tests/support/builder.h"
#include "tests/support/trace_text.h"

enum { RANKS = 4, STEPS = 8, TRANSFER_US = 1000, DELAY_US = 3000 };

#define MESSAGE(name, in, out, size, ranks)                                                        \
    "\"Collective name\":\"" name "\",\"In msg nelems\":" #in ",\"Out msg nelems\":" #out          \
    ",\"dtype\":\"Float\",\"Group size\":" #size ",\"Process Group Ranks\":\"" ranks "\""

static const char *task(const char *name, int stream, int start_us, int duration_us,
                        const char *args)
{
    int launch_us = start_us - 10 - stream;
    return format("%s%s", launch("cudaLaunchKernel", launch_us),
                  span("kernel", name, start_us, duration_us,
                       format("\"correlation\":%d,\"stream\":%d%s%s", launch_us, stream,
                              *args ? "," : "", args)));
}

/* Every rank computes, and reduces 10 MB with all the others. Then each pair gathers 4 MB, the
 * first 100 us of that beside a kernel. The ranks' clocks are seconds apart. */
static const char *one_step(int rank, int step, bool is_late)
{
    int start_us = 1000 + rank * 7000000 + step * 10000, delay_us = is_late ? DELAY_US : 0;
    int pair_us = 500 * (1 + rank / 2);
    return format("%s%s%s%s%s",
                  span("user_annotation", format("ProfilerStep#%d", step), start_us, 10000, ""),
                  task("gemm", 1, start_us + 100, 900, ""),
                  task("ncclDevKernel_AllReduce_Sum_f32_TREE_LL", 2, start_us + 1000 + delay_us,
                       TRANSFER_US + DELAY_US - delay_us,
                       MESSAGE("allreduce", 2500000, 2500000, 4, "[0, 1, 2, 3]")),
                  task("norm", 1, start_us + 5000, 200, ""),
                  task("ncclDevKernel_AllGather_RING_LL", 3, start_us + 5100, pair_us,
                       rank < 2 ? MESSAGE("_allgather_base", 500000, 1000000, 2, "[0, 1]")
                                : MESSAGE("_allgather_base", 500000, 1000000, 2, "[2, 3]")));
}

/* With a `late_rank` of -1 the ranks take turns. */
static void import_job(int late_rank)
{
    for (int rank = 0; rank < RANKS; rank++) {
        const char *events = "";
        for (int step = 0; step < STEPS; step++)
            events =
                format("%s%s", events,
                       one_step(rank, step, rank == (late_rank < 0 ? step % RANKS : late_rank)));
        scratch_file(
            format("job/rank%d.json", rank),
            format("{\"distributedInfo\":{\"rank\":%d},\"traceEvents\":[%s{}]}", rank, events));
    }
    shell_ok("memprof import \"$SCRATCH/job\"");
}

static const char *rows_of(const char *operation, const char *columns)
{
    return sql_text("SELECT %s FROM collectives WHERE is_main AND operation = '%s'"
                    " AND session_id = (SELECT max(id) FROM sessions) ORDER BY rank",
                    columns, operation);
}

#define FIGURES "size_bytes, round(algorithm_bytes_per_s / 1e9), round(bus_bytes_per_s / 1e9)"

TEST_CASE(the_rank_with_the_shortest_call_is_late_whatever_the_clocks_say)
{
    import_job(2);
    assert_string_equal(
        rows_of("all_reduce", "DISTINCT " FIGURES ", late_rank, algorithm, protocol"),
        "10000000|10.0|15.0|2|TREE|NULL");
    assert_string_equal(rows_of("all_reduce", "round(wait_ns / 1e6)"), "3.0\n3.0\n0.0\n3.0");
    const char *report = shell_ok("memprof report | tr -s ' \\n' ' '");
    assert_contains(report, "2.25 ms is a wait for other ranks, mostly for rank 2.");
    assert_contains(report, "all_reduce 10.0 MB 4 1 3.25 ms 3.25 ms 10 15 2.25 ms 2 ");
    assert_contains(shell_ok("memprof export --to html"), "all_reduce</td><td>10.0 MB");
    assert_contains(shell_ok("memprof report --format json"), "\"late_rank\": 2");
    assert_contains(sql_text("SELECT evidence FROM advice WHERE rule = 'rank_wait'"),
                    "which is rank 2");

    /* The slower pair does not wait for the faster one, and a copy of the session knows that. */
    shell_ok("cp \"$MEMPROF_DB\" \"$SCRATCH/copy.db\" && memprof import \"$SCRATCH/copy.db\"");
    assert_string_equal(
        rows_of("all_gather", "DISTINCT " FIGURES ", round(exposed_ns / 1e3), wait_ns, late_rank"),
        "4000000|8.0|4.0|400.0|0.0|NULL\n4000000|4.0|2.0|900.0|0.0|NULL");
}

TEST_CASE(ranks_that_take_turns_to_be_late_leave_the_bandwidth_right_and_nobody_named)
{
    import_job(-1);
    assert_string_equal(rows_of("all_reduce", "DISTINCT " FIGURES ", late_rank"),
                        "10000000|10.0|15.0|NULL");
    assert_contains(shell_ok("memprof report | tr -s ' \\n' ' '"), "not always for the same one");
}

TEST_CASE(the_host_describes_a_kernel_that_says_nothing)
{
    IMPORT_EVENTS(
        span("cpu_op", "record_param_comms", 80, 15, MESSAGE("broadcast", 250, 250, 8, "[]")),
        task("ncclDevKernel_Generic", 1, 100, 10, ""),
        span("user_annotation", "nccl:all_reduce", 180, 15,
             "\"Input Dims\":[[10,50]],\"Input type\":[\"float\"]"),
        task("ncclDevKernel_Generic_2", 1, 200, 10, ""),
        task("ncclDevKernel_Generic_4", 1, 300, 10, ""));
    assert_string_equal(sql_text("SELECT operation, size_bytes, group_size, round(bus_bytes_per_s),"
                                 " wait_ns FROM collectives ORDER BY position"),
                        "broadcast|1000|8|100000000.0|NULL\nall_reduce|2000|NULL|NULL|NULL\n"
                        "NULL|NULL|NULL|NULL|NULL");
    assert_contains(shell_ok("memprof report | tr -s ' \\n' ' '"), "those of the median call");
}

TEST_CASE(the_tensors_of_an_op_give_the_size)
{
    struct builder *b = builder_begin("recording");
    b->task.kind = TASK_COLLECTIVE;
    builder_op(b, "c10d::_reduce_scatter_base_", "float16[100] float16[800] -> float16[100]");
    builder_task(b, "ncclDevKernel_ReduceScatter", NULL, NAN, NAN);
    b->task.collective_id = writer_collective(b->writer, &(struct collective){.group_size = 4});
    builder_op(b, "c10d::allgather_", "float16[100]");
    builder_task(b, "ncclDevKernel_AllGather", NULL, NAN, NAN);
    builder_op(b, "c10d::alltoall_base_", "float16[300] float16[200]");
    builder_task(b, "ncclDevKernel_SendRecv", NULL, NAN, NAN);
    builder_end(b);
    assert_string_equal(
        sql_text("SELECT operation, size_bytes, group_size FROM collectives ORDER BY position"),
        "reduce_scatter|1600|8\nall_gather|800|4\nall_to_all|600|4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_rank_with_the_shortest_call_is_late_whatever_the_clocks_say),
        TEST(ranks_that_take_turns_to_be_late_leave_the_bandwidth_right_and_nobody_named),
        TEST(the_host_describes_a_kernel_that_says_nothing),
        TEST(the_tensors_of_an_op_give_the_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
