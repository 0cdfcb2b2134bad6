#include "collectors/rocprof/counters.h"

#include "schema/util/match.h"
#include "schema/util/memory.h"

#include <string.h>

#define NAMES_ROW(counter, ...) [counter] = {__VA_ARGS__},
static const char *const names[COUNTER_COUNT][4] = {COUNTER_NAMES(NAMES_ROW)};

enum read_formula {
    UP_TO_64B = 1,
    WITH_BUBBLES = 2,
    THREE_SIZES = 4,
    WITH_96B = 8,
    WITH_256B = 16,
};

#define RDNA_READS(extra)                                                                          \
    "GL2C_EA_RDREQ_32B_sum GL2C_EA_RDREQ_64B_sum GL2C_EA_RDREQ_128B_sum GL2C_EA_RDREQ_" extra "_s" \
    "um"

/* The first row that fits is taken. */
/* clang-format off */
static const struct architecture architectures[] = {
    {"gfx906", "", {0}, 0, "FETCH_SIZE"}, /* it has a second set of raw counters */
    {"gfx908", "MI100", {"MI100"}, UP_TO_64B, "FETCH_SIZE"},
    {"gfx90a", "MI250X", {"MI2"}, UP_TO_64B, "FETCH_SIZE"},
    {"gfx94", "MI300X", {"MI30", "MI32"}, WITH_BUBBLES,
     "TCC_EA0_RDREQ_sum TCC_EA0_RDREQ_32B_sum TCC_BUBBLE_sum",
     .fetch_fault = "Up to ROCm 6.2, it counted as little as half of what an MI300 reads",
     .fetch_term = "BUBBLE", .l2_bytes = 4 << 20},
    {"gfx95", "MI355X", {"MI35"}, THREE_SIZES,
     "TCC_EA0_RDREQ_32B_sum TCC_EA0_RDREQ_64B_sum TCC_EA0_RDREQ_128B_sum",
     .fetch_fault = "Until early 2026, it counted as little as half of what an MI350 reads",
     .fetch_term = "128B", .l2_bytes = 4 << 20},
    {"gfx115", "", {0}, WITH_96B, RDNA_READS("96B"),
     .fetch_fault = "Until 2026, it counted half of what a gfx1151 reads"},
    {"gfx12", "", {0}, WITH_256B, RDNA_READS("256B"),
     .fetch_fault = "Until 2026, it left out the 256-byte requests of a gfx12",
     .fetch_term = "256B"},
    {"gfx1", "", {0}, WITH_96B, RDNA_READS("96B")},
    {"", "", {0}, UP_TO_64B | WITH_BUBBLES | THREE_SIZES | WITH_96B | WITH_256B, "FETCH_SIZE",
     .fetch_fault = "Some releases of ROCm count as little as half of the reads on MI300, MI350, "
                    "gfx1151 and gfx12"},
};
/* clang-format on */

const struct architecture *architecture_named(const char *name)
{
    const struct architecture *row = architectures;
    while (strncmp(name, row->prefix, strlen(row->prefix)) != 0)
        row++;
    return row;
}

const struct architecture *architecture_of_chip(const char *chip_name)
{
    const struct architecture *row = architectures;
    while (*row->prefix && !match_any(chip_name, text_has, row->chip_words))
        row++;
    return row;
}

struct counter_name counter_name_parse(const char *name)
{
    size_t length = strlen(name);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        for (const char *const *known = names[counter]; *known; known++)
            if (strncasecmp(*known, name, length) == 0 &&
                (!(*known)[length] || strcmp(*known + length, "_sum") == 0))
                return (struct counter_name){counter, (*known)[length] != '\0'};
    return (struct counter_name){COUNTER_COUNT};
}

struct counts counts_unknown(void)
{
    struct counts counts = {0};
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        counts.of[i] = NAN;
    return counts;
}

void counts_add(struct counts *counts, struct counter_name name, double value)
{
    if (name.counter == COUNTER_COUNT || !(value >= 0 && value <= COUNTER_MAX))
        return;
    double *count = &counts->of[name.counter];
    if (!name.is_part) {
        *count = value;
        counts->totals |= 1U << name.counter;
    } else if (!(counts->totals & 1U << name.counter)) {
        *count = fmin(fmax(*count, 0) + value, COUNTER_MAX);
    }
}

void counts_complete(struct counts *counts, const struct counts *other)
{
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        if (isnan(counts->of[i]))
            counts->of[i] = other->of[i];
}

/* The terms of a difference may come from different runs, so it can be negative. NAN stays. */
static double at_least_0(double difference)
{
    return difference < 0 ? 0 : difference;
}

static double raw_read_bytes(const struct counts *counts, const struct architecture *architecture)
{
    const double *n = counts->of;
    double by_size = 32 * n[READS_32B] + 64 * n[READS_64B] + 128 * n[READS_128B];
    const struct {
        enum read_formula formula;
        double bytes;
    } results[] = {
        {WITH_256B, by_size + 256 * n[READS_256B]},
        {WITH_96B, by_size + 96 * n[READS_96B]},
        {THREE_SIZES, by_size},
        {WITH_BUBBLES, 32 * n[READS_32B] + 128 * n[BUBBLES] +
                           64 * at_least_0(n[READS] - n[BUBBLES] - n[READS_32B])},
        {UP_TO_64B, 32 * n[READS_32B] + 64 * at_least_0(n[OLD_READS] - n[READS_32B])},
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (architecture->read_formulas & results[i].formula && !isnan(results[i].bytes))
            return results[i].bytes;
    return NAN;
}

bool counts_rely_on_fetch_size(const struct counts *counts, const struct architecture *architecture)
{
    return !isnan(counts->of[FETCH_KIB]) && isnan(raw_read_bytes(counts, architecture));
}

int64_t counts_read_bytes(const struct counts *counts, const struct architecture *architecture)
{
    double bytes = raw_read_bytes(counts, architecture);
    return known_from_real(isnan(bytes) ? counts->of[FETCH_KIB] * 1024 : bytes);
}

int64_t counts_write_bytes(const struct counts *counts)
{
    const double *n = counts->of;
    double bytes = 64 * n[WRITES_64B] + 32 * at_least_0(n[WRITES] - n[WRITES_64B]);
    return known_from_real(isnan(bytes) ? n[WRITE_KIB] * 1024 : bytes);
}
