#include "cli/record.h"

#include "cli/database.h"
#include "cli/message.h"
#include "schema/util/sentence.h"
#include "schema/util/shell.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

/* The first that suits is taken. Where none does, the first, whose checks say what is missing. */
static const struct recorder *const recorders[] = {&cupti_recorder, &torch_npu_recorder,
                                                   &msprof_recorder};

struct finished_run {
    const struct importer *importer;
    const char *folder;
    const struct device_choice *device;
    const char *note;
};

/* The capture that is being stored, or NULL. */
static const char *unstored_folder;

const struct recorder *recorder_choose(const char *const *command, struct error *error)
{
    const char *name = getenv(RECORDER_VARIABLE);
    bool is_named = name && name[0];
    for (size_t i = 0; i < COUNT_OF(recorders); i++)
        if (is_named ? strcasecmp(name, recorders[i]->name) == 0 : recorders[i]->suits(command))
            return recorders[i];
    if (!is_named)
        return recorders[0];
    error_set(error, RECORDER_VARIABLE " is '%s'; unset it, or use cupti, torch_npu or msprof",
              name);
    return NULL;
}

char *command_text(char **command)
{
    struct sentence text = {0};
    for (char **word = command; *word; word++) {
        char *quoted = shell_word(*word);
        sentence_list(&text, " ", "%s", quoted);
        free(quoted);
    }
    return text.text;
}

char *default_session_name(char **command)
{
    for (char **word = command + 1; *word; word++) {
        const char *name = basename(*word), *extension = strrchr(name, '.');
        if (extension && extension > name && strcmp(extension, ".py") == 0)
            return text_format("%.*s", (int)(extension - name), name);
    }
    return text_copy(basename(command[0]));
}

bool command_has(char **command, const char *placeholder)
{
    for (char **word = command; *word; word++)
        if (strstr(*word, placeholder))
            return true;
    return false;
}

text_list command_with(char **command, const char *placeholder, const char *value)
{
    text_list words = {0};
    for (char **word = command; *word; word++)
        *ARRAY_PUSH(&words) = text_replace(*word, placeholder, value);
    *ARRAY_PUSH(&words) = NULL;
    return words;
}

static void ignore_progress(const char *path, int64_t done_bytes, int64_t total_bytes)
{
    (void)path, (void)done_bytes, (void)total_bytes;
}

static bool collect(struct writer *writer, void *context, struct error *error)
{
    const struct finished_run *run = context;
    struct import_request request = {&run->folder, 1, writer, .progress = ignore_progress};
    if (run->note)
        writer_note(writer, NOTE_INFO, "%s", run->note);
    return run->importer->read(&request, error) && device_choice_apply(run->device, writer, error);
}

/* Also runs at exit, as when memory has run out, so it allocates nothing. Without its control file
 * the folder is not taken for an abandoned one and removed. */
static void keep_unstored_capture(void)
{
    if (!unstored_folder)
        return;
    char control_path[PATH_MAX];
    snprintf(control_path, sizeof control_path, "%s/" CONTROL_FILE, unstored_folder);
    unlink(control_path);
    fprintf(stderr, "memprof: the capture is kept; `memprof import %s` stores it\n",
            unstored_folder);
    unstored_folder = NULL;
}

static bool announce(sqlite3 *db, int64_t session_id, const char *name, struct error *error)
{
    if (!database_print_notes(db, session_id, error))
        return false;
    message("stored session %" PRId64 " (%s); `memprof report` shows it", session_id, name);
    return true;
}

static bool store(sqlite3 *db, const struct record_request *request,
                  const struct recorder *recorder, const char *folder, int64_t *session_id,
                  struct error *error)
{
    static bool is_registered;
    is_registered = is_registered || atexit(keep_unstored_capture) == 0;
    unstored_folder = folder;
    char *name =
        request->name ? text_copy(request->name) : default_session_name(request->options.program);
    char *command = command_text(request->options.program);
    struct finished_run run = {recorder->importer, folder, &request->device, request->note};
    struct new_session session = {name, command, request->batch, collect, &run};
    sqlite3 *own = NULL;
    bool ok = (db || store_open(request->database_path, STORE_CREATE, &own, error)) &&
              database_add_session(db ? db : own, &session, session_id, error);
    if (!ok) {
        *session_id = UNKNOWN;
        keep_unstored_capture();
    }
    unstored_folder = NULL;
    ok = ok && (request->options.supervisor || announce(db ? db : own, *session_id, name, error));
    sqlite3_close(own);
    free(command);
    free(name);
    return ok;
}

static void explain_no_session(const struct record_request *request,
                               const struct recorder *recorder, const char *folder)
{
    const struct schedule_options *schedule = &request->options.schedule;
    char *reason = recorder->explain_emptiness(folder);
    if (reason)
        message("no session stored: %s", reason);
    else if (schedule->delay_ns || schedule->duration_ns || schedule->paused)
        message("no session stored: the program did no work on %s while recording was on",
                recorder->device);
    else
        message("no session stored: the program did no work on %s", recorder->device);
    free(reason);
}

bool record_session(sqlite3 *db, const struct record_request *request, struct record_result *result,
                    struct error *error)
{
    *result = (struct record_result){UNKNOWN, EXIT_FAILURE};
    const struct recorder *recorder =
        request->recorder ? request->recorder
                          : recorder_choose((const char *const *)request->options.program, error);
    struct capture_folder folder;
    if (!recorder || !folder_create(&folder, request->keep_capture, error))
        return false;
    struct recorder_options options = request->options;
    options.tell = options.tell ? options.tell : message;
    struct recording recording = {EXIT_FAILURE};
    bool ran = recorder->run(&options, &folder, &recording, error), ok = ran;
    result->exit_status = recording.status;
    result->has_run = ran;
    if (ran && options.supervisor &&
        !request->is_worth_storing(options.supervisor->context, recording.status))
        recording.has_tasks = recording.has_raw_data = false;
    if (ran && recording.has_tasks)
        ok = store(db, request, recorder, folder.path, &result->session_id, error);
    else if (ran && recording.has_raw_data)
        ok = FAIL(error, "no session stored: nothing was exported");
    else if (ran && !options.supervisor)
        explain_no_session(request, recorder, folder.path);
    bool is_unstored = recording.has_tasks && !is_known(result->session_id);
    folder_close(&folder, ran && (request->keep_capture || recording.has_raw_data || is_unstored));
    return ok;
}
