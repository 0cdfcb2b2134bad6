/* A file of samples: readings of a device's counters, back to back and in order.
 *
 * Its first line is SAMPLES_HEADER, then a space and a name for each further metric. A sample is a
 * struct dram_sample, then an int64_t for each of those metrics, negative where it is unknown.
 * A file without that line has DRAM bytes alone. */
#pragma once

#include "schema/metric.h"

#include <stdio.h>

#define SAMPLES_HEADER "#samples read_bytes write_bytes"

struct dram_sample {
    int64_t start_ns;
    int64_t end_ns;
    int64_t read_bytes;
    int64_t write_bytes;
};

/* Once aligned, the clocks of samples and tasks agree to within this. */
enum { CLOCK_SLACK_NS = 1000 };

/* What a file holds for a value of 1 over `length_ns`. A fraction is held as picoseconds, which
 * add up as bytes do. */
static inline double sample_scale(enum metric metric, int64_t length_ns)
{
    return metric_table[metric].unit == UNIT_FRACTION ? 1e3 * (double)length_ns : 1;
}

struct sample_reader {
    FILE *file;
    size_t further_count; /* of metrics in the file */
    int chosen;           /* the place among them of the one to read, or -1 for DRAM bytes */
    int64_t baseline;     /* is taken off each value of the chosen metric */
    struct dram_sample sample;
};

/* Leaves the file at its first sample. */
bool sample_file_has_header(FILE *file);

/* Starts from the beginning of the file. */
struct sample_reader sample_reader_begin(FILE *file);

/* The same, for reading a further metric in place of `read_bytes`. False if the file lacks it. */
bool sample_reader_begin_metric(struct sample_reader *reader, FILE *file, enum metric metric);

/* Moves to the next sample that is possible and in order. False at the end of the file. */
bool sample_reader_next(struct sample_reader *reader);
