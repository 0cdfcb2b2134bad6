/* Writes a device's samples into the capture folder: the DRAM bytes of all into N.samples, and
 * those of the wide set, whole, into N.metrics too. */
#pragma once

#include "collectors/cupti/sampler/metrics.h"
#include "collectors/samples/sample.h"

struct sample_file {
    FILE *file;
    size_t further_count;
    struct dram_sample empty_run; /* consecutive samples of zeros, merged and not yet written */
    int64_t written_bytes;
};

struct sample_files {
    struct sample_file dram, wide;
};

bool sample_files_open(struct sample_files *files, const char *folder, int slot,
                       struct error *error);

/* Names the further metrics, before the first sample that has them. */
void sample_files_name_metrics(struct sample_files *files, const struct metrics *wide);

/* `further` is NULL for a sample of DRAM bytes alone. */
void sample_files_add(struct sample_files *files, const struct dram_sample *sample,
                      const int64_t *further);

/* Gives the bytes written since the last flush. */
bool sample_files_flush(struct sample_files *files, int64_t *written_bytes, struct error *error);
void sample_files_close(struct sample_files *files);
