/* The bytes of an input file, plain or gzipped, within the limits that memprof-import(1) states. */
#pragma once

#include "schema/util/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    INPUT_MAX_GIB = 64,        /* of one file, decompressed */
    INPUT_MAX_EXPANSION = 500, /* decompressed bytes for each on disk, ... */
    INPUT_FREE_MIB = 128,      /* ... once there are more than this */
    INPUT_MAX_FIELD_MIB = 16,  /* one JSON string or CSV cell; the parsers enforce it */
};

enum stream_status {
    STREAM_DATA,
    STREAM_END,
    STREAM_CUT_OFF, /* the gzip data stops early; what came before is good */
    STREAM_FAILED,  /* unreadable, corrupt or past a limit */
};

typedef void stream_progress(const char *path, int64_t done_bytes, int64_t total_bytes);

struct stream;

/* NULL on failure. `progress` may be NULL. `path` must outlast the stream. Errors name the file. */
struct stream *stream_open(const char *path, stream_progress *progress, struct error *error);
void stream_close(struct stream *stream);

/* With STREAM_DATA, gives the next bytes, which last until the next call. Sets `error` only with
 * STREAM_FAILED. */
enum stream_status stream_next(struct stream *stream, const char **bytes, size_t *count,
                               struct error *error);

/* How many decompressed bytes have been given so far. */
int64_t stream_offset(const struct stream *stream);

/* For judging a file by content: fills `text` with its first decompressed bytes and a NUL, and
 * gives their number, which is 0 for a folder or a file that cannot be read. */
size_t stream_peek(const char *path, char *text, size_t capacity);

/* Whether `text` lies within the file's first `head_bytes`. */
bool stream_head_has(const char *path, size_t head_bytes, const char *text);
