/* Real captures of kernels whose faults are known; see tests/data/probes/README.md. */
#include "tests/support/support.h"

#include <string.h>

#define DATA "tests/data/probes/"

/* Imports a program's capture, and holds each of its probes against expected.csv. */
static void check_probes(const char *program, int expected_count)
{
    shell_ok("tar -C $SCRATCH -xf " DATA "%s.tar.xz && memprof import $SCRATCH/%s", program,
             program);
    const char *found = read_file(DATA "found.sql");
    const char *lines = format("\n%s\n", sql_text("%s", found));
    char *rest = (char *)read_file(DATA "expected.csv");
    int count = 0;
    for (char *row; (row = strsep(&rest, "\n"));) {
        if (strcmp(strsep(&row, ","), program) != 0)
            continue;
        const char *probe = strsep(&row, ","), *cause = strsep(&row, ","), *advice = row;
        const char *line = strstr(lines, format("\n%s|", probe));
        assert_non_null(line);
        const char *own_cause = strchr(line, '|') + 1;
        if (!*cause || strncmp(own_cause, "NULL", strlen("NULL")) == 0)
            cause = format("%.*s", (int)strcspn(own_cause, "|"), own_cause);
        assert_string_equal(format("%.*s", (int)strcspn(line + 1, "\n"), line + 1),
                            format("%s|%s|%s", probe, cause, advice));
        count++;
    }
    assert_int_equal(count, expected_count);
}

static double figure(const char *probe, const char *name)
{
    return sql_number("SELECT value FROM advice_figures JOIN advice USING (id)"
                      " WHERE layer = '%s' AND name = '%s'",
                      probe, name);
}

static double kernel_ns(const char *probe)
{
    return sql_number("SELECT max(duration_ns) FROM sites WHERE layer = '%s'", probe);
}

/* The sound probe does the same work as the faulty one. */
static void assert_gain(const char *faulty, const char *sound)
{
    assert_near(sql_number("SELECT saved_ns FROM advice WHERE layer = '%s'", faulty),
                kernel_ns(faulty) - kernel_ns(sound), 15);
}

TEST_CASE(bare_cuda_kernels)
{
    check_probes("cuda", 27);
    assert_near(figure("strided_sum", "used_percent"), 50, 3);
    assert_near(figure("few_blocks", "blocks"), 8, 0);
    assert_gain("few_blocks", "copy");
}

/* The H100's L2 is the H200's, but its DRAM is slower. */
TEST_CASE(scattered_accesses_load_l2_whatever_the_speed_of_dram)
{
    shell_ok("tar -C $SCRATCH -xf " DATA
             "cuda.tar.xz && memprof import --device H100 $SCRATCH/cuda");
    assert_string_equal(
        sql_text("SELECT DISTINCT cause FROM layer_bounds WHERE step_kind LIKE 'forward%%'"
                 " AND layer IN ('transpose_writes', 'row_sums', 'histogram')"),
        "l2");
}

TEST_CASE(pytorch_ops_and_triton_kernels)
{
    check_probes("torch", 41);
    assert_string_equal(sql_text("SELECT count(*) FROM advice JOIN layer_bounds b USING (step_kind)"
                                 " WHERE b.layer IN ('matmul', 'copy', 'triton_matmul',"
                                 " 'triton_copy') AND kind != 'launch'"),
                        "0");
    assert_near(figure("small_tiles", "tile"), 16, 10);
    assert_near(figure("small_tiles", "left_fetches"), 4096 / 16.0, 10);
    assert_near(figure("strided_sum", "used_percent"), 100 / 16.0, 3);
    assert_near(figure("transpose", "l2_fetch_ratio"), 16, 15);
    assert_near(figure("transpose", "dram_fetch_ratio"), 1, 3);
    assert_gain("small_tiles", "triton_matmul");
    assert_gain("triton_small_tiles", "triton_matmul");

    const char *kind = sql_text("SELECT step_kind FROM layer_bounds WHERE layer = 'transpose'");
    const char *report = shell_ok("memprof report --kind '%s'", kind);
    assert_contains(report, "% of peak bandwidth; estimated floor 55.8 us");
    assert_contains(report, "(limited by L2 bandwidth)");
    assert_contains(shell_ok("memprof report --kind '%s' --format json", kind),
                    "\"cause\": \"l2\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(bare_cuda_kernels),
                                       TEST(scattered_accesses_load_l2_whatever_the_speed_of_dram),
                                       TEST(pytorch_ops_and_triton_kernels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
