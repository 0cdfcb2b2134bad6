#include "collectors/cupti/tracer/tracer.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum { BUFFER_BYTES = 256 * 1024, LONGEST_NAME_BYTES = 16 * 1024, LONGEST_LINE_BYTES = 17 * 1024 };

struct name {
    UT_hash_handle hh;
    uint32_t id;
    char text[];
};

struct control *control;

/* Not stdio, whose buffer a forked child would write a second time. */
static struct {
    pthread_mutex_t lock;
    char path[PATH_MAX];
    struct name *names;
    size_t used_bytes;
    bool broken;
    char buffer[BUFFER_BYTES];
} output = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local int own_thread_id;

int thread_id(void)
{
    if (!own_thread_id)
        own_thread_id = gettid();
    return own_thread_id;
}

/* Opens the file each time, because programs close descriptors that they do not know. After a
 * failed write the log stays cut off there, which its reader reports. */
static void write_buffer(void)
{
    if (output.used_bytes && !output.broken) {
        int file = open(output.path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
        output.broken =
            file < 0 || write(file, output.buffer, output.used_bytes) != (ssize_t)output.used_bytes;
        if (file >= 0)
            close(file);
    }
    output.used_bytes = 0;
}

static char *room_for_line(void)
{
    if (output.used_bytes + LONGEST_LINE_BYTES + 1 > BUFFER_BYTES)
        write_buffer();
    return output.buffer + output.used_bytes;
}

static void end_line(int length)
{
    output.used_bytes += length < LONGEST_LINE_BYTES ? length : LONGEST_LINE_BYTES - 1;
    output.buffer[output.used_bytes++] = '\n';
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&output.lock);
    end_line(vsnprintf(room_for_line(), LONGEST_LINE_BYTES, format, arguments));
    pthread_mutex_unlock(&output.lock);
    va_end(arguments);
}

void log_flush(void)
{
    pthread_mutex_lock(&output.lock);
    write_buffer();
    pthread_mutex_unlock(&output.lock);
}

static struct name *add_name(const char *text, size_t length)
{
    struct name *name = malloc(sizeof *name + length);
    if (!name)
        return NULL;
    memcpy(name->text, text, length);
    name->id = HASH_COUNT(output.names) + 1;
    HASH_ADD_KEYPTR(hh, output.names, name->text, length, name);
    if (!name->hh.tbl) {
        free(name);
        return NULL;
    }
    char *line = room_for_line();
    int prefix = sprintf(line, "name\t%u\t", name->id);
    for (size_t i = 0; i < length; i++)
        line[prefix + i] = text[i] == '\t' || text[i] == '\n' ? ' ' : text[i];
    end_line(prefix + (int)length);
    return name;
}

uint32_t log_name(const char *text, bool *added)
{
    size_t length = strnlen(text, LONGEST_NAME_BYTES);
    struct name *name;
    pthread_mutex_lock(&output.lock);
    HASH_FIND(hh, output.names, text, length, name);
    if (added)
        *added = !name;
    if (!name)
        name = add_name(text, length);
    pthread_mutex_unlock(&output.lock);
    return name ? name->id : 0;
}

static void choose_path(void)
{
    static char folder[PATH_MAX];
    if (!folder[0])
        snprintf(folder, sizeof folder, "%s", getenv(CAPTURE_VARIABLE));
    snprintf(output.path, sizeof output.path, "%s/%d.cuda", folder, getpid());
}

/* The parent's names are abandoned, not freed: another thread may have been changing them. */
static void start_afresh_in_child(void)
{
    pthread_mutex_init(&output.lock, NULL);
    output.names = NULL;
    output.used_bytes = 0;
    own_thread_id = 0;
    choose_path();
}

static void open_once(void)
{
    const char *folder = getenv(CAPTURE_VARIABLE);
    control = folder ? control_attach(folder) : NULL;
    if (!control)
        return;
    choose_path();
    pthread_atfork(NULL, NULL, start_afresh_in_child);
}

bool log_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    return control != NULL;
}
