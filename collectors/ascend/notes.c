#include "collectors/ascend/notes.h"

#include "schema/util/match.h"
#include "schema/util/shell.h"

#include <inttypes.h>

#define BYTE_COUNTER_OPTIONS                                                                       \
    "aic_metrics=AiCMetrics.MemoryAccess at Level1 (msprof: --aic-metrics=MemoryAccess)"

/* Whether the part is the first of a dump that has only raw files. */
static bool starts_raw_dump(const struct part_set *parts, const struct part *part)
{
    if (part->kind != PART_RAW)
        return false;
    ARRAY_EACH (other, &parts->list)
        if (strcmp(other->root, part->root) == 0 && (other->kind != PART_RAW || other < part))
            return false;
    return true;
}

static void explain_export(const struct part *part, struct error *message)
{
    const char *name = basename(part->root);
    bool is_msprof = !part->is_inner && !nocase_starts(part->name, "profiler_info") &&
                     strcmp(part->name, "FRAMEWORK") != 0;
    char *folder = shell_word(part->root);
    if (is_msprof)
        error_set(message, "msprof --export=on --output=%s", folder);
    else
        error_set(message,
                  "python3 -c 'import sys; from %s.profiler.profiler import analyse; "
                  "analyse(sys.argv[1])' %s",
                  nocase_ends(name, "_ascend_ms") ? "mindspore" : "torch_npu", folder);
    error_prefix(message, "%s is a raw dump that was never exported; where CANN is installed, run",
                 name);
    free(folder);
}

bool notes_on_unusable_parts(const struct part_set *parts, const struct import_request *request,
                             struct error *error)
{
    bool has_tasks = false;
    ARRAY_EACH (part, &parts->list) {
        if (part->kind == PART_UNREADABLE)
            return FAIL(error, "%s: cannot read the folder; check its owner and permissions",
                        part->path);
        has_tasks |= part->kind >= PART_TIMELINE;
    }
    ARRAY_EACH (path, &parts->empty_paths) {
        writer_incomplete(request->writer);
        writer_note(request->writer, NOTE_WARNING, "%s is empty; copy or export it again.", *path);
    }
    ARRAY_EACH (part, &parts->list) {
        if (part->is_named || !starts_raw_dump(parts, part))
            continue;
        explain_export(part, error);
        if (!has_tasks)
            return false;
        writer_incomplete(request->writer);
        writer_note(request->writer, NOTE_WARNING, "%s", error->message);
    }
    return has_tasks ||
           FAIL(error,
                "%s holds no tasks, only totals, settings or rates of the whole device; import the "
                "dump's folder, or its kernel_details.csv, op_summary CSV or database",
                request->paths[0]);
}

static bool has_form(const struct findings *findings, enum part_kind kind)
{
    ARRAY_EACH (dump, findings->dumps)
        if (dump->task_parts.items[0]->kind == kind)
            return true;
    return false;
}

/* Only the A2 and A3 have the MemoryAccess group. */
static bool can_count_bytes(const struct device *chip)
{
    return !strstr(chip->name, "910A") && !strstr(chip->name, " 310") &&
           !strstr(chip->name, " 950");
}

static void note_bytes(const struct findings *findings, const struct device *chip,
                       struct writer *writer)
{
    if (findings->tasks_with_gaps)
        writer_note(writer, NOTE_WARNING,
                    "In %" PRId64 " of %" PRId64 " tasks, a core that ran has a byte counter that "
                    "is missing, N/A or negative. Those bytes are taken from other steps or from "
                    "shapes where possible.",
                    findings->tasks_with_gaps, writer_task_count(writer));
    if (findings->has_writes || findings->tasks_with_gaps)
        return;
    if (has_form(findings, PART_KERNEL_PROFILE))
        writer_note(writer, NOTE_INFO,
                    "The profile lacks byte counters. Collect them with `msprof op "
                    "--aic-metrics=Default`, and keep its Memory.csv.");
    else if (findings->has_reads && !can_count_bytes(chip))
        writer_note(writer, NOTE_INFO, "The %s counts reads only, so writes are estimated.",
                    chip->name);
    else if (!findings->has_reads && strstr(chip->name, " 950"))
        writer_note(writer, findings->has_shapes ? NOTE_INFO : NOTE_WARNING,
                    "The dump has no byte counters that memprof can read. The 950 has no "
                    "MemoryAccess group, so bytes are estimated wherever the dump has shapes.");
    else if (!can_count_bytes(chip))
        writer_note(
            writer, findings->has_shapes ? NOTE_INFO : NOTE_WARNING,
            "The %s has no byte counters%s.", chip->name,
            findings->has_shapes
                ? ", so bytes are estimated from shapes"
                : " and the dump has no shapes, so bytes are unknown. For estimates, profile "
                  "at Level1 and import the folder with its kernel_details or op_summary CSV");
    else if (findings->has_reads)
        writer_note(
            writer, NOTE_INFO,
            "The L2Cache group measures reads only. To measure writes too, profile with %s.",
            BYTE_COUNTER_OPTIONS);
    else
        writer_note(writer, findings->has_shapes ? NOTE_INFO : NOTE_WARNING,
                    "The dump has no byte counters%s. To measure bytes, profile with %s.",
                    findings->has_shapes ? ", so bytes are estimated from shapes"
                                         : " and no shapes, so bytes are unknown",
                    BYTE_COUNTER_OPTIONS);
    ARRAY_EACH (dump, findings->dumps)
        if (dump->group == GROUP_MEMORY)
            writer_note(writer, NOTE_INFO,
                        "The Memory group's main_mem bandwidths were not used: they count requests "
                        "of any size as 8 bytes.");
}

static void note_layers(const struct findings *findings, struct writer *writer)
{
    if (!findings->has_layers && !has_form(findings, PART_KERNEL_PROFILE))
        writer_note(writer, NOTE_INFO,
                    "The dump names no layers. Profile with with_stack=True and with_modules=True, "
                    "and import the whole folder; memprof-ascend(7) shows how to get attribute "
                    "paths.");
}

static void set_device(const struct findings *findings, const struct import_request *request)
{
    struct device *device = writer_device(request->writer);
    if (!request->device && chip_guess(&findings->chip, device) && device->assumed)
        writer_note(request->writer, NOTE_INFO,
                    "The chip is assumed to be an %s, from its clock and cores. If `npu-smi info` "
                    "says otherwise, name it with --device.",
                    device->name);
    if (request->device && chip_is_ruled_out(&findings->chip, request->device))
        writer_note(request->writer, NOTE_WARNING,
                    "The dump has separate vector cores, so it is not from an %s, and rates are "
                    "compared with the wrong peaks. " DEVICE_A3_HINT ".",
                    request->device->name);
}

void notes_on_findings(const struct findings *findings, const struct import_request *request)
{
    if (findings->invalid_tasks) {
        writer_count(request->writer, COUNTER_INVALID_RECORDS, findings->invalid_tasks);
        writer_note(request->writer, NOTE_WARNING,
                    "Tasks with a start of 0 or an end before their start were set aside: %" PRId64
                    ".",
                    findings->invalid_tasks);
    }
    set_device(findings, request);
    note_bytes(findings, request->device ? request->device : writer_device(request->writer),
               request->writer);
    note_layers(findings, request->writer);
}
