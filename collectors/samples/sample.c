#include "collectors/samples/sample.h"

#include <string.h>

enum { LONGEST_HEADER = 4096 };

/* The header cannot be taken for a sample: read as a time, its first bytes are impossible. */
static struct sample_reader read_header(FILE *file, const char *wanted)
{
    struct sample_reader reader = {file, .chosen = -1};
    char line[LONGEST_HEADER], *unread;
    rewind(file);
    if (!fgets(line, sizeof line, file) ||
        strncmp(line, SAMPLES_HEADER, strlen(SAMPLES_HEADER)) != 0) {
        rewind(file);
        return reader;
    }
    for (const char *name = strtok_r(line + strlen(SAMPLES_HEADER), " \n", &unread); name;
         name = strtok_r(NULL, " \n", &unread), reader.further_count++)
        if (strcmp(name, wanted) == 0)
            reader.chosen = (int)reader.further_count;
    return reader;
}

bool sample_file_has_header(FILE *file)
{
    read_header(file, "");
    return ftell(file) > 0;
}

struct sample_reader sample_reader_begin(FILE *file)
{
    return read_header(file, "");
}

bool sample_reader_begin_metric(struct sample_reader *reader, FILE *file, enum metric metric)
{
    *reader = read_header(file, metric_table[metric].name);
    return reader->chosen >= 0;
}

static bool is_possible(const struct dram_sample *sample, int64_t previous_end_ns)
{
    const int64_t most_bytes = 1LL << 40, latest_ns = 1LL << 62;
    return sample->start_ns >= previous_end_ns - CLOCK_SLACK_NS && sample->start_ns > 0 &&
           sample->end_ns > sample->start_ns && sample->end_ns > previous_end_ns &&
           sample->end_ns < latest_ns && sample->read_bytes >= 0 && sample->write_bytes >= 0 &&
           sample->read_bytes < most_bytes && sample->write_bytes < most_bytes;
}

bool sample_reader_next(struct sample_reader *reader)
{
    struct {
        struct dram_sample dram;
        int64_t further[LONGEST_HEADER / 2];
    } next;
    size_t size_bytes = sizeof next.dram + reader->further_count * sizeof *next.further;
    while (fread(&next, size_bytes, 1, reader->file) == 1) {
        if (reader->chosen >= 0) {
            int64_t value = next.further[reader->chosen];
            next.dram = (struct dram_sample){next.dram.start_ns, next.dram.end_ns,
                                             value < 0 ? value : value - reader->baseline};
        }
        if (is_possible(&next.dram, reader->sample.end_ns)) {
            reader->sample = next.dram;
            return true;
        }
    }
    return false;
}
