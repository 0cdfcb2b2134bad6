#include "collectors/ascend/counters.h"

#include "schema/util/memory.h"

#include <assert.h>
#include <string.h>

enum { L2_READ_BYTES = 128 }; /* what one read request of the L2Cache group carries */

/* A database spells a counter as its CSV column does, with or without the unit, and has times
 * in ns. */
struct spelling {
    int metric;
    enum metric_group group;
    const char *stem;
    const char *columns[SIDE_COUNT][2];
    double csv_scale, database_scale;
};

#define SPELL(stem, unit)                                                                          \
    stem,                                                                                          \
    {                                                                                              \
        {"aic_" stem unit, stem unit},                                                             \
        {                                                                                          \
            "aiv_" stem unit                                                                       \
        }                                                                                          \
    }
#define KIB(metric, stem)                                                                          \
    {                                                                                              \
        metric, GROUP_MEMORY_ACCESS, SPELL(stem "_datas", "(KB)"), 1024, 1024                      \
    }
#define TIME(metric, group, stem)                                                                  \
    {                                                                                              \
        metric, group, SPELL(stem, "(us)"), 1000, 1                                                \
    }
#define EVENTS(metric, group, stem)                                                                \
    {                                                                                              \
        metric, group, SPELL(stem, ""), 1, 1                                                       \
    }

static const struct spelling spellings[] = {
    KIB(METRIC_READ_BYTES, "read_main_memory"),
    KIB(METRIC_WRITE_BYTES, "write_main_memory"),
    KIB(UNIT_GM_TO_L1_BYTES, "GM_to_L1"),
    KIB(UNIT_GM_TO_UB_BYTES, "GM_to_UB"),
    KIB(UNIT_L0C_TO_GM_BYTES, "L0C_to_GM"),
    KIB(UNIT_L0C_TO_L1_BYTES, "L0C_to_L1"),
    KIB(UNIT_UB_TO_GM_BYTES, "UB_to_GM"),
    TIME(UNIT_CUBE_NS, GROUP_PIPES, "mac_time"),
    TIME(UNIT_CUBE_NS, GROUP_PIPES, "cube_time"),
    TIME(UNIT_VECTOR_NS, GROUP_PIPES, "vec_time"),
    TIME(UNIT_SCALAR_NS, GROUP_PIPES, "scalar_time"),
    TIME(UNIT_MTE1_NS, GROUP_PIPES, "mte1_time"),
    TIME(UNIT_MTE2_NS, GROUP_PIPES, "mte2_time"),
    TIME(UNIT_MTE3_NS, GROUP_PIPES, "mte3_time"),
    TIME(UNIT_FIXPIPE_NS, GROUP_PIPES, "fixpipe_time"),
    EVENTS(METRIC_R0_HITS, GROUP_L2_CACHE, "r0_read_cache_hit"),
    EVENTS(METRIC_R0_MISSES, GROUP_L2_CACHE, "r0_read_cache_miss_allocate"),
    EVENTS(METRIC_R1_HITS, GROUP_L2_CACHE, "r1_read_cache_hit"),
    EVENTS(METRIC_R1_MISSES, GROUP_L2_CACHE, "r1_read_cache_miss_allocate"),
    EVENTS(METRIC_WRITE_HITS, GROUP_L2_CACHE, "write_cache_hit"),
    EVENTS(METRIC_WRITE_MISSES, GROUP_L2_CACHE, "write_cache_miss_allocate"),
    EVENTS(METRIC_CYCLES, GROUP_OTHER, "total_cycles"),
    {METRIC_CORE_NS, GROUP_OTHER, "total_time", {{"aicore_time(us)"}, {"aiv_time(us)"}}, 1000, 1},
    {METRIC_MAIN_BANDWIDTH, GROUP_MEMORY, SPELL("main_mem_read_bw", "(GB/s)"), 1, 1},
};

void counters_clear(struct counters *counters)
{
    memset(counters->is_collected, 0, sizeof counters->is_collected);
    for (enum core_side side = 0; side < SIDE_COUNT; side++)
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            counters->values[side][metric] = NAN;
}

void counters_set(struct counters *counters, const struct counter_name *name, double value)
{
    counters->values[name->side][name->metric] = value >= 0 ? value * name->scale : NAN;
    counters->is_collected[name->metric] = true;
}

/* Cores work side by side, so their times do not add up. */
static double combine(int metric, double a, double b)
{
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    bool is_time =
        (metric >= UNIT_CUBE_NS && metric <= UNIT_FIXPIPE_NS) || metric == METRIC_CORE_NS;
    return is_time ? fmax(a, b) : a + b;
}

static bool has_part_in(enum core_side side, int metric)
{
    switch (metric) {
    case UNIT_GM_TO_L1_BYTES:
    case UNIT_L0C_TO_GM_BYTES:
    case UNIT_L0C_TO_L1_BYTES:
    case UNIT_CUBE_NS:
    case UNIT_MTE1_NS:
    case UNIT_FIXPIPE_NS:
        return side == SIDE_CUBE;
    case UNIT_GM_TO_UB_BYTES:
    case UNIT_UB_TO_GM_BYTES:
    case UNIT_VECTOR_NS:
    case UNIT_MTE3_NS:
        return side == SIDE_VECTOR;
    default:
        return metric < METRIC_CORE_NS;
    }
}

static bool shows_work(const struct counters *counters, enum core_side side)
{
    return counters->values[side][METRIC_CYCLES] > 0 || counters->values[side][METRIC_CORE_NS] > 0;
}

static double both_sides(const struct counters *counters, int metric)
{
    return combine(metric, counters->values[SIDE_CUBE][metric],
                   counters->values[SIDE_VECTOR][metric]);
}

void counters_add_core(struct counters *total, const struct counters *core, enum core_side side)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        /* Columns without a prefix are read as the cube's, whichever core the row is of. */
        double value = both_sides(core, metric);
        if (isnan(value) && core->is_collected[metric] && shows_work(core, side) &&
            has_part_in(side, metric))
            value = INFINITY;
        total->values[side][metric] = combine(metric, total->values[side][metric], value);
        total->is_collected[metric] |= core->is_collected[metric];
    }
}

void counters_fill(struct counters *counters, const struct counters *other)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        counters->is_collected[metric] |= other->is_collected[metric];
        for (enum core_side side = 0; side < SIDE_COUNT; side++)
            if (isnan(counters->values[side][metric]))
                counters->values[side][metric] = other->values[side][metric];
    }
}

static double total_of(const struct counters *counters, int metric, const bool ran[SIDE_COUNT])
{
    for (enum core_side side = 0; side < SIDE_COUNT; side++)
        if (ran[side] && !isfinite(counters->values[side][metric]) && has_part_in(side, metric))
            return NAN;
    return both_sides(counters, metric);
}

struct measurement counters_measurement(const struct counters *counters, const char *core_type)
{
    const bool ran[SIDE_COUNT] = {
        shows_work(counters, SIDE_CUBE) || strcasecmp(core_type, "MIX_AIC") == 0,
        shows_work(counters, SIDE_VECTOR) || strcasecmp(core_type, "MIX_AIV") == 0};
    double total[METRIC_COUNT];
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        total[metric] = total_of(counters, metric, ran);
    /* Without a cycle, the zeros beside it only say that the counters never reported. */
    if (total[METRIC_CYCLES] == 0 && !(total[METRIC_READ_BYTES] + total[METRIC_WRITE_BYTES] > 0))
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            total[metric] = NAN;

    double read_hits = total[METRIC_R0_HITS] + total[METRIC_R1_HITS];
    double reads = read_hits + total[METRIC_R0_MISSES] + total[METRIC_R1_MISSES];
    double requests = reads + total[METRIC_WRITE_HITS] + total[METRIC_WRITE_MISSES];
    double read_bytes = total[METRIC_READ_BYTES];
    struct measurement measurement = {
        .read_bytes = known_from_real(isnan(read_bytes) ? reads * L2_READ_BYTES : read_bytes),
        .write_bytes = known_from_real(total[METRIC_WRITE_BYTES]),
        .units.l2_hit_rate = requests > 0 ? (read_hits + total[METRIC_WRITE_HITS]) / requests : NAN,
    };
    for (enum unit_figure figure = 0; figure < UNIT_FIGURE_COUNT; figure++)
        measurement.units.values[figure] = known_from_real(total[figure]);
    const bool *is_collected = counters->is_collected;
    bool lacks_reads = (is_collected[METRIC_READ_BYTES] || is_collected[METRIC_R0_HITS]) &&
                       !is_known(measurement.read_bytes);
    bool lacks_writes = is_collected[METRIC_WRITE_BYTES] && !is_known(measurement.write_bytes);
    measurement.has_gap = (ran[SIDE_CUBE] || ran[SIDE_VECTOR]) && (lacks_reads || lacks_writes);
    return measurement;
}

static void fill(int64_t *value, int64_t other)
{
    if (!is_known(*value))
        *value = other;
}

void measurement_fill(struct measurement *measurement, const struct measurement *other)
{
    fill(&measurement->read_bytes, other->read_bytes);
    fill(&measurement->write_bytes, other->write_bytes);
    for (enum unit_figure figure = 0; figure < UNIT_FIGURE_COUNT; figure++)
        fill(&measurement->units.values[figure], other->units.values[figure]);
    if (isnan(measurement->units.l2_hit_rate))
        measurement->units.l2_hit_rate = other->units.l2_hit_rate;
}

bool measurement_has_units(const struct measurement *measurement)
{
    for (enum unit_figure figure = 0; figure < UNIT_FIGURE_COUNT; figure++)
        if (is_known(measurement->units.values[figure]))
            return true;
    return !isnan(measurement->units.l2_hit_rate);
}

bool counter_from_database(const char *text, struct counter_name *name)
{
    enum core_side side = strncmp(text, "aiv_", 4) == 0 ? SIDE_VECTOR : SIDE_CUBE;
    if (side == SIDE_VECTOR || strncmp(text, "aic_", 4) == 0)
        text += 4;
    size_t length = strcspn(text, "(");
    for (const struct spelling *known = spellings; known < spellings + COUNT_OF(spellings);
         known++) {
        if (strlen(known->stem) == length && strncasecmp(text, known->stem, length) == 0) {
            *name = (struct counter_name){known->metric, side, known->group, known->database_scale};
            return true;
        }
    }
    return false;
}

void counter_csv_open(struct counter_csv *file, const char *path, const struct csv_layout *own,
                      stream_progress *progress)
{
    size_t first = own->column_count, count = SIDE_COUNT * COUNT_OF(spellings);
    assert(first + count <= COUNTER_CSV_MAX_COLUMNS);
    *file = (struct counter_csv){.layout = {file->columns, first + count}};
    memcpy(file->columns, own->columns, first * sizeof *own->columns);
    for (size_t i = 0; i < count; i++) {
        const char *const *names = spellings[i / SIDE_COUNT].columns[i % SIDE_COUNT];
        file->columns[first + i] = (struct csv_column){{names[0], names[1]}, .shows_locale = true};
    }
    file->csv = csv_open(path, &file->layout, progress);

    for (size_t i = 0; i < count; i++) {
        const struct spelling *known = &spellings[i / SIDE_COUNT];
        if (!csv_has_column(file->csv, first + i))
            continue;
        file->present[file->present_count++] = (struct counter_column){
            first + i, {known->metric, i % SIDE_COUNT, known->group, known->csv_scale}};
        if (known->group > file->group)
            file->group = known->group;
    }
}

void counter_csv_read(const struct counter_csv *file, struct counters *counters)
{
    counters_clear(counters);
    for (size_t i = 0; i < file->present_count; i++) {
        const struct counter_column *present = &file->present[i];
        counters_set(counters, &present->name, number_real(csv_number(file->csv, present->column)));
    }
}
