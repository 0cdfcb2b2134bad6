/* Collects CUPTI's records of kernels, copies and fills, and logs them. */
#include "collectors/cupti/tracer/tracer.h"

#include "collectors/cupti/tracer/records.h"
#include "schema/facts.h"

#include <inttypes.h>
#include <sys/mman.h>

/* Small, so that little is lost when the program is killed. */
enum { BUFFER_BYTES = 512 * 1024, MOST_BUFFERS = 256 };

/* CUPTI's defaults are kept. Zeroed, pinned or shared buffers, a timestamp callback, and API
 * records in place of callbacks each made no measurable difference to a launch on an H100 with
 * CUPTI 13.0. CUPTI_ACTIVITY_KIND_KERNEL costs the host as much, and runs kernels one at a time. */
static const CUpti_ActivityKind traced_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

/* Kept off the program's heap and lent in rotation, so that a late write by CUPTI harms nothing. */
static uint8_t (*buffers)[BUFFER_BYTES];
static atomic_bool is_lent[MOST_BUFFERS];
static atomic_uint next_buffer;
static atomic_int buffers_out;
static atomic_bool is_enabled;
static atomic_ullong task_count;

/* Every kind of record spells these alike. */
#define TASK_FORMAT "%" PRIu64 "\t%" PRIu64 "\t%u\t%u\t%u\t%u\t%" PRIu64
#define TASK_FIELDS(record)                                                                        \
    (record)->start, (record)->end, (record)->deviceId, (record)->streamId,                        \
        callbacks_correlation((record)->correlationId), (record)->graphId, (record)->graphNodeId

/* What one buffer adds to the recorder's sums. They share a cache line with the flag that every
 * launch reads, so they are written once for each buffer. */
struct tally {
    uint64_t tasks, kernels, new_names;
};

static void log_kernel(const kernel_record *kernel, struct tally *tally)
{
    bool is_new = false;
    uint32_t name = log_name(kernel->name ? kernel->name : "(unnamed)", &is_new);
    tally->new_names += is_new;
    tally->kernels++;
    log_line("kernel\t" TASK_FORMAT "\t%u\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d", TASK_FIELDS(kernel),
             name, kernel->gridX, kernel->gridY, kernel->gridZ, kernel->blockX, kernel->blockY,
             kernel->blockZ, kernel->registersPerThread,
             kernel->staticSharedMemory + kernel->dynamicSharedMemory);
}

static const char *copy_name(const copy_record *copy)
{
    switch (copy->copyKind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ? COPY_FROM_PAGEABLE
               : copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ? COPY_FROM_PINNED
                                                                    : COPY_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return COPY_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return COPY_TO_PEER;
    default:
        return COPY_ON_DEVICE;
    }
}

#define LOG_TRANSFER(keyword, record, name)                                                        \
    log_line(keyword "\t" TASK_FORMAT "\t%u\t%" PRIu64, TASK_FIELDS(record), log_name(name, NULL), \
             (record)->bytes)

static void log_record(const CUpti_Activity *record, struct tally *tally)
{
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        log_kernel((const kernel_record *)record, tally);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const copy_record *copy = (const copy_record *)record;
        if (copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOH)
            return;
        LOG_TRANSFER("memcpy", copy, copy_name(copy));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        LOG_TRANSFER("memcpy", (const peer_copy_record *)record, COPY_TO_PEER);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        LOG_TRANSFER("memset", (const fill_record *)record, FILL_ON_DEVICE);
    } else {
        return;
    }
    tally->tasks++;
}

/* Past MOST_BUFFERS, CUPTI gets none, and drops records and counts them. */
static void lend_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records)
{
    *buffer = NULL;
    for (int tries = 0; !*buffer && tries < MOST_BUFFERS; tries++) {
        unsigned index = next_buffer++ % MOST_BUFFERS;
        if (!atomic_exchange(&is_lent[index], true))
            *buffer = buffers[index];
    }
    *size_bytes = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
    buffers_out += *buffer != NULL;
}

/* Launches are written first, so that the log of a killed program has no task without one. */
static void log_records(uint8_t *buffer, size_t valid_bytes)
{
    log_flush_launches();
    struct tally tally = {0};
    CUpti_Activity *record = NULL;
    while (nvidia.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS)
        log_record(record, &tally);
    control->novelties += tally.new_names;
    control->kernels += tally.kernels;
    control->tasks += tally.tasks;
    task_count += tally.tasks;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t valid_bytes)
{
    (void)size_bytes;
    if (state_now() == STATE_ENDED)
        return;
    if (valid_bytes)
        log_records(buffer, valid_bytes);

    size_t dropped = 0;
    nvidia.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    if (dropped)
        log_line("dropped\t%zu", dropped);

    if (buffer) {
        madvise(buffer, BUFFER_BYTES, MADV_DONTNEED);
        is_lent[(buffer - buffers[0]) / BUFFER_BYTES] = false;
        buffers_out--;
    }
}

bool activity_register(void)
{
    if (!buffers)
        buffers = mmap(NULL, MOST_BUFFERS * sizeof *buffers, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return cupti_check(buffers == MAP_FAILED
                           ? CUPTI_ERROR_OUT_OF_MEMORY
                           : nvidia.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer),
                       "set up tracing");
}

bool activity_is_enabled(void)
{
    return is_enabled;
}

uint64_t activity_task_count(void)
{
    return task_count;
}

bool activity_enable(bool on)
{
    if (on == is_enabled)
        return true;
    is_enabled = on;
    for (size_t i = 0; i < sizeof traced_kinds / sizeof traced_kinds[0]; i++) {
        if (!on)
            nvidia.cuptiActivityDisable(traced_kinds[i]);
        else if (!cupti_check(nvidia.cuptiActivityEnable(traced_kinds[i]), "trace the GPU"))
            return false;
    }
    return true;
}

void activity_flush(bool even_unfinished)
{
    if (buffers_out || (even_unfinished && is_enabled))
        nvidia.cuptiActivityFlushAll(even_unfinished ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}

void activity_forget(void)
{
    for (int i = 0; i < MOST_BUFFERS; i++)
        is_lent[i] = false;
    buffers_out = 0;
    is_enabled = false;
}
