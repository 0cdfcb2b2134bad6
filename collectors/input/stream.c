#include "collectors/input/stream.h"

#include "schema/util/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { CHUNK_BYTES = 256 * 1024, ZLIB_BUFFER_BYTES = 64 * 1024 };

struct stream {
    gzFile file;
    const char *path;
    stream_progress *progress;
    int64_t disk_bytes;
    int64_t offset;
    char chunk[CHUNK_BYTES];
};

/* Files are read more than once, so a pipe will not do; opening one could also block. */
static gzFile open_regular_file(const char *path, int64_t *disk_bytes, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        error_set(error, "%s: not a regular file", path);
        return NULL;
    }
    gzFile file = exists ? gzopen(path, "rbe") : NULL;
    if (file)
        *disk_bytes = status.st_size;
    else
        error_set(error, "%s: %s", path, strerror(errno));
    return file;
}

struct stream *stream_open(const char *path, stream_progress *progress, struct error *error)
{
    int64_t disk_bytes;
    gzFile file = open_regular_file(path, &disk_bytes, error);
    if (!file)
        return NULL;
    gzbuffer(file, ZLIB_BUFFER_BYTES);
    struct stream *stream = allocate(1, sizeof *stream);
    stream->file = file;
    stream->path = path;
    stream->progress = progress;
    stream->disk_bytes = disk_bytes;
    return stream;
}

void stream_close(struct stream *stream)
{
    if (stream)
        gzclose(stream->file);
    free(stream);
}

static bool within_limits(const struct stream *stream, int64_t used_disk_bytes, struct error *error)
{
    if (stream->offset > (int64_t)INPUT_MAX_GIB << 30)
        return FAIL(error, "%s: holds more than the limit of %d GiB; profile fewer steps",
                    stream->path, INPUT_MAX_GIB);
    if (stream->offset > (int64_t)INPUT_FREE_MIB << 20 &&
        stream->offset / INPUT_MAX_EXPANSION > used_disk_bytes)
        return FAIL(error,
                    "%s: expands past the limit of %d times its size; "
                    "if it really is a profile, gunzip it first",
                    stream->path, INPUT_MAX_EXPANSION);
    return true;
}

static enum stream_status why_it_stopped(const struct stream *stream, struct error *error)
{
    int code;
    gzerror(stream->file, &code);
    if (code == Z_OK)
        return STREAM_END;
    if (code == Z_BUF_ERROR)
        return STREAM_CUT_OFF;
    error_set(error, "%s: after byte %" PRId64 ": %s", stream->path, stream->offset,
              code == Z_ERRNO ? strerror(errno) : "the gzip data is corrupt; copy the file again");
    return STREAM_FAILED;
}

enum stream_status stream_next(struct stream *stream, const char **bytes, size_t *count,
                               struct error *error)
{
    int got = gzread(stream->file, stream->chunk, sizeof stream->chunk);
    if (got <= 0)
        return why_it_stopped(stream, error);
    stream->offset += got;
    int64_t used_disk_bytes = gzoffset(stream->file);
    if (!within_limits(stream, used_disk_bytes, error))
        return STREAM_FAILED;
    if (stream->progress)
        stream->progress(stream->path, used_disk_bytes, stream->disk_bytes);
    *bytes = stream->chunk;
    *count = got;
    return STREAM_DATA;
}

int64_t stream_offset(const struct stream *stream)
{
    return stream->offset;
}

size_t stream_peek(const char *path, char *text, size_t capacity)
{
    struct error ignored;
    int64_t disk_bytes;
    gzFile file = open_regular_file(path, &disk_bytes, &ignored);
    size_t count = 0;
    if (file) {
        count = gzfread(text, 1, capacity - 1, file);
        gzclose(file);
    }
    text[count] = '\0';
    return count;
}

bool stream_head_has(const char *path, size_t head_bytes, const char *text)
{
    char *head = allocate(head_bytes, 1);
    bool found = memmem(head, stream_peek(path, head, head_bytes), text, strlen(text));
    free(head);
    return found;
}
