#include "collectors/cupti/sampler/energy.h"

#include <inttypes.h>

/* The counter changes about ten times a second. */
enum { POLL_NS = 20 * NS_PER_MS };

/* nvml.h is a package of its own. These take only scalars, and give 0 for success. */
int nvmlInit_v2(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetTotalEnergyConsumption(void *device, unsigned long long *millijoules);
int nvmlDeviceGetMaxPcieLinkGeneration(void *device, unsigned *generation);
int nvmlDeviceGetCurrPcieLinkWidth(void *device, unsigned *lanes);

#define NVML_FUNCTIONS(X)                                                                          \
    X(nvmlInit_v2)                                                                                 \
    X(nvmlDeviceGetHandleByUUID)                                                                   \
    X(nvmlDeviceGetTotalEnergyConsumption)                                                         \
    X(nvmlDeviceGetMaxPcieLinkGeneration) X(nvmlDeviceGetCurrPcieLinkWidth)

struct nvml_functions {
    NVML_FUNCTIONS(SYMBOL_FIELD)
};

static void *open_device(const CUuuid *uuid, struct nvml_functions *functions)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return NULL;
    const char *missing = NULL;
    NVML_FUNCTIONS(SYMBOL_LOAD)

    char text[48] = "GPU", *end = text + strlen(text);
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
    void *device;
    if (missing || functions->nvmlInit_v2() || functions->nvmlDeviceGetHandleByUUID(text, &device))
        return NULL;
    return device;
}

/* An idle link drops to a slower generation, so this is the best that the GPU and host share. */
static void log_link(const struct nvml_functions *nvml, void *device, FILE *log)
{
    unsigned generation, lanes;
    if (!nvml->nvmlDeviceGetMaxPcieLinkGeneration(device, &generation) &&
        !nvml->nvmlDeviceGetCurrPcieLinkWidth(device, &lanes))
        fprintf(log, "pcie\t%u\t%u\n", generation, lanes);
}

static void *watch_counter(void *argument)
{
    struct energy_watch *watch = argument;
    struct nvml_functions nvml;
    void *device = open_device(&watch->uuid, &nvml);
    if (device)
        log_link(&nvml, device, watch->log);
    unsigned long long previous = 0;
    for (; device && !watch->control->finished; sleep_ns(POLL_NS)) {
        unsigned long long millijoules = 0;
        if (watch->control->tracing &&
            nvml.nvmlDeviceGetTotalEnergyConsumption(device, &millijoules))
            break;
        if (previous && millijoules && millijoules != previous)
            fprintf(watch->log, "energy\t%" PRId64 "\t%llu\n", clock_ns(CLOCK_REALTIME),
                    millijoules);
        previous = millijoules;
    }
    return NULL;
}

void energy_watch_start(struct energy_watch *watch)
{
    watch->started = pthread_create(&watch->thread, NULL, watch_counter, watch) == 0;
}

void energy_watch_join(struct energy_watch *watch)
{
    if (watch->started)
        pthread_join(watch->thread, NULL);
}
