#include "collectors/merge/merge.h"

#include "collectors/input/files.h"
#include "collectors/input/stream.h"
#include "collectors/merge/copy.h"
#include "schema/device_load.h"
#include "schema/migrate.h"
#include "schema/store.h"
#include "schema/util/intern.h"
#include "schema/util/match.h"

#include <inttypes.h>
#include <string.h>

struct merge {
    struct writer *writer;
    size_t session_count;
    enum level level;
    struct intern_table ranks;
    struct renumbering next; /* the lowest numbers above all those in use */
};

struct ranks {
    ARRAY(int64_t) list;            /* of processes, rising */
    struct intern_table of_devices; /* as copy_facts() takes them */
};

/* A folder is not searched, since it may well hold the database that is being written. */
static bool recognises(const char *path)
{
    enum { APPLICATION_ID_OFFSET = 68 };
    char header[100];
    return stream_peek(path, header, sizeof header) == sizeof header - 1 &&
           strcmp(header, "SQLite format 3") == 0 &&
           memcmp(header + APPLICATION_ID_OFFSET, "MPRF", 4) == 0;
}

/* An older format is brought up to date in a private copy. */
static bool open_source(const char *path, sqlite3 **db, struct error *error)
{
    enum format_state state;
    if (!store_connect(path, SQLITE_OPEN_READONLY, db, error) ||
        !format_inspect(*db, &state, error))
        return false;
    if (state != FORMAT_CURRENT && (!store_make_writable(db, error) || !store_begin(*db, error) ||
                                    !store_finish(*db, format_update(*db, error), error)))
        return false;
    return query_script(*db, "BEGIN", error);
}

/* The rank that a process's further GPU got may be the real rank of another session's process. So
 * such GPUs go back to their process, and the writer numbers them again once all ranks are known.
 */
static bool read_device_ranks(sqlite3 *db, int64_t session_id, struct intern_table *device_ranks,
                              struct error *error)
{
    intern_free(device_ranks);
    struct query rows = query_begin(db,
                                    "SELECT rank, process_rank FROM device_rank WHERE session_id = "
                                    "? AND process_rank BETWEEN 0 AND ?",
                                    "in", session_id, MERGE_MAX_NUMBER);
    while (query_next(&rows)) {
        int64_t rank = query_integer(&rows, 0);
        *intern_value(device_ranks, &rank, sizeof rank) = (uint32_t)query_integer(&rows, 1);
    }
    return query_end(&rows, error);
}

static bool read_ranks(sqlite3 *db, int64_t session_id, struct ranks *ranks, struct error *error)
{
    if (!read_device_ranks(db, session_id, &ranks->of_devices, error))
        return false;
    struct query rows = query_begin(db,
                                    "SELECT * FROM (SELECT CAST(rank AS INTEGER) AS rank FROM task"
                                    "               WHERE session_id = ?1"
                                    "               UNION SELECT CAST(rank AS INTEGER) FROM process"
                                    "               WHERE session_id = ?1)"
                                    " WHERE rank BETWEEN 0 AND ?2 ORDER BY rank",
                                    "in", session_id, MERGE_MAX_NUMBER);
    ranks->list.count = 0;
    while (query_next(&rows)) {
        int64_t rank = query_integer(&rows, 0);
        if (!intern_find(&ranks->of_devices, &rank, sizeof rank))
            *ARRAY_PUSH(&ranks->list) = rank;
    }
    return query_end(&rows, error);
}

static bool any_is_in(const struct ranks *ranks, const struct intern_table *taken)
{
    ARRAY_EACH (rank, &ranks->list)
        if (intern_find(taken, rank, sizeof *rank))
            return true;
    return false;
}

/* Gives what to add to the ranks: nothing, unless each node numbered its own from 0. */
static int64_t claim_ranks(struct merge *merge, const struct ranks *ranks, const char *path)
{
    bool collides = ranks->list.count && any_is_in(ranks, &merge->ranks);
    int64_t shift = collides ? merge->next.rank - ranks->list.items[0] : 0;
    if (shift)
        writer_note(merge->writer, NOTE_INFO,
                    "The ranks of %s were already in use, so they now start at %" PRId64 ".", path,
                    merge->next.rank);
    ARRAY_EACH (rank, &ranks->list) {
        int64_t new_rank = *rank + shift;
        intern(&merge->ranks, &new_rank, sizeof new_rank, NULL);
        if (new_rank >= merge->next.rank)
            merge->next.rank = new_rank + 1;
    }
    return shift;
}

static bool take_header(struct merge *merge, const struct query *session, struct error *error)
{
    enum level level = query_integer(session, 2) == 1 ? LEVEL_GM : LEVEL_DRAM;
    if (merge->session_count++ == 0) {
        writer_source(merge->writer, query_text(session, 1), level);
        merge->level = level;
        if (query_integer(session, 6) == 1)
            writer_recorded(merge->writer);
    }
    if (query_integer(session, 3) != 1)
        writer_incomplete(merge->writer);
    if (query_integer(session, 4) > 0)
        writer_note(merge->writer, NOTE_INFO,
                    "A merged session had --batch %" PRId64 ", which holds only if given again.",
                    query_integer(session, 4));
    return level == merge->level ||
           FAIL(error, "it counts bytes at level %s, and the files before it at level %s",
                level_name(level), level_name(merge->level));
}

static bool copy_device(struct merge *merge, sqlite3 *db, int64_t session_id, struct error *error)
{
    struct device *device = writer_device(merge->writer);
    struct device other = *device;
    bool ok = device_load(merge->session_count == 1 ? device : &other, db, session_id, error);
    if (merge->session_count > 1 && strcmp(device->name, other.name) != 0)
        writer_note(merge->writer, NOTE_WARNING,
                    "The files come from different chips; the peaks are those of the first.");
    return ok;
}

static void take_counter(struct merge *merge, const char *name, int64_t value)
{
    /* Nodes run side by side, so these counters do not add up. */
    if (MATCH_ANY(name, text_is, COUNTER_CLOCK_OFFSET_NS, COUNTER_RUN_NS, COUNTER_TRACED_NS,
                  COUNTER_PEAK_MEMORY_BYTES, COUNTER_SAMPLE_INTERVAL_NS))
        writer_count_largest(merge->writer, name, value);
    else
        writer_count(merge->writer, name, value);
}

static bool copy_remarks(struct merge *merge, sqlite3 *db, int64_t session_id, struct error *error)
{
    struct query notes = query_begin(db,
                                     "SELECT severity = 'warning', text FROM note"
                                     " WHERE session_id = ? AND text NOT NULL ORDER BY id",
                                     "i", session_id);
    while (query_next(&notes))
        writer_note(merge->writer, query_integer(&notes, 0) ? NOTE_WARNING : NOTE_INFO, "%s",
                    query_text(&notes, 1));
    if (!query_end(&notes, error))
        return false;
    struct query counters = query_begin(
        db, "SELECT name, value FROM counter WHERE session_id = ? AND name NOT NULL AND value >= 0",
        "i", session_id);
    while (query_next(&counters))
        take_counter(merge, query_text(&counters, 0), query_integer(&counters, 1));
    return query_end(&counters, error);
}

/* Raises `next` above the numbers that the session will have. */
static bool claim_numbers(struct merge *merge, sqlite3 *db, int64_t session_id,
                          struct renumbering shift, struct error *error)
{
    struct query row =
        query_begin(db,
                    "SELECT min(coalesce(max(device), 0), ?2), min(max(coalesce(max(stretch), 0),"
                    "  (SELECT coalesce(max(id), 0) FROM stretch WHERE session_id = ?1)), ?2)"
                    " FROM task WHERE session_id = ?1",
                    "in", session_id, MERGE_MAX_NUMBER);
    if (query_next(&row)) {
        if (shift.device + query_integer(&row, 0) >= merge->next.device)
            merge->next.device = shift.device + query_integer(&row, 0) + 1;
        merge->next.stretch = shift.stretch + query_integer(&row, 1) + 1;
    }
    return query_end(&row, error);
}

/* A launcher that runs `record` once for each rank leaves several sessions of one run in a file:
 * the newest, and those before it that have its name and other ranks. */
static bool merge_file(struct merge *merge, sqlite3 *db, const char *path, struct error *error)
{
    struct query sessions =
        query_begin(db,
                    "SELECT id, source, level = 'gm', complete, batch,"
                    " name IS (SELECT name FROM session ORDER BY id DESC), recorded"
                    " FROM session ORDER BY id DESC",
                    "");
    struct intern_table own_ranks = {0};
    struct ranks ranks = {0};
    struct renumbering shift = {.device = merge->next.device};
    size_t count_before = merge->session_count;
    bool ok = true;
    while (ok && query_next(&sessions)) {
        int64_t id = query_integer(&sessions, 0);
        ok = read_ranks(db, id, &ranks, error);
        if (ok && (!query_integer(&sessions, 5) || any_is_in(&ranks, &own_ranks))) {
            writer_note(merge->writer, NOTE_INFO, "Only the newest run in %s was taken.", path);
            break;
        }
        ARRAY_EACH (rank, &ranks.list)
            intern(&own_ranks, rank, sizeof *rank, NULL);
        shift.rank = claim_ranks(merge, &ranks, path);
        shift.stretch = merge->next.stretch;
        ok = ok && take_header(merge, &sessions, error) && copy_device(merge, db, id, error) &&
             copy_remarks(merge, db, id, error) &&
             copy_facts(db, id, shift, &ranks.of_devices, merge->writer, error) &&
             claim_numbers(merge, db, id, shift, error);
    }
    struct error cause;
    if (!query_end(&sessions, ok ? error : &cause))
        ok = false;
    intern_free(&own_ranks);
    free(ranks.list.items);
    intern_free(&ranks.of_devices);
    return ok && (merge->session_count > count_before || FAIL(error, "it holds no sessions"));
}

static bool read_databases(const struct import_request *request, struct error *error)
{
    struct file_list list = {0};
    for (size_t i = 0; i < request->path_count; i++)
        files_find(request->paths[i], recognises, &list);
    struct merge merge = {request->writer};
    bool ok = true;
    for (size_t i = 0; ok && i < list.paths.count; i++) {
        const char *path = list.paths.items[i];
        request->progress(path, (int64_t)i, (int64_t)list.paths.count);
        sqlite3 *db;
        ok = open_source(path, &db, error) && merge_file(&merge, db, path, error);
        if (!ok)
            error_prefix(error, "%s", path);
        sqlite3_close(db);
    }
    intern_free(&merge.ranks);
    files_free(&list);
    return ok;
}

const struct importer merge_importer = {"memprof databases, named one by one", recognises,
                                        read_databases};
