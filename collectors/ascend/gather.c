/* From files to dumps. A dump often holds its tasks several times: as CSV, in a database and in
 * a timeline, at the framework's level and at msprof's, and once more for each export. */
#include "collectors/ascend/dump.h"

#include "collectors/input/files.h"
#include "schema/util/match.h"

#include <inttypes.h>
#include <sys/param.h>

enum { EXPORT_TIME_DIGITS = 14, MAX_RANK_DIGITS = 7 };

#define DIGITS "0123456789"

const char *dump_path(const struct dump *dump)
{
    return dump->task_parts.items[0]->path;
}

void dump_free(struct dump *dump)
{
    free(dump->task_parts.items);
    free(dump->host_parts.items);
}

/* 3 for "rank_3" and "rank3". */
static int64_t number_after(const char *text, const char *word)
{
    const char *number = strcasestr(text, word);
    if (!number)
        return UNKNOWN;
    number += strlen(word);
    number += *number == '_' || *number == '-';
    size_t digits = strspn(number, DIGITS);
    return digits && digits <= MAX_RANK_DIGITS ? strtoll(number, NULL, 10) : UNKNOWN;
}

static int64_t rank_in_file_name(const char *name)
{
    static const char *const words[] = {"_profiler", "framework_raw", "aicore_intermediate",
                                        "rank"};
    int64_t rank = UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(words) && !is_known(rank); i++)
        rank = number_after(name, words[i]);
    return rank;
}

static int64_t stated_rank(const struct part *part)
{
    int64_t rank = rank_in_file_name(part->name);
    text_list paths = files_in_folder(part->root, "*");
    ARRAY_EACH (path, &paths)
        if (!is_known(rank) && nocase_starts(basename(*path), "profiler_info"))
            rank = number_after(basename(*path), "profiler_info");
    text_list_free(&paths);
    return is_known(rank) ? rank : number_after(basename(part->root), "rank");
}

/* The "20240131120000" of op_summary_slice_0_20240131120000.csv, or 0. */
static int64_t export_time(const struct part *part)
{
    const char *last = strrchr(part->name, '_');
    return last && strspn(last + 1, DIGITS) == EXPORT_TIME_DIGITS ? strtoll(last + 1, NULL, 10) : 0;
}

static int64_t slice_number(const struct part *part)
{
    return number_after(part->name, "_slice");
}

static bool is_slice(const struct part *part)
{
    return is_known(slice_number(part));
}

static bool is_loose(const struct part *part)
{
    return strcmp(part->folder, part->root) == 0 && !nocase_starts(basename(part->root), "PROF_");
}

/* Whether `name` is `other`, or that gzipped. */
static bool is_copy(const struct part *part, const struct part *other)
{
    const char *rest = nocase_without(part->name, other->name);
    return rest != part->name && (!*rest || strcmp(rest, ".gz") == 0) &&
           strcmp(part->folder, other->folder) == 0;
}

/* msprof numbers these by export, and older releases by iteration too. */
static bool is_msprof_series(const struct part *part)
{
    return nocase_starts(part->name, "op_summary_") || nocase_starts(part->name, "msprof_");
}

/* Whether two parts of one kind hold tasks of the same dump. */
static bool belong_together(const struct part *a, const struct part *b)
{
    if (a->kind == PART_KERNEL_PROFILE || is_copy(a, b))
        return true;
    if (strcmp(a->folder, b->folder) != 0)
        return false;
    if (a->kind == PART_MINDSPORE)
        return rank_in_file_name(a->name) == rank_in_file_name(b->name);
    if (is_slice(a) && is_slice(b))
        return true;
    return !is_loose(a) && is_msprof_series(a) && is_msprof_series(b);
}

/* A slice goes on from a lower one, unless a whole file or a slice of its number came between. */
static bool starts_export(const part_list *parts, const struct part *part)
{
    int64_t number = slice_number(part), own_time = export_time(part);
    int64_t lower_time = -1, rival_time = -1;
    ARRAY_EACH (other, parts) {
        int64_t time = export_time(*other), its_number = slice_number(*other);
        if (is_known(its_number) && its_number < number && time <= own_time)
            lower_time = MAX(lower_time, time);
        else if ((!is_known(its_number) || its_number == number) && time < own_time)
            rival_time = MAX(rival_time, time);
    }
    return lower_time < 0 || lower_time < rival_time;
}

/* Slices are stamped one by one, so an export reaches from its first file to the next export's. */
static void keep_newest_export(part_list *parts)
{
    int64_t newest = 0;
    ARRAY_EACH (part, parts)
        if (export_time(*part) > newest && starts_export(parts, *part))
            newest = export_time(*part);
    size_t kept = 0;
    ARRAY_EACH (part, parts)
        if (export_time(*part) >= newest)
            parts->items[kept++] = *part;
    parts->count = kept;
}

static void note_missing_slices(const part_list *parts, struct writer *writer)
{
    ARRAY_EACH (part, parts) {
        int64_t number = slice_number(*part), previous = -1;
        ARRAY_EACH (other, parts)
            if (slice_number(*other) < number)
                previous = MAX(previous, slice_number(*other));
        if (number <= previous + 1)
            continue;
        int64_t missing = number - previous - 1;
        writer_incomplete(writer);
        writer_note(writer, NOTE_WARNING,
                    "%" PRId64 " slice%s missing before %s; copy or export the dump again.",
                    missing, missing == 1 ? " is" : "s are", (*part)->path);
    }
}

void dump_note_missing_slices(const struct dump *dump, struct writer *writer)
{
    note_missing_slices(&dump->task_parts, writer);
    note_missing_slices(&dump->host_parts, writer);
}

static void add_once(part_list *parts, const struct part *part)
{
    ARRAY_EACH (listed, parts)
        if (is_copy(part, *listed))
            return;
    *ARRAY_PUSH(parts) = part;
}

/* A timeline has no shapes or counters, so it comes last even where the user named it. Otherwise
 * each reason outweighs all those below it. */
static int merit_for_tasks(const struct part *part)
{
    if (part->kind == PART_TIMELINE)
        return !part->is_inner;
    bool reasons[] = {
        !part->is_companion,
        !part->is_inner,
        part->kind == PART_TASK_TABLE,
        part->is_named || is_loose(part) || nocase_starts(part->name, "kernel_details.csv"),
    };
    int merit = 1;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        merit = 2 * merit + reasons[i];
    return merit;
}

static bool is_export(const struct part *part)
{
    return part->kind >= PART_TIMELINE && part->kind <= PART_TASK_TABLE;
}

/* Whether a file that the user named needs this companion for its tasks. */
static bool is_needed_by(const struct part *companion, const struct part *named)
{
    if (is_export(companion))
        return named->kind == PART_TIMELINE && companion->kind != PART_TIMELINE;
    return named->kind == companion->kind && belong_together(companion, named);
}

static bool gives_tasks(const struct part_set *parts, const struct part *part)
{
    if (part->kind < PART_TIMELINE)
        return false;
    bool is_wanted = !part->is_companion;
    if (is_wanted && !is_export(part))
        return true;
    ARRAY_EACH (other, &parts->list) {
        if (strcmp(other->root, part->root) != 0)
            continue;
        if (is_export(part) && is_export(other) && merit_for_tasks(other) > merit_for_tasks(part))
            return false;
        is_wanted |= other->is_named && is_needed_by(part, other);
    }
    return is_wanted;
}

/* In older layouts each device has its own summary/ and timeline/, side by side. */
static bool is_same_device(const struct part *a, const struct part *b)
{
    int64_t device = number_after(a->folder + strlen(a->root), "device");
    int64_t other_device = number_after(b->folder + strlen(b->root), "device");
    int64_t rank = rank_in_file_name(a->name), other_rank = rank_in_file_name(b->name);
    return strcmp(a->root, b->root) == 0 &&
           (device == other_device || !is_known(device) || !is_known(other_device)) &&
           (rank == other_rank || !is_known(rank) || !is_known(other_rank));
}

/* The framework's exports have its ops and modules; msprof's have only the mstx ranges. */
static int merit_for_host(const struct part *part)
{
    if (part->kind != PART_TIMELINE && part->kind != PART_DATABASE)
        return 0;
    return 1 + (part->kind == PART_TIMELINE) + 2 * !part->is_inner;
}

static void find_companions(const struct part_set *parts, struct dump *dump)
{
    const struct part *first = dump->task_parts.items[0];
    if (first->kind != PART_TASK_TABLE) {
        ARRAY_EACH (part, &dump->task_parts)
            if (merit_for_host(*part))
                *ARRAY_PUSH(&dump->host_parts) = *part;
        return;
    }
    int best_merit = 1;
    ARRAY_EACH (part, &parts->list) {
        if (!is_same_device(part, first))
            continue;
        if (part->kind == PART_L2_CACHE && strcmp(part->folder, first->folder) == 0)
            dump->l2_cache = part;
        if (merit_for_host(part) > best_merit) {
            best_merit = merit_for_host(part);
            dump->host_parts.count = 0;
        }
        if (merit_for_host(part) == best_merit)
            add_once(&dump->host_parts, part);
    }
    keep_newest_export(&dump->host_parts);
}

static struct dump *dump_for(dump_list *dumps, const struct part *part)
{
    ARRAY_EACH (dump, dumps) {
        const struct part *first = dump->task_parts.items[0];
        if (first->kind == part->kind && belong_together(part, first))
            return dump;
    }
    struct dump *dump = ARRAY_PUSH(dumps);
    dump->rank = stated_rank(part);
    dump->first_start_ns = dump->first_device = UNKNOWN;
    return dump;
}

void dumps_gather(const struct part_set *parts, dump_list *dumps)
{
    ARRAY_EACH (part, &parts->list)
        if (gives_tasks(parts, part))
            add_once(&dump_for(dumps, part)->task_parts, part);
    ARRAY_EACH (dump, dumps) {
        if (is_export(dump->task_parts.items[0]))
            keep_newest_export(&dump->task_parts);
        find_companions(parts, dump);
    }
}
