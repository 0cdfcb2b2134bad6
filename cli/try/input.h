/* Gives every run of a command the same standard input as the first. A file is read again from
 * where it stood. What comes through a pipe is kept and played again; it is read only as fast as
 * the program takes it, so it may be endless or silent. A terminal is replaced by /dev/null. */
#pragma once

#include "schema/util/error.h"

#include <sys/types.h>

struct input {
    const char *path; /* for the program to open; NULL where it shares our stdin */
    off_t file_start; /* where it does */

    /* Only for a pipe; otherwise `kept` is -1. */
    char reader_path[32];
    int kept, reader, writer;
    off_t kept_bytes, played_bytes;
    bool has_ended;
};

/* Any files go into `folder`. Close the input whether or not this succeeds. */
bool input_open(struct input *input, const char *folder, struct error *error);
void input_close(struct input *input);

/* Before each run. It may change `path`. */
bool input_rewind(struct input *input, struct error *error);

/* Now and then once the program has started. It never waits. */
void input_play(struct input *input);
