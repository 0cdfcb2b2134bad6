#include "tests/support/support.h"

#include "collectors/samples/attribute.h"
#include "schema/util/memory.h"

#include <sys/param.h>

enum { MOST_TASKS = 4000, ORIGIN_NS = 1000000 };

/* Tasks whose true bytes are known, and the samples that a device would have given for them. */
static struct {
    struct task tasks[MOST_TASKS];
    double true_bytes[MOST_TASKS];
    size_t count;
    int64_t end_ns;
    int64_t quiet_tail_ns; /* a task moves nothing for this long before it ends */
    int64_t burst_ns;      /* this much of the start is sampled every microsecond */
    int64_t wide_burst_ns; /* and from there up to this time, every four */
} scene;

static void add_task(uint32_t kernel_id, int64_t start_ns, int64_t duration_ns, double read_bytes)
{
    struct task *task = &scene.tasks[scene.count];
    *task = task_unknown();
    task->kernel_id = kernel_id;
    task->start_ns = ORIGIN_NS + start_ns;
    task->duration_ns = duration_ns;
    scene.true_bytes[scene.count++] = read_bytes;
    scene.end_ns = MAX(scene.end_ns, task->start_ns + duration_ns);
}

static int64_t bytes_between(int64_t start_ns, int64_t end_ns)
{
    double bytes = 0;
    for (size_t i = 0; i < scene.count; i++) {
        const struct task *task = &scene.tasks[i];
        int64_t active_ns = task->duration_ns - scene.quiet_tail_ns;
        int64_t overlap_ns =
            MIN(task->start_ns + active_ns, end_ns) - MAX(task->start_ns, start_ns);
        bytes += overlap_ns > 0 ? scene.true_bytes[i] * overlap_ns / active_ns : 0;
    }
    return llround(bytes);
}

/* `foreign_bytes` is added to every sample, and the one at `lost_ns` is left out. */
static struct attribution sample_scene(int64_t interval_ns, int64_t foreign_bytes, int64_t lost_ns)
{
    FILE *file = fopen(scratch_path("samples"), "w+");
    for (int64_t time_ns = ORIGIN_NS, end_ns; time_ns < scene.end_ns; time_ns = end_ns) {
        int64_t since_ns = time_ns - ORIGIN_NS;
        end_ns = time_ns + (since_ns < scene.burst_ns        ? 1000
                            : since_ns < scene.wide_burst_ns ? 4000
                                                             : interval_ns);
        int64_t bytes = bytes_between(time_ns, end_ns) + foreign_bytes;
        if (time_ns - ORIGIN_NS != lost_ns)
            fwrite(&(struct dram_sample){time_ns, end_ns, bytes, 2 * bytes},
                   sizeof(struct dram_sample), 1, file);
    }
    rewind(file);
    static struct task *in_order[MOST_TASKS];
    for (size_t i = 0; i < scene.count; i++)
        in_order[i] = &scene.tasks[i];
    struct attribution totals = attribute_samples(file, in_order, scene.count);
    fclose(file);
    return totals;
}

static void clear_scene(void)
{
    scene.count = 0;
    scene.end_ns = scene.quiet_tail_ns = scene.burst_ns = scene.wide_burst_ns = 0;
}

TEST_CASE(rates_tell_apart_kernels_shorter_than_a_sample)
{
    clear_scene();
    for (int64_t step = 0; step < 200; step++) {
        add_task(1, step * 23003, 13000, 30e6);
        add_task(2, step * 23003 + 13000, 4000, 1e5);
        add_task(3, step * 23003 + 17000, 6000, 6e6);
    }
    sample_scene(10000, 0, -1);
    /* By overlap alone, the middle one would get several megabytes. */
    for (size_t i = 300; i < 303; i++)
        assert_true(fabs(scene.tasks[i].read_bytes - scene.true_bytes[i]) < 0.5e6);
}

static void check_uneven_traffic(int wide_steps)
{
    enum { STEPS = 200, STEP_NS = 23003 };
    clear_scene();
    scene.quiet_tail_ns = 3000;
    scene.burst_ns = 5 * STEP_NS;
    scene.wide_burst_ns = scene.burst_ns + (int64_t)wide_steps * STEP_NS;
    for (int64_t step = 0; step < STEPS; step++) {
        add_task(1, step * STEP_NS, 13000, 30e6);
        add_task(2, step * STEP_NS + 13000, 5000, 2e6);
        add_task(3, step * STEP_NS + 18000, 5000, 2e6);
    }
    sample_scene(8000, 0, -1);
    for (size_t site = 0; site < 3; site++) {
        double mean_bytes = 0;
        for (size_t step = 0; step < STEPS; step++)
            mean_bytes += (double)scene.tasks[3 * step + site].read_bytes / STEPS;
        assert_near(mean_bytes, scene.true_bytes[site], 3);
    }
}

TEST_CASE(a_burst_corrects_long_samples_for_uneven_traffic)
{
    check_uneven_traffic(0);
}

TEST_CASE(only_the_finer_of_two_bursts_corrects_the_others)
{
    check_uneven_traffic(30);
}

TEST_CASE(a_task_with_a_sample_missing_is_unknown)
{
    clear_scene();
    add_task(1, 0, 50000, 5000);
    add_task(1, 100000, 50000, 5000);
    sample_scene(10000, 0, 120000);
    assert_int_equal(scene.tasks[0].read_bytes, 5000);
    assert_int_equal(scene.tasks[0].write_bytes, 10000);
    assert_false(is_known(scene.tasks[1].read_bytes));
}

TEST_CASE(traffic_between_tasks_is_outside_unless_tracing_was_off)
{
    clear_scene();
    add_task(1, 2000, 6000, 0);
    add_task(1, 52000, 6000, 0);
    add_task(1, 102000, 6000, 0);
    scene.tasks[2].stretch = 1;
    struct attribution totals = sample_scene(10000, 100, -1);
    assert_int_equal(totals.outside_ns, 40000);
    assert_int_equal(totals.outside_bytes, 4 * 300);
}

TEST_CASE(only_tasks_side_by_side_count_as_sharing)
{
    clear_scene();
    add_task(1, 0, 100000, 1000);
    add_task(2, 50000, 50000, 1000);
    add_task(3, 100000, 5000, 1000);
    add_task(4, 105000, 5000, 1000);
    assert_int_equal(sample_scene(10000, 0, -1).shared_bytes, 3 * 1500);
}

TEST_CASE(bytes_are_conserved_whatever_the_overlaps)
{
    for (unsigned seed = 1; seed <= 40; seed++) {
        unsigned short random[3] = {seed};
        clear_scene();
        int64_t start_ns = 0;
        for (int i = 0; i < 200; i++, start_ns += nrand48(random) % 30000)
            add_task(1 + nrand48(random) % 5, start_ns, 1 + nrand48(random) % 40000,
                     nrand48(random) % 3 ? nrand48(random) % 1000000 : 0);
        struct attribution totals = sample_scene(1000 + nrand48(random) % 20000, seed % 2 * 50, -1);
        int64_t attributed = 0;
        for (size_t i = 0; i < scene.count; i++) {
            assert_true(scene.tasks[i].read_bytes >= 0 && scene.tasks[i].write_bytes >= 0);
            attributed += scene.tasks[i].read_bytes + scene.tasks[i].write_bytes;
        }
        int64_t rounding = (int64_t)scene.count;
        assert_true(llabs(attributed + totals.outside_bytes - totals.sampled_bytes) <= rounding);
        assert_true(totals.sampled_bytes >= 3 * bytes_between(0, INT64_MAX) - 10 * rounding);
    }
}

/* Two kernels take turns. The file has a metric that this build does not know, and SM activity only
 * in its first half. */
TEST_CASE(further_metrics_are_shared_by_their_names_in_the_header)
{
    enum { STEPS = 100, STEP_NS = 23000, BUSY_NS = 13000, INTERVAL_NS = 4000 };
    clear_scene();
    for (int64_t step = 0; step < STEPS; step++) {
        add_task(1, step * STEP_NS, BUSY_NS, 1000.0 * BUSY_NS);
        add_task(2, step * STEP_NS + BUSY_NS, STEP_NS - BUSY_NS, 0);
    }
    FILE *file = fopen(scratch_path("samples"), "w+");
    fputs(SAMPLES_HEADER " from_the_future sm_active l2_bytes\n", file);
    for (int64_t time_ns = ORIGIN_NS; time_ns < scene.end_ns; time_ns += INTERVAL_NS) {
        int64_t bytes = bytes_between(time_ns, time_ns + INTERVAL_NS);
        int64_t active_ps = time_ns < ORIGIN_NS + STEPS / 2 * STEP_NS ? bytes * 3 / 4 : -1;
        int64_t sample[] = {time_ns, time_ns + INTERVAL_NS, bytes, 0, 7, active_ps, 3 * bytes};
        fwrite(sample, sizeof sample, 1, file);
    }
    struct task *in_order[2 * STEPS];
    for (size_t i = 0; i < scene.count; i++)
        in_order[i] = &scene.tasks[i];
    attribute_samples(file, in_order, scene.count);
    attribute_metrics(file, in_order, scene.count);
    fclose(file);

    assert_near(scene.tasks[20].read_bytes, 13e6, 0.1);
    assert_near(scene.tasks[20].metrics->of[METRIC_L2_BYTES], 39e6, 0.1);
    assert_near(scene.tasks[20].metrics->of[METRIC_SM_ACTIVE], 0.75, 0.1);
    assert_true(scene.tasks[21].metrics->of[METRIC_SM_ACTIVE] < 0.001);
    assert_near(scene.tasks[180].metrics->of[METRIC_L2_BYTES], 39e6, 0.1);
    assert_true(isnan(scene.tasks[180].metrics->of[METRIC_SM_ACTIVE]));
    for (size_t i = 0; i < scene.count; i++)
        free(scene.tasks[i].metrics);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rates_tell_apart_kernels_shorter_than_a_sample),
        TEST(a_burst_corrects_long_samples_for_uneven_traffic),
        TEST(only_the_finer_of_two_bursts_corrects_the_others),
        TEST(a_task_with_a_sample_missing_is_unknown),
        TEST(traffic_between_tasks_is_outside_unless_tracing_was_off),
        TEST(only_tasks_side_by_side_count_as_sharing),
        TEST(bytes_are_conserved_whatever_the_overlaps),
        TEST(further_metrics_are_shared_by_their_names_in_the_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
