/* Recording one run of a program, for `record`, `sweep` and `try`. */
#pragma once

#include "cli/import_device.h"
#include "collectors/record/recorder.h"
#include "schema/query.h"

struct record_request {
    const char *name;                /* NULL for one made from the command */
    const char *note;                /* shown with every report, or NULL */
    int64_t batch;                   /* or UNKNOWN */
    const struct recorder *recorder; /* NULL to have one chosen */
    struct recorder_options options; /* `tell` may be NULL */
    struct device_choice device;     /* zeroed for the figures that the driver gives */
    const char *database_path;       /* opened for storing, where no open database is given */
    const char *keep_capture;        /* a folder to make and leave the raw capture in, or NULL */
    /* For a supervised run: asked, with the supervisor's context, once the program has ended. */
    bool (*is_worth_storing)(void *context, int exit_status);
};

struct record_result {
    int64_t session_id; /* UNKNOWN where the program did nothing on a device */
    int exit_status;    /* as a shell would give it */
    bool has_run;
};

/* The one that $MEMPROF_RECORDER names, else the one that suits this machine and `command`, which
 * ends with NULL and may be empty. NULL for an unknown name. */
const struct recorder *recorder_choose(const char *const *command, struct error *error);

/* `db` may be NULL. Unless the run is supervised, says on stderr what was stored, or why nothing
 * was. A program that fails is no failure here; one that cannot be started, or a session that
 * cannot be stored, is. */
bool record_session(sqlite3 *db, const struct record_request *request, struct record_result *result,
                    struct error *error);

/* A command ends with NULL, and the caller frees what these give. */

/* Quoted so that a shell would run it again. */
char *command_text(char **command);

/* The script that an interpreter or launcher runs, else the program itself. */
char *default_session_name(char **command);

bool command_has(char **command, const char *placeholder);
text_list command_with(char **command, const char *placeholder, const char *value);
