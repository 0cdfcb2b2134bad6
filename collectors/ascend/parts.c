#include "collectors/ascend/parts.h"

#include "collectors/ascend/recognise.h"
#include "schema/util/match.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    struct part_set *parts;
    const FTSENT *companions_of; /* where only the files beside this one are wanted */
    bool stops_at_first;
};

/* The folders inside a dump, at whatever depth. */
static bool is_inner_folder(const char *name)
{
    if (MATCH_ANY(name, text_is, "ASCEND_PROFILER_OUTPUT", "mindstudio_profiler_output", "summary",
                  "timeline", "host"))
        return true;
    const char *number = nocase_without(name, "device_");
    return number != name && !number[strspn(number, "0123456789")];
}

static bool is_dump_folder(const char *name)
{
    return strstr(name, "PROF_") || strstr(name, "_ascend_") ||
           strcasestr(name, "_profiler_output");
}

/* "/x" for "/x/y", and "" for "/x". */
static void go_up(char *folder)
{
    *strrchr(folder, '/') = '\0';
}

static bool has_entry(const char *folder, const char *name)
{
    char *path = text_format("%s/%s", folder, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static void find_root(struct part *part)
{
    part->root = text_copy(part->folder);
    while (is_inner_folder(basename(part->root)))
        go_up(part->root);
    if (!nocase_starts(basename(part->root), "PROF_"))
        return;
    char *outer = text_copy(part->root);
    go_up(outer);
    part->is_inner = strstr(basename(outer), "_ascend_") || has_entry(outer, "FRAMEWORK") ||
                     has_entry(outer, "ASCEND_PROFILER_OUTPUT");
    if (part->is_inner)
        go_up(part->root);
    free(outer);
}

static char *folder_of(const FTSENT *entry)
{
    const char *slash = strrchr(entry->fts_path, '/');
    return text_format("%.*s", slash ? (int)(slash - entry->fts_path + 1) : 0, entry->fts_path);
}

static void add_part(const struct search *search, const FTSENT *entry, enum part_kind kind)
{
    char *given_folder = folder_of(entry);
    char *folder = realpath(*given_folder ? given_folder : ".", NULL);
    if (folder) {
        struct part *part = ARRAY_PUSH(&search->parts->list);
        const char *name = basename(entry->fts_path);
        *part = (struct part){kind,
                              text_format("%s%s", given_folder, name),
                              .size_bytes = entry->fts_statp->st_size,
                              .folder = folder,
                              .is_named = entry->fts_level == FTS_ROOTLEVEL,
                              .is_companion = search->companions_of};
        part->name = basename(part->path);
        find_root(part);
    }
    free(given_folder);
}

/* The collector's own files, of which there are many and none can be read. */
static bool is_raw_folder(const FTSENT *entry)
{
    const char *name = entry->fts_name;
    if (entry->fts_level == FTS_ROOTLEVEL)
        return false;
    char *parent = folder_of(entry);
    go_up(parent);
    bool is_raw = strcmp(name, "FRAMEWORK") == 0 ||
                  ((strcmp(name, "data") == 0 || strcmp(name, "sqlite") == 0) &&
                   nocase_starts(basename(parent), "device_")) ||
                  (strcmp(name, "sqlite") == 0 && strcmp(basename(parent), "host") == 0);
    free(parent);
    return is_raw;
}

/* A file by itself brings along those that the profiler writes beside it, under their own names. */
static bool may_be_companion(const char *name)
{
    return MATCH_ANY(name, nocase_starts, "kernel_details.", "trace_view.", "l2_cache", "msprof_",
                     "ascend_pytorch_", "OpBasicInfo", "Memory", "PipeUtilization", "L2Cache",
                     "framework_raw", "aicore_intermediate");
}

static bool is_named_like_an_export(const char *name)
{
    return (may_be_companion(name) || nocase_starts(name, "op_summary")) &&
           (strstr(name, ".csv") || strstr(name, ".json"));
}

static void walk(const struct search *search, const char *path);

static void visit_file(const struct search *search, const FTSENT *entry)
{
    const char *name = basename(entry->fts_path);
    const FTSENT *named = search->companions_of;
    if (named && (!may_be_companion(name) || strcmp(name, basename(named->fts_path)) == 0))
        return;
    if (entry->fts_statp->st_size == 0 && is_named_like_an_export(name))
        *ARRAY_PUSH(&search->parts->empty_paths) = text_copy(entry->fts_path);
    enum part_kind kind = recognise_file(entry->fts_path, name);
    if (kind == PART_NONE)
        return;
    add_part(search, entry, kind);
    if (entry->fts_level == FTS_ROOTLEVEL && kind >= PART_TIMELINE && !search->stops_at_first) {
        char *folder = folder_of(entry);
        walk(&(struct search){search->parts, .companions_of = entry}, *folder ? folder : ".");
        free(folder);
    }
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void walk(const struct search *search, const char *path)
{
    char *roots[] = {(char *)path, NULL};
    errno = 0;
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        bool is_hidden = entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.';
        bool is_too_deep = search->companions_of && entry->fts_level > FTS_ROOTLEVEL;
        if (entry->fts_info == FTS_F && !is_hidden) {
            visit_file(search, entry);
        } else if (entry->fts_info == FTS_D && (is_hidden || is_too_deep)) {
            fts_set(tree, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_D && is_raw_folder(entry)) {
            add_part(search, entry, PART_RAW);
            fts_set(tree, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_DNR && is_dump_folder(entry->fts_name)) {
            add_part(search, entry, PART_UNREADABLE);
        }
        if (search->stops_at_first && search->parts->list.count)
            break;
    }
    if (errno == ENOMEM) /* or parts of the dump would be left out in silence */
        memory_exhausted();
    if (tree)
        fts_close(tree);
}

void parts_find(const char *path, struct part_set *parts)
{
    walk(&(struct search){parts}, path);
}

bool parts_exist(const char *path)
{
    struct part_set parts = {0};
    walk(&(struct search){&parts, .stops_at_first = true}, path);
    bool found = parts.list.count > 0;
    parts_free(&parts);
    return found;
}

void parts_free(struct part_set *parts)
{
    ARRAY_EACH (part, &parts->list) {
        free(part->path);
        free(part->folder);
        free(part->root);
    }
    free(parts->list.items);
    text_list_free(&parts->empty_paths);
}
