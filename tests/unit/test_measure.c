/* Generated runs whose true bytes are known, sampled on clocks that are wrong in known ways. */
#include "tests/support/support.h"

#include "collectors/samples/measure.h"
#include "schema/util/memory.h"

#include <sys/param.h>

enum { BLOCKS = 12, KERNELS_PER_BLOCK = 9, INTERVAL_NS = 8000, US = 1000 };
static const int64_t ORIGIN_NS = 1700000000000000000;

struct program {
    int steps;
    int64_t longest_gap_ns;  /* between kernels; 0 makes a graph */
    int64_t longest_wait_ns; /* between steps */
    unsigned short seed;     /* of the gaps and waits */
};

struct run {
    ARRAY(struct task) tasks;
    ARRAY(double) true_bytes;
};

struct sampling {
    int64_t offset_ns;
    double drift;
    int64_t jump_ns; /* added to the offset from the middle of the run */
    double foreign_bytes_per_ns;
    int64_t cleared_bytes; /* written in each sample that meets no task */
};

static struct run run_program(struct program program)
{
    static const int64_t durations_us[KERNELS_PER_BLOCK] = {45, 3, 12, 70, 5, 28, 2, 9, 33};
    static const double rates[KERNELS_PER_BLOCK] = {2800, 10, 900, 400, 1500, 2500, 0, 100, 1900};
    struct run run = {0};
    unsigned short random[3] = {program.seed};
    int64_t now_ns = ORIGIN_NS;
    for (int step = 0; step < program.steps; step++) {
        now_ns += program.longest_wait_ns / 2 + nrand48(random) % (program.longest_wait_ns / 2);
        for (int i = 0; i < BLOCKS * KERNELS_PER_BLOCK; i++) {
            struct task *task = ARRAY_PUSH(&run.tasks);
            *task = task_unknown();
            task->kernel_id = 1 + i % KERNELS_PER_BLOCK;
            task->start_ns = now_ns;
            task->duration_ns = durations_us[i % KERNELS_PER_BLOCK] * US + nrand48(random) % 200;
            *ARRAY_PUSH(&run.true_bytes) = rates[i % KERNELS_PER_BLOCK] * task->duration_ns;
            now_ns += task->duration_ns + nrand48(random) % (program.longest_gap_ns + 1);
        }
    }
    return run;
}

static void run_free(struct run *run)
{
    free(run->tasks.items);
    free(run->true_bytes.items);
}

static FILE *sample_run(const struct run *run, struct sampling sampling)
{
    FILE *file = fopen(scratch_path("samples"), "w+");
    const struct task *tasks = run->tasks.items;
    size_t count = run->tasks.count, first = 0;
    int64_t last_ns = tasks[count - 1].start_ns + 1000 * US, middle_ns = tasks[count / 2].start_ns;
    for (int64_t from_ns = ORIGIN_NS; from_ns < last_ns; from_ns += INTERVAL_NS) {
        int64_t to_ns = from_ns + INTERVAL_NS;
        double bytes = sampling.foreign_bytes_per_ns * INTERVAL_NS;
        while (first < count && tasks[first].start_ns + tasks[first].duration_ns <= from_ns)
            first++;
        for (size_t i = first; i < count && tasks[i].start_ns < to_ns; i++)
            bytes += run->true_bytes.items[i] / tasks[i].duration_ns *
                     (MIN(tasks[i].start_ns + tasks[i].duration_ns, to_ns) -
                      MAX(tasks[i].start_ns, from_ns));
        int64_t offset_ns = sampling.offset_ns + (from_ns > middle_ns) * sampling.jump_ns;
        struct dram_sample sample = {
            from_ns + offset_ns + llround(sampling.drift * (from_ns - ORIGIN_NS)),
            to_ns + offset_ns + llround(sampling.drift * (to_ns - ORIGIN_NS)), llround(bytes),
            bytes ? 0 : sampling.cleared_bytes};
        fwrite(&sample, sizeof sample, 1, file);
    }
    rewind(file);
    return file;
}

struct result {
    struct measurement measurement;
    double measured_share;
    double error; /* over the measured tasks */
};

static struct result measure(struct program traced, struct program sampled, struct sampling how)
{
    struct run run = run_program(traced), sampled_run = run_program(sampled);
    FILE *samples = sample_run(&sampled_run, how);
    struct task **in_order = allocate(run.tasks.count, sizeof(struct task *));
    for (size_t i = 0; i < run.tasks.count; i++)
        in_order[i] = &run.tasks.items[i];
    int64_t last_start_ns = in_order[run.tasks.count - 1]->start_ns;
    struct result result = {measure_tasks(samples, NULL, in_order, run.tasks.count)};
    assert_int_equal(in_order[run.tasks.count - 1]->start_ns, last_start_ns);

    double wrong_bytes = 0, true_bytes = 1;
    for (size_t i = 0; i < run.tasks.count; i++) {
        if (!is_known(in_order[i]->read_bytes))
            continue;
        result.measured_share += 1.0 / run.tasks.count;
        wrong_bytes += fabs(in_order[i]->read_bytes - run.true_bytes.items[i]);
        true_bytes += run.true_bytes.items[i];
    }
    result.error = wrong_bytes / true_bytes;
    fclose(samples);
    free(in_order);
    run_free(&run);
    run_free(&sampled_run);
    return result;
}

static const struct program EAGER = {20, 60 * US, 2000 * US, 1}, GRAPH = {20, 0, 300 * US, 1};

static void assert_right(struct result result, double least_measured_share)
{
    assert_true(result.measured_share >= least_measured_share);
    assert_true(result.error < 0.03);
}

TEST_CASE(an_offset_is_found_and_undone)
{
    /* 208 us is one block of the graph. */
    static const int64_t offsets_us[] = {0, 3, -5, 13, -23, 61, -200, 208};
    for (size_t i = 0; i < 2 * COUNT_OF(offsets_us); i++) {
        struct program program = i % 2 ? GRAPH : EAGER;
        int64_t offset_ns = offsets_us[i / 2] * US;
        struct result result = measure(program, program, (struct sampling){offset_ns});
        assert_right(result, 0.999);
        assert_true(llabs(result.measurement.clock_offset_ns - offset_ns) < US);
    }
}

TEST_CASE(clocks_that_agree_are_left_alone_however_long_the_run)
{
    struct program program = GRAPH;
    program.steps = 100;
    struct result result = measure(program, program, (struct sampling){0});
    assert_int_equal(result.measurement.clock_offset_ns, 0);
    assert_true(result.error < 0.005);
}

TEST_CASE(a_drift_is_followed_beyond_the_range_of_one_search)
{
    struct program slow = {40, 60 * US, 500000 * US, 1};
    assert_right(measure(slow, slow, (struct sampling){.drift = 40e-6}), 0.999);
}

TEST_CASE(a_jump_of_the_clock_costs_only_the_tasks_near_it)
{
    assert_right(measure(EAGER, EAGER, (struct sampling){.jump_ns = 40 * US}), 0.8);
}

TEST_CASE(samples_of_another_run_measure_nothing)
{
    for (unsigned short seed = 2; seed < 6; seed++) {
        struct program other = EAGER;
        other.seed = seed;
        struct result result = measure(EAGER, other, (struct sampling){0});
        assert_int_equal(result.measurement.measured_tasks, 0);
        assert_true(result.measurement.mismatched_tasks > 2000);
        assert_false(is_known(result.measurement.clock_offset_ns));
    }
}

TEST_CASE(a_busy_neighbour_spoils_the_measurement_but_a_display_does_not)
{
    struct sampling neighbour = {.foreign_bytes_per_ns = 300},
                    display = {.foreign_bytes_per_ns = 4};
    assert_int_equal(measure(EAGER, EAGER, neighbour).measurement.measured_tasks, 0);
    assert_int_equal(measure(GRAPH, GRAPH, neighbour).measurement.measured_tasks, 0);
    assert_right(measure(EAGER, EAGER, display), 0.999);
}

TEST_CASE(the_driver_may_clear_memory_between_steps)
{
    assert_right(measure(GRAPH, GRAPH, (struct sampling){.cleared_bytes = 420 * INTERVAL_NS}),
                 0.999);
}

/* As when NCCL starts: many short fills, with the driver's own traffic between them. */
TEST_CASE(traffic_while_a_library_starts_costs_no_later_task)
{
    enum { FILLS = 300, FILL_PERIOD_NS = 100 * US, IDLE_NS = 200000 * US };
    struct run run = run_program(EAGER);
    FILE *steps = sample_run(&run, (struct sampling){0});
    FILE *file = fopen(scratch_path("all samples"), "w+");
    struct task fills[FILLS], **tasks = allocate(FILLS + run.tasks.count, sizeof(struct task *));
    int64_t first_ns = ORIGIN_NS - IDLE_NS;
    for (int64_t time_ns = first_ns; time_ns < first_ns + FILLS * FILL_PERIOD_NS;
         time_ns += INTERVAL_NS)
        fwrite(&(struct dram_sample){time_ns, time_ns + INTERVAL_NS, 400000, 800000},
               sizeof(struct dram_sample), 1, file);
    for (struct dram_sample sample; fread(&sample, sizeof sample, 1, steps) == 1;)
        fwrite(&sample, sizeof sample, 1, file);
    for (size_t i = 0; i < FILLS + run.tasks.count; i++)
        tasks[i] = i < FILLS ? &fills[i] : &run.tasks.items[i - FILLS];
    for (int64_t i = 0; i < FILLS; i++) {
        fills[i] = task_unknown();
        fills[i].start_ns = first_ns + i * FILL_PERIOD_NS;
        fills[i].duration_ns = US;
    }
    assert_int_equal(measure_tasks(file, NULL, tasks, FILLS + run.tasks.count).measured_tasks,
                     run.tasks.count);
    fclose(steps);
    fclose(file);
    free(tasks);
    free(run.tasks.items);
    free(run.true_bytes.items);
}

TEST_CASE(one_task_is_not_moved_onto_the_drivers_traffic)
{
    struct task task = task_unknown(), *tasks[] = {&task};
    task.start_ns = ORIGIN_NS + 500 * US;
    task.duration_ns = 20 * US;
    FILE *file = fopen(scratch_path("samples"), "w+");
    for (int64_t i = 0; i < 100; i++) {
        int64_t start_ns = ORIGIN_NS + i * INTERVAL_NS, bytes = i > 40 && i < 50 ? 20000000 : 0;
        fwrite(&(struct dram_sample){start_ns, start_ns + INTERVAL_NS, 0, bytes},
               sizeof(struct dram_sample), 1, file);
    }
    rewind(file);
    assert_int_equal(measure_tasks(file, NULL, tasks, 1).clock_offset_ns, 0);
    assert_int_equal(task.write_bytes, 0);
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_offset_is_found_and_undone),
        TEST(clocks_that_agree_are_left_alone_however_long_the_run),
        TEST(a_drift_is_followed_beyond_the_range_of_one_search),
        TEST(a_jump_of_the_clock_costs_only_the_tasks_near_it),
        TEST(samples_of_another_run_measure_nothing),
        TEST(a_busy_neighbour_spoils_the_measurement_but_a_display_does_not),
        TEST(the_driver_may_clear_memory_between_steps),
        TEST(traffic_while_a_library_starts_costs_no_later_task),
        TEST(one_task_is_not_moved_onto_the_drivers_traffic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
