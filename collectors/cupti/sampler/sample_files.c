#include "collectors/cupti/sampler/sample_files.h"

#include "schema/util/memory.h"

#include <errno.h>
#include <string.h>

static const int64_t zeros[METRIC_COUNT];

static bool open_file(struct sample_file *to, const char *folder, int slot, const char *extension,
                      struct error *error)
{
    char *path = text_format("%s/%d.%s", folder, slot, extension);
    *to = (struct sample_file){fopen(path, "we")};
    free(path);
    return to->file || FAIL(error, "cannot write samples: %s", strerror(errno));
}

bool sample_files_open(struct sample_files *files, const char *folder, int slot,
                       struct error *error)
{
    if (!open_file(&files->dram, folder, slot, "samples", error))
        return false;
    fputs(SAMPLES_HEADER "\n", files->dram.file);
    return open_file(&files->wide, folder, slot, "metrics", error);
}

void sample_files_name_metrics(struct sample_files *files, const struct metrics *wide)
{
    fputs(SAMPLES_HEADER, files->wide.file);
    for (size_t i = 0; i < wide->further_count; i++)
        fprintf(files->wide.file, " %s", metric_table[wide->further[i].metric].name);
    fputc('\n', files->wide.file);
    files->wide.further_count = wide->further_count;
}

static void write_sample(struct sample_file *to, const struct dram_sample *sample,
                         const int64_t *further)
{
    if (sample->end_ns <= sample->start_ns)
        return;
    to->written_bytes += (int64_t)fwrite(sample, 1, sizeof *sample, to->file);
    to->written_bytes += (int64_t)fwrite(further, 1, to->further_count * sizeof *further, to->file);
}

static void end_empty_run(struct sample_file *to)
{
    write_sample(to, &to->empty_run, zeros);
    to->empty_run = (struct dram_sample){0};
}

static void add_sample(struct sample_file *to, const struct dram_sample *sample,
                       const int64_t *further)
{
    bool is_empty = !sample->read_bytes && !sample->write_bytes &&
                    memcmp(further, zeros, to->further_count * sizeof *further) == 0;
    if (is_empty && sample->start_ns == to->empty_run.end_ns) {
        to->empty_run.end_ns = sample->end_ns;
        return;
    }
    end_empty_run(to);
    if (is_empty)
        to->empty_run = *sample;
    else
        write_sample(to, sample, further);
}

void sample_files_add(struct sample_files *files, const struct dram_sample *sample,
                      const int64_t *further)
{
    add_sample(&files->dram, sample, zeros);
    if (further && files->wide.further_count)
        add_sample(&files->wide, sample, further);
}

static bool flush(struct sample_file *to, int64_t *written_bytes)
{
    end_empty_run(to);
    *written_bytes += to->written_bytes;
    to->written_bytes = 0;
    return fflush(to->file) == 0;
}

bool sample_files_flush(struct sample_files *files, int64_t *written_bytes, struct error *error)
{
    *written_bytes = 0;
    return (flush(&files->dram, written_bytes) && flush(&files->wide, written_bytes)) ||
           FAIL(error, "cannot write samples: %s; point TMPDIR at a folder with more room",
                strerror(errno));
}

void sample_files_close(struct sample_files *files)
{
    if (files->dram.file)
        fclose(files->dram.file);
    if (files->wide.file)
        fclose(files->wide.file);
}
