#include "collectors/ascend/record/capture.h"

#include "collectors/importer.h"
#include "collectors/input/files.h"
#include "collectors/input/stream.h"
#include "collectors/record/lines.h"
#include "schema/util/format.h"
#include "schema/util/match.h"

#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define RUN_FILE "ascend-run"

static bool append(const char *folder, const char *text)
{
    char *path = text_format("%s/" RUN_FILE, folder);
    FILE *file = fopen(path, "ae");
    free(path);
    bool written = file && fputs(text, file) >= 0;
    return file && fclose(file) == 0 && written;
}

bool npu_log_begin(const char *folder, struct error *error)
{
    return append(folder, "version\t1\n") || FAIL(error, "cannot write in %s: %m", folder);
}

void npu_log_add(const char *folder, const char *keyword, const char *format, ...)
{
    char text[2 * sizeof(struct error)];
    FORMAT_INTO(text, format);
    for (char *separator = text; (separator = strpbrk(separator, "\t\n"));)
        *separator = ' ';
    char *line = text_format("%s\t%s\n", keyword, text);
    append(folder, line);
    free(line);
}

static void replace(char **text, struct fields *fields)
{
    free(*text);
    *text = text_copy(field_text(fields));
}

static void take_log_line(void *context, struct fields *fields)
{
    struct npu_log *log = context;
    log->has_loss |= line_is(fields, "lost");
    if (line_is(fields, "chip")) {
        replace(&log->chip, fields);
    } else if (line_is(fields, "python")) {
        replace(&log->python, fields);
        text_list_free(&log->settings); /* those that follow belong to this Python */
    } else if (line_is(fields, "setting")) {
        *ARRAY_PUSH(&log->settings) = text_copy(field_text(fields));
    } else if (line_is(fields, "note") || line_is(fields, "lost")) {
        *ARRAY_PUSH(&log->notes) = text_copy(field_text(fields));
    }
}

static bool is_process_log(const char *path)
{
    return nocase_ends(path, ".torch");
}

static bool is_log(const char *path)
{
    return is_process_log(path) || nocase_ends(path, "/" RUN_FILE);
}

struct npu_log npu_log_read(const char *folder)
{
    struct npu_log log = {0};
    struct file_list files = {0};
    int64_t invalid_lines = 0;
    struct error error;
    files_find(folder, is_log, &files);
    ARRAY_EACH (path, &files.paths)
        if (!lines_read(*path, take_log_line, &log, &invalid_lines, &error))
            *ARRAY_PUSH(&log.notes) = text_copy(error.message);
    files_free(&files);
    return log;
}

void npu_log_free(struct npu_log *log)
{
    text_list_free(&log->notes);
    text_list_free(&log->settings);
    free(log->python);
    free(log->chip);
}

text_list npu_capture_dumps(const char *folder, const char *window)
{
    char *path = text_format("%s/%s", folder, window);
    text_list dumps = files_in_folder(path, "@(PROF_*|*_ascend_pt)");
    free(path);
    return dumps;
}

/* Inside a dump of torch_npu, msprof's table is only a step on the way to the framework's. */
static bool is_task_table(const char *path)
{
    const char *name = basename(path);
    return strstr(path, "_ascend_pt/")
               ? strcmp(name, "kernel_details.csv") == 0
               : nocase_starts(name, "op_summary") && nocase_ends(name, ".csv");
}

struct dump_counts npu_capture_count(const char *folder, const char *window)
{
    text_list dumps = npu_capture_dumps(folder, window);
    struct dump_counts counts = {dumps.count};
    ARRAY_EACH (dump, &dumps)
        counts.exported += files_exist(*dump, is_task_table);
    text_list_free(&dumps);
    return counts;
}

static bool has_byte_columns(const char *path)
{
    char header[4096];
    return is_task_table(path) && stream_peek(path, header, sizeof header) &&
           (strcasestr(header, "main_memory_datas") || strcasestr(header, "read_cache_hit"));
}

bool npu_capture_has_byte_counters(const char *folder)
{
    return files_exist(folder, has_byte_columns);
}

struct process_facts {
    struct writer *writer;
    ARRAY(uint32_t) layer_ids; /* in the session, by their numbers in the current log less 1 */
    int64_t peak_memory_bytes;
};

/* A range in a dump has only a layer's path. Storing the layers first gives them their classes. */
static void on_layer(struct process_facts *facts, struct fields *fields)
{
    uint32_t number = field_index(fields, facts->layer_ids.count + 1);
    uint32_t parent = field_index(fields, number ? number - 1 : 0);
    const char *class_name = field_text(fields), *path = field_text(fields);
    if (!number || fields->invalid)
        return;
    uint32_t id = writer_layer(facts->writer, path, class_name,
                               parent ? facts->layer_ids.items[parent - 1] : 0);
    facts->layer_ids.count = number - 1; /* each log starts again from 1 */
    *ARRAY_PUSH(&facts->layer_ids) = id;
}

static void take_process_line(void *context, struct fields *fields)
{
    struct process_facts *facts = context;
    int64_t peak_bytes = line_is(fields, "memory") ? field_number(fields) : 0;
    facts->peak_memory_bytes = MAX(facts->peak_memory_bytes, peak_bytes);
    if (line_is(fields, "layer"))
        on_layer(facts, fields);
}

static bool store_process_facts(const char *folder, struct writer *writer, struct error *error)
{
    struct process_facts facts = {writer};
    struct file_list files = {0};
    files_find(folder, is_process_log, &files);
    int64_t invalid_lines = 0;
    bool ok = true;
    ARRAY_EACH (path, &files.paths)
        ok = ok && lines_read(*path, take_process_line, &facts, &invalid_lines, error);
    if (facts.peak_memory_bytes)
        writer_count(writer, COUNTER_PEAK_MEMORY_BYTES, facts.peak_memory_bytes);
    free(facts.layer_ids.items);
    files_free(&files);
    return ok;
}

static void store_chip(const char *name, struct writer *writer)
{
    struct device *device = writer_device(writer);
    const struct device *known = device_find(name);
    if (known && known->level == LEVEL_GM) {
        *device = *known;
        device->assumed = device_is_lookalike(name);
        return;
    }
    *device = (struct device){.level = LEVEL_GM};
    snprintf(device->name, sizeof device->name, "%s", name);
    writer_note(writer, NOTE_WARNING,
                "memprof has no figures for the chip %s. Give its rates with --peak-gbps and "
                "--peak-tflops.",
                name);
}

static void note_missing_counters(const char *folder, struct writer *writer)
{
    if (npu_capture_count(folder, WINDOW_BYTES).exported && !npu_capture_has_byte_counters(folder))
        writer_note(writer, NOTE_WARNING,
                    "The profiler was asked for byte counters and gave none. This chip or CANN "
                    "version lacks the metric group; `memprof doctor` names the one it has.");
}

static bool import_capture(const struct import_request *request, struct error *error)
{
    if (request->path_count > 1)
        return FAIL(error, "import one capture folder at a time");
    const char *folder = request->paths[0];
    struct writer *writer = request->writer;
    writer_recorded(writer);
    struct import_request dumps = *request;
    dumps.is_one_run = true;
    struct npu_log log = npu_log_read(folder);
    if (log.chip && !request->device) {
        store_chip(log.chip, writer);
        dumps.device = writer_device(writer);
    }
    ARRAY_EACH (note, &log.notes)
        writer_note(writer, NOTE_WARNING, "%s", *note);
    if (log.has_loss)
        writer_incomplete(writer);
    npu_log_free(&log);
    note_missing_counters(folder, writer);
    return store_process_facts(folder, writer, error) && ascend_importer.read(&dumps, error);
}

static bool is_capture(const char *path)
{
    char *run_path = text_format("%s/" RUN_FILE, path);
    bool has_log = access(run_path, F_OK) == 0;
    free(run_path);
    return has_log;
}

const struct importer npu_capture_importer = {"the folder of a recording on Ascend", is_capture,
                                              import_capture};
