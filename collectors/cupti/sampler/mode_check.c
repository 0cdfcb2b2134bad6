#include "collectors/cupti/sampler/calibration.h"
#include "collectors/cupti/sampler/known_copy.h"
#include "collectors/cupti/sampler/library.h"
#include "collectors/cupti/sampler/modes.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

enum { TRIAL_INTERVAL_NS = 100 * NS_PER_US, TRIAL_NS = 20 * NS_PER_MS };

/* Not the size that calibration copies, so that this check can contradict it. */
enum { COPY_BYTES = 1200 << 20, COPY_NS = NS_PER_S };

/* Beyond the first, ECC can still explain the difference. */
static const double usual_difference = 0.03, most_difference = 0.25;

static int failed(const char *topic, const struct error *error)
{
    printf("check\t%s\tfailed\t%s\n", topic, error->message);
    return 1;
}

/* A metric set can be accepted and still yield nothing, so only samples count as success. */
static bool try_sampling(struct counters *counters, struct error *error)
{
    if (!counters_start(counters, TRIAL_INTERVAL_NS, error))
        return false;
    sleep_ns(TRIAL_NS);
    counters_stop(counters);
    struct traffic traffic = {0};
    bool drained = counters_drain(counters, traffic_add, &traffic, error);
    counters_release(counters);
    return drained && (traffic.time_ns > 0 || FAIL(error, NO_SAMPLES));
}

/* Not a failure where there are none: a recording then has DRAM bytes alone. */
static void print_further(const char *topic, const struct metrics *wide)
{
    printf("check\t%s\tok\t%s", topic,
           wide->further_count ? "in the same pass:" : "no other metric fits in the same pass");
    for (size_t i = 0; i < wide->further_count; i++)
        printf("%s %s", i ? "," : "", metric_table[wide->further[i].metric].name);
    putchar('\n');
}

static int check_counters(const char *topic, struct counters *counters)
{
    struct error error;
    if (!try_sampling(counters, &error))
        return failed(topic, &error);
    printf("check\t%s\tok\tsampled %s and %s\n", topic, counters->metrics.names[DRAM_READ],
           counters->metrics.names[DRAM_WRITE]);
    return 0;
}

static int check_scale(const char *topic, struct counters *counters)
{
    struct error error;
    if (!counters->metrics.needs_calibration)
        return 0;
    if (calibration_run(counters, &error))
        printf("check\t%s\tok\tcalibrated: 1%% of peak for one DRAM cycle is %.5g bytes\n", topic,
               counters->metrics.bytes_per_unit);
    else if (calibration_recall(counters))
        printf("check\t%s\twarning\tan earlier calibration stands, since %s\n", topic,
               error.message);
    else
        return failed(topic, &error);
    return 0;
}

static int check_copy(const char *topic, struct counters *counters)
{
    struct error error;
    struct copy_result copy;
    if (!known_copy_measure(counters, COPY_BYTES, COPY_NS, &copy, &error) ||
        (copy.read_bytes != 0 && !known_copy_is_steady(&copy, &error))) {
        printf("check\t%s\twarning\tnot measured: %s\n", topic, error.message);
        return 0;
    }
    double read_difference = copy.read_bytes / copy.copied_bytes - 1;
    double write_difference = copy.write_bytes / copy.copied_bytes - 1;
    double difference = MAX(fabs(read_difference), fabs(write_difference));
    const char *result = "ok", *meaning = "";
    if (difference > most_difference) {
        result = "failed";
        meaning = "; these counters cannot be trusted, so try another CUPTI with MEMPROF_CUPTI";
    } else if (difference > usual_difference) {
        result = "warning";
        meaning = "; recordings will differ as much, which ECC in GDDR memory can cause";
    }
    printf(
        "check\t%s\t%s\tcopied %.1f GB in %.1f s; the counters showed %.1f GB read (%+.1f%%) and "
        "%.1f GB written (%+.1f%%)%s\n",
        topic, result, copy.copied_bytes / 1e9, copy.time_ns / NS_PER_S, copy.read_bytes / 1e9,
        100 * read_difference, copy.write_bytes / 1e9, 100 * write_difference, meaning);
    return difference > most_difference;
}

/* Says nothing unless recordings would be much coarser than usual. */
static int check_speed(const char *topic, struct counters *counters)
{
    int64_t interval_ns = counters_sustainable_interval_ns(counters, STEADY_INTERVAL_NS);
    if (interval_ns > STEADY_INTERVAL_NS)
        printf(
            "check\t%s\twarning\tCUPTI %d.%d is slow to read samples here, so recordings take one "
            "every %.0f us instead of %d, which blurs shorter kernels%s\n",
            topic, cupti_library.version.major, cupti_library.version.minor,
            (double)interval_ns / NS_PER_US, STEADY_INTERVAL_NS / NS_PER_US,
            counters->metrics.needs_calibration ? "; set MEMPROF_CUPTI to a newer libcupti" : "");
    return 0;
}

static int check_chip(const char *topic, struct counters *counters)
{
    struct error error;
    struct gpu gpu = counters->gpu;
    if (!counters_prepare(counters, &gpu, &error))
        return failed(topic, &error);
    printf("check\t%s\tok\t%s (%s)\n", topic, gpu.name, counters->chip);
    return 0;
}

/* Each check needs those before it. */
static int check_gpu(int ordinal)
{
    static const struct {
        const char *name;
        int (*run)(const char *topic, struct counters *counters);
    } checks[] = {{"chip", check_chip},
                  {"counters", check_counters},
                  {"scale", check_scale},
                  {"copy", check_copy},
                  {"speed", check_speed}};
    struct counters counters = {.gpu = gpu_describe(ordinal)};
    int status = 0;
    for (size_t i = 0; !status && i < COUNT_OF(checks); i++) {
        char topic[32];
        snprintf(topic, sizeof topic, "GPU %d %s", ordinal, checks[i].name);
        status = checks[i].run(topic, &counters);
    }
    counters_free(&counters);
    return status;
}

static int check_cupti(const char *program_file)
{
    struct error error;
    if (!cupti_load(program_file, &error))
        return failed("CUPTI", &error);
    printf("check\tCUPTI\tok\t%s\n", cupti_library.path);
    return 0;
}

int mode_check(const char *program_file)
{
    struct error error;
    int gpu_count, status = 0;
    if (driver_start(&gpu_count, &error))
        printf("check\tdriver\tok\tCUDA %d.%d, %d GPU%s\n", driver_version.major,
               driver_version.minor, gpu_count, gpu_count == 1 ? "" : "s");
    else
        status = failed("driver", &error);
    if (!status && gpu_count == 1) {
        /* On a Jetson, advice about CUPTI or permission would lead nowhere. */
        struct gpu gpu = gpu_describe(0);
        if (!counters_exist(&gpu, &error))
            return failed("GPU 0 chip", &error);
    }
    if (check_cupti(program_file) || status)
        return 1;
    if (!cupti_start(&error))
        return failed("counters", &error);
    for (int ordinal = 0; ordinal < gpu_count; ordinal++)
        status |= check_gpu(ordinal);
    return status;
}

int mode_check_chip(const char *chip, const char *program_file)
{
    if (check_cupti(program_file))
        return 1;
    struct error error;
    struct metrics metrics;
    bool ok = metrics_prepare(chip, &metrics, &error);
    if (ok) {
        printf("check\tchip\tok\t%s has %s and %s\n", chip, metrics.names[DRAM_READ],
               metrics.names[DRAM_WRITE]);
        struct metrics wide = metrics_widen(chip, &metrics, METRIC_COUNT);
        print_further("metrics", &wide);
        metrics_free(&wide);
    }
    metrics_free(&metrics);
    return ok ? 0 : failed("chip", &error);
}
