#include "cli/try/input.h"

#include "schema/util/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 16, PIPE_BYTES = 1 << 20 };

bool input_open(struct input *input, const char *folder, struct error *error)
{
    *input = (struct input){"/dev/null", .kept = -1, .reader = -1, .writer = -1};
    struct stat status;
    if (isatty(STDIN_FILENO) || fstat(STDIN_FILENO, &status) != 0)
        return true;
    if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) {
        input->path = NULL;
        input->file_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
        return true;
    }
    char *kept_path = text_format("%s/input", folder);
    input->kept = open(kept_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(kept_path);
    return input->kept >= 0 || FAIL(error, "cannot write in %s: %m", folder);
}

static void close_pipe(struct input *input)
{
    if (input->writer >= 0) {
        close(input->reader);
        close(input->writer);
    }
    input->writer = -1;
}

void input_close(struct input *input)
{
    close_pipe(input);
    if (input->kept >= 0)
        close(input->kept);
}

bool input_rewind(struct input *input, struct error *error)
{
    if (!input->path)
        lseek(STDIN_FILENO, input->file_start, SEEK_SET);
    if (input->kept < 0)
        return true;
    close_pipe(input);
    input->played_bytes = 0;
    /* With a named pipe, a program that opens /dev/stdin after the last write would wait for ever.
     * We keep the reading end too, so that no write is a SIGPIPE. */
    int ends[2];
    if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0)
        return FAIL(error, "cannot make a pipe: %m");
    input->reader = ends[0];
    input->writer = ends[1];
    snprintf(input->reader_path, sizeof input->reader_path, "/proc/self/fd/%d", input->reader);
    input->path = input->reader_path;
    fcntl(input->writer, F_SETPIPE_SZ, PIPE_BYTES);
    return true;
}

static void keep_more(struct input *input, char chunk[CHUNK_BYTES])
{
    if (input->has_ended || poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) <= 0)
        return;
    ssize_t bytes = read(STDIN_FILENO, chunk, CHUNK_BYTES);
    if (bytes > 0)
        bytes = pwrite(input->kept, chunk, bytes, input->kept_bytes);
    input->has_ended = bytes <= 0;
    input->kept_bytes += bytes > 0 ? bytes : 0;
}

void input_play(struct input *input)
{
    char chunk[CHUNK_BYTES];
    for (int round = 0; input->writer >= 0 && round < PIPE_BYTES / CHUNK_BYTES; round++) {
        if (input->played_bytes == input->kept_bytes)
            keep_more(input, chunk);
        ssize_t bytes = pread(input->kept, chunk, sizeof chunk, input->played_bytes);
        if (bytes <= 0 && input->has_ended)
            close_pipe(input);
        if (bytes <= 0 || (bytes = write(input->writer, chunk, bytes)) <= 0)
            return;
        input->played_bytes += bytes;
    }
}
