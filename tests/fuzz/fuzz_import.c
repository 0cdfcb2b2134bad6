/* Imports and analyses a folder, as `memprof import` does, so that every reader of files is
 * reached. The input is the folder's files as `tail -v` prints them, each after "==> PATH <==". */
#include "tests/fuzz/fuzz.h"

#include "analyzers/analyze.h"
#include "cli/import_source.h"
#include "schema/migrate.h"
#include "schema/store.h"
#include "schema/util/memory.h"

#include <assert.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define OPENING "==> "
#define CLOSING " <==\n"

static void write_file(const char *folder, const char *name, const char *bytes, size_t count)
{
    if (strstr(name, ".."))
        return;
    char *path = text_format("%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    if (file) {
        fwrite(bytes, 1, count, file);
        fclose(file);
    }
    free(path);
}

static const char *find(const char *start, const char *end, const char *text)
{
    return memmem(start, end - start, text, strlen(text));
}

static void unpack(const char *folder, const char *rest, const char *end)
{
    enum { MAX_NAME_BYTES = 200 };
    for (const char *opening, *closing;
         (opening = find(rest, end, OPENING)) &&
         (closing = find(opening + strlen(OPENING), end, CLOSING));) {
        const char *name = opening + strlen(OPENING), *content = closing + strlen(CLOSING);
        const char *next = find(content, end, "\n" OPENING);
        rest = next ? next : end;
        char *copy = text_format("%.*s", (int)fmin(closing - name, MAX_NAME_BYTES), name);
        write_file(folder, copy, content, rest - content);
        free(copy);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void ignore_progress(const char *path, int64_t done_bytes, int64_t total_bytes)
{
    (void)path, (void)done_bytes, (void)total_bytes;
}

/* A reader may refuse its input, but what it accepts must be fit to store and to analyse. */
static void import(sqlite3 *db, const struct importer *importer, const char *folder)
{
    struct error error = {0};
    bool ok = store_begin(db, &error);
    struct import_request request = {&folder, 1, writer_begin(db, "fuzz", NULL, UNKNOWN), NULL,
                                     ignore_progress};
    bool accepted = importer->read(&request, &error);
    assert(accepted || error.message[0]);
    int64_t session_id;
    ok = writer_end(request.writer, &session_id, &error) && ok &&
         (!accepted || analyze_session(db, session_id, &error));
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    assert(ok);
    store_finish(db, false, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    static sqlite3 *db;
    struct error error;
    char folder[] = P_tmpdir "/memprof-fuzz-XXXXXX";
    if (!db && (sqlite3_open(":memory:", &db) != SQLITE_OK || !format_update(db, &error)))
        abort();
    if (!mkdtemp(folder))
        abort();
    unpack(folder, (const char *)data, (const char *)data + size_bytes);
    const struct importer *importer = importer_for_paths(&(const char *){folder}, 1, &error);
    if (importer)
        import(db, importer, folder);
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
}
