/* Imports the SQLite exports of Nsight Systems, and the reports that they are made from. */
#include "collectors/input/files.h"
#include "collectors/input/stream.h"
#include "collectors/nsys/export.h"
#include "collectors/nsys/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { HEAD_BYTES = 256 * 1024, MAX_DIAGNOSTICS = 3 };

struct import {
    const struct import_request *request;
    struct nsys_totals totals;
    struct intern_table captures; /* by start time and first process */
    int64_t latest_first_ns, earliest_last_ns;
};

/* A damaged database goes by its name, so that reading it can say what is wrong. */
static bool is_export(const char *path)
{
    if (!foreign_db_is_sqlite(path))
        return false;
    /* The list of tables mostly lies near the start, which saves unpacking a gzipped file. */
    if (stream_head_has(path, HEAD_BYTES, "CREATE TABLE StringIds"))
        return true;
    sqlite3 *db;
    struct error ignored;
    if (!foreign_db_open(path, &db, &ignored))
        return strstr(path, ".sqlite");
    bool has_strings = foreign_db_has_column(db, "StringIds", "value");
    sqlite3_close(db);
    return has_strings;
}

static bool is_own(const char *path)
{
    return nsys_is_report(path) || is_export(path);
}

static bool recognises(const char *path)
{
    return files_exist(path, is_own);
}

static void number_processes(struct nsys_export *export)
{
    static const struct field fields[] = {{"name"}, {"value"}, {0}};
    struct query host =
        foreign_db_rows(export->db, "TARGET_INFO_SYSTEM_ENV", fields, "name = 'Hostname'");
    const char *host_name = query_next(&host) ? query_text(&host, 1) : NULL;
    ARRAY_EACH (process, &export->processes) {
        process->rank = export->totals->ranks++;
        writer_process(export->writer, process->rank, process->id & NSYS_ID_MASK, host_name);
    }
    struct error ignored;
    query_end(&host, &ignored);
}

/* Its warning that not all events might have been collected is in most files, and is left out. */
static bool note_losses(const struct nsys_export *export, struct error *error)
{
    static const struct field fields[] = {{"text"}, {0}};
    struct query rows =
        foreign_db_rows(export->db, "DIAGNOSTIC_EVENT", fields,
                        "text LIKE '%buffer overflow%' OR text LIKE '%events%dropped%'");
    for (int count = 0; count < MAX_DIAGNOSTICS && query_next(&rows); count++)
        writer_note(export->writer, NOTE_WARNING, "Nsight Systems reported lost data: %.300s",
                    query_text(&rows, 0));
    return query_end(&rows, error);
}

static bool is_repeat(struct import *import, const struct nsys_export *export)
{
    int64_t key[] = {export->epoch_ns, export->processes.items[0].id};
    bool added;
    intern(&import->captures, key, sizeof key, &added);
    return !added && is_known(export->epoch_ns);
}

static bool store_export(struct import *import, struct nsys_export *export, const char *path,
                         struct error *error)
{
    if (!export->processes.count || is_repeat(import, export)) {
        writer_note(export->writer, NOTE_INFO, "%s %s, and was left out.", path,
                    export->processes.count ? "repeats another file" : "holds no GPU work");
        return true;
    }
    number_processes(export);
    if (!nsys_read_host(export, error) || !nsys_store_tasks(export, error))
        return false;
    if (export->last_ns && is_known(export->epoch_ns)) {
        import->latest_first_ns = MAX(import->latest_first_ns, export->first_ns);
        import->earliest_last_ns = MIN(import->earliest_last_ns, export->last_ns);
    }
    return note_losses(export, error);
}

static bool read_file(struct import *import, const char *path, struct error *error)
{
    struct nsys_export export = {
        .request = import->request, .writer = import->request->writer, .totals = &import->totals};
    if (!(nsys_is_report(path) ? nsys_open_report : foreign_db_open)(path, &export.db, error))
        return false;
    bool ok = nsys_export_load(&export, error) && store_export(import, &export, path, error);
    nsys_export_free(&export);
    return foreign_db_close(export.db, path, ok, error);
}

/* `nsys profile --export=sqlite` and `nsys stats` leave the export beside the report. */
static bool has_listed_export(const struct file_list *files, const char *path)
{
    char *export_path = nsys_export_path(path);
    bool is_listed = false;
    ARRAY_EACH (other, &files->paths)
        is_listed |= strncmp(*other, export_path, strlen(export_path)) == 0 && *other != path;
    free(export_path);
    return is_listed && nsys_is_report(path);
}

static void note_gaps(const struct import *import, struct writer *writer)
{
    const struct nsys_totals *totals = &import->totals;
    int64_t task_count = writer_task_count(writer);
    if (import->latest_first_ns > import->earliest_last_ns)
        writer_note(writer, NOTE_WARNING,
                    "The files were taken as ranks of one run, but do not all overlap in time. If "
                    "they are different runs, import each by itself.");
    if (totals->whole_graphs)
        writer_note(writer, NOTE_WARNING,
                    "The export has none of the kernels inside its %" PRId64 " replays of CUDA "
                    "graphs, so each replay is one task. Profile with --cuda-graph-trace=node.",
                    totals->whole_graphs);
    if (totals->uncaptured_tasks)
        writer_note(writer, NOTE_INFO,
                    "%" PRId64 " of %" PRId64 " tasks were replayed from CUDA graphs whose capture "
                    "is not in the profile, so they have only the ranges around the replay.",
                    totals->uncaptured_tasks, task_count);
    if (totals->unlaunched_tasks)
        writer_note(writer, totals->unlaunched_tasks > task_count / 20 ? NOTE_WARNING : NOTE_INFO,
                    "%" PRId64 " of %" PRId64 " tasks have no launch in the export, so they have "
                    "no op or layer. Such tasks were usually queued before the capture began.",
                    totals->unlaunched_tasks, task_count);
    if (!totals->has_layers)
        writer_note(writer, NOTE_INFO,
                    "No NVTX range names a layer. For PyTorch, profile with --trace=cuda,nvtx "
                    "--pytorch=functions-trace.");
    if (!totals->measured_tasks && !totals->has_sizes)
        writer_note(
            writer, NOTE_WARNING,
            "The export has no usable DRAM samples or tensor sizes, so the bytes of kernels "
            "are unknown. Profile with --gpu-metrics-devices=all, or with "
            "--pytorch=autograd-shapes-nvtx.");
}

static bool read_all(const struct import_request *request, struct error *error)
{
    struct import import = {request, .earliest_last_ns = INT64_MAX};
    struct file_list files = {0};
    for (size_t i = 0; i < request->path_count; i++)
        files_find(request->paths[i], is_own, &files);
    writer_source(request->writer, "nsys", LEVEL_DRAM);
    bool ok = true;
    for (size_t i = 0; ok && i < files.paths.count; i++) {
        const char *path = files.paths.items[i];
        request->progress(path, (int64_t)i, (int64_t)files.paths.count);
        ok = has_listed_export(&files, path) || read_file(&import, path, error);
    }
    files_free(&files);
    intern_free(&import.captures);
    if (ok && !writer_task_count(request->writer) && !writer_failed(request->writer))
        return FAIL(error, "%s holds no GPU work; profile with `nsys profile --trace=cuda,nvtx`",
                    request->paths[0]);
    if (import.totals.invalid_rows)
        writer_count(request->writer, COUNTER_INVALID_RECORDS, import.totals.invalid_rows);
    note_gaps(&import, request->writer);
    return ok;
}

const struct importer nsys_importer = {"an Nsight Systems report or its SQLite export", recognises,
                                       read_all, is_own};
