/* Imports Ascend profiler dumps: finds their files, groups those into dumps and ranks, reads the
 * ranks side by side, and says what the dumps lack and how to get it. */
#include "collectors/importer.h"

#include "collectors/ascend/forms.h"
#include "collectors/ascend/notes.h"
#include "schema/util/match.h"
#include <sys/param.h>

/* A timeline takes up to a tenth of its size in memory, which limits those read at once. */
#define HOST_BYTES_AT_ONCE (INT64_C(2) << 30)
enum { MAX_WORKERS = 16, GZIP_EXPANSION = 12 };

typedef bool form_reader(const struct dump *dump, struct sink *sink, struct error *error);

static const struct {
    form_reader *read_tasks;
    form_reader *read_host;
    void (*survey)(struct dump *dump);
} forms[PART_KIND_COUNT] = {
    [PART_TIMELINE] = {timeline_read_tasks, timeline_read_host},
    [PART_DATABASE] = {database_read_tasks, database_read_host, database_survey},
    [PART_TASK_TABLE] = {task_table_read, .survey = task_table_survey},
    [PART_KERNEL_PROFILE] = {kernel_profile_read},
    [PART_MINDSPORE] = {mindspore_read},
};

struct import {
    dump_list dumps;
    ARRAY(const struct dump *) leaders; /* each is one job */
    struct findings findings;
    bool is_one_run;
};

static bool read_dump(struct import *import, const struct dump *dump, struct counter_runs *runs,
                      struct worker *worker, struct error *error)
{
    struct sink *sink = sink_new(dump, runs, &import->findings, worker);
    bool ok = !dump->host_parts.count ||
              forms[dump->host_parts.items[0]->kind].read_host(dump, sink, error);
    host_finish(sink_host(sink));
    ok = ok && forms[dump->task_parts.items[0]->kind].read_tasks(dump, sink, error);
    sink_end(sink, ok);
    return ok;
}

static bool read_leader(size_t job, struct worker *worker, void *context, struct error *error)
{
    struct import *import = context;
    const struct dump *leader = import->leaders.items[job];
    struct counter_runs runs = {0};
    bool ok = true;
    ARRAY_EACH (dump, &import->dumps) {
        if (ok && dump->leader == leader) {
            counter_runs_begin(&runs, dump_path(dump));
            ok = read_dump(import, dump, &runs, worker, error);
        }
    }
    ok = ok && read_dump(import, leader, &runs, worker, error) &&
         counter_runs_report(&runs, dump_path(leader), import->is_one_run, worker_take_turn(worker),
                             error);
    counter_runs_free(&runs);
    return ok;
}

static void plan_work(struct import *import, struct work *work)
{
    int64_t most_host_bytes = 1;
    ARRAY_EACH (dump, &import->dumps) {
        int64_t host_bytes = 0;
        ARRAY_EACH (part, &dump->task_parts)
            work->total_bytes += (*part)->size_bytes;
        ARRAY_EACH (part, &dump->host_parts) {
            work->total_bytes += (*part)->kind == PART_TIMELINE ? (*part)->size_bytes : 0;
            host_bytes +=
                (*part)->size_bytes * (nocase_ends((*part)->name, ".gz") ? GZIP_EXPANSION : 1);
        }
        most_host_bytes = MAX(most_host_bytes, host_bytes);
        if (!dump->leader)
            *ARRAY_PUSH(&import->leaders) = dump;
    }
    int64_t affordable = HOST_BYTES_AT_ONCE / most_host_bytes;
    work->max_workers = MIN(MAX(affordable, 1), MAX_WORKERS);
    work->job_count = import->leaders.count;
}

static bool read_dumps(struct import *import, const struct import_request *request,
                       struct error *error)
{
    ARRAY_EACH (dump, &import->dumps)
        if (forms[dump->task_parts.items[0]->kind].survey)
            forms[dump->task_parts.items[0]->kind].survey(dump);
    dumps_arrange(&import->dumps, request->writer);
    ARRAY_EACH (dump, &import->dumps)
        dump_note_missing_slices(dump, request->writer);
    import->findings.dumps = &import->dumps;

    struct work work = {.run_job = read_leader, .context = import};
    plan_work(import, &work);
    writer_source(request->writer, "ascend", LEVEL_GM);
    if (!workers_run(&work, request, error))
        return false;
    if (writer_task_count(request->writer) == 0 && !writer_failed(request->writer))
        return FAIL(error,
                    "%s holds no whole tasks; check that the file is complete, and that NPU work "
                    "ran in the profiled steps",
                    dump_path(&import->dumps.items[0]));
    notes_on_findings(&import->findings, request);
    return true;
}

static bool read_paths(const struct import_request *request, struct error *error)
{
    struct part_set parts = {0};
    struct import import = {.is_one_run = request->is_one_run};
    for (size_t i = 0; i < request->path_count; i++)
        parts_find(request->paths[i], &parts);
    dumps_gather(&parts, &import.dumps);
    bool ok =
        notes_on_unusable_parts(&parts, request, error) && read_dumps(&import, request, error);

    ARRAY_EACH (dump, &import.dumps)
        dump_free(dump);
    free(import.dumps.items);
    free(import.leaders.items);
    free(import.findings.added_ranks.items);
    free(import.findings.chip.samples.items);
    parts_free(&parts);
    return ok;
}

const struct importer ascend_importer = {
    .description = "an Ascend profiler dump",
    .recognises = parts_exist,
    .read = read_paths,
};
