/* The tracer's life: starting, following the recorder's switch, and ending. */
#include "collectors/cupti/tracer/tracer.h"

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Called by the CUDA driver, from within cuInit. */
EXPORTED int InitializeInjection(void);

/* Called by the Python module. `repeats` is -1 for a call whose ops are being collected. */
EXPORTED void memprof_pass_begins(int repeats);
EXPORTED void memprof_request_look(void);
EXPORTED void memprof_yield_cupti(void);
EXPORTED void memprof_process_ends(void); /* by a way that skips exit handlers */

/* CUPTI numbered 12.0 as 18, and from 13.0 on as 130000. */
enum { OLDEST_CUPTI_VERSION = 18, FIRST_UNKNOWN_CUPTI_VERSION = 140000 };

enum { POLL_NS = 10 * NS_PER_MS, POLLS_PER_FLUSH = 10, POLLS_PER_RECORDER_CHECK = 200 };

struct tracer_functions nvidia;

static pthread_mutex_t switch_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int attached_pid; /* 0 until CUPTI is ours, and again once it is not */
static atomic_bool yielded;
static atomic_bool is_held;
static bool watches_launches;

bool cupti_check(CUptiResult result, const char *what)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = "an unknown error";
    nvidia.cuptiGetResultString(result, &name);
    log_line("note\tCUPTI could not %s: %s.", what, name);
    return false;
}

/* A forked child inherits our state but cannot use CUDA. */
static bool is_attached(void)
{
    return attached_pid && attached_pid == getpid();
}

static void set_tracing(bool on)
{
    if (watches_launches != on) {
        watches_launches = on;
        callbacks_watch_launches(on);
    }
    activity_enable(on && !is_held);
}

/* The wait is bounded, since the lock's holder may be waiting in CUPTI for our callback to end. */
void tracer_hold_tasks(bool hold)
{
    if (is_held == hold || !is_attached() || callbacks_in_capture())
        return;
    is_held = hold;
    struct timespec deadline = {.tv_sec = clock_ns(CLOCK_REALTIME) / NS_PER_S + 2};
    if (pthread_mutex_timedlock(&switch_lock, &deadline) != 0)
        return;
    if (attached_pid)
        set_tracing(watches_launches);
    pthread_mutex_unlock(&switch_lock);
}

static void follow_recorder(bool flush)
{
    pthread_mutex_lock(&switch_lock);
    if (attached_pid && !callbacks_in_capture()) {
        set_tracing(control->tracing);
        if (flush)
            activity_flush(false);
    }
    pthread_mutex_unlock(&switch_lock);
}

static void detach(bool hand_over)
{
    if (!is_attached())
        return;
    pthread_mutex_lock(&switch_lock);
    if (attached_pid) {
        attached_pid = 0;
        activity_flush(true);
        if (hand_over) {
            set_tracing(false);
            callbacks_unsubscribe();
        }
        log_line("end");
        log_flush();
    }
    pthread_mutex_unlock(&switch_lock);
}

void memprof_process_ends(void)
{
    detach(false);
}

static void *watch(void *folder)
{
    for (unsigned polls = 1; attached_pid; polls++) {
        bool was_tracing = control->tracing;
        sleep_ns(POLL_NS);
        if (was_tracing && !control->tracing)
            sleep_ns(POLL_NS); /* a busy program does better to switch off at its next launch */
        bool flush = polls % POLLS_PER_FLUSH == 0;
        follow_recorder(flush);
        if (flush)
            log_flush();
        if (polls % POLLS_PER_RECORDER_CHECK == 0 && !control_has_recorder(folder)) {
            control->tracing = false;
            detach(true);
        }
    }
    free(folder);
    return NULL;
}

/* With every signal blocked, so that they still go to the program's own threads. */
static void start_watcher(void)
{
    const char *variable = getenv(CAPTURE_VARIABLE);
    char *folder = variable ? strdup(variable) : NULL;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (folder && pthread_create(&thread, NULL, watch, folder) == 0)
        pthread_detach(thread);
    else
        free(folder);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int find_loaded_cupti(struct dl_phdr_info *object, size_t size_bytes, void *path)
{
    (void)size_bytes;
    if (strncmp(basename(object->dlpi_name), "libcupti", strlen("libcupti")) != 0)
        return 0;
    *(const char **)path = object->dlpi_name;
    return 1;
}

/* The program's own CUPTI comes first: two copies in one process break each other. */
static bool load_functions(struct tracer_functions *functions)
{
    const char *loaded = NULL, *missing = NULL;
    dl_iterate_phdr(find_loaded_cupti, &loaded);
    void *library = loaded ? dlopen(loaded, RTLD_NOW | RTLD_NOLOAD) : cupti_open_installed();
    if (!library) {
        log_line("note\tlibcupti was not found, so the program was not traced. Install the CUDA "
                 "toolkit's CUPTI, or set MEMPROF_CUPTI to the library's path.");
        return false;
    }
    TRACER_CUPTI_FUNCTIONS(SYMBOL_LOAD)
    library = dlopen("libcuda.so.1", RTLD_NOW);
    SYMBOL_LOAD(cuDeviceGetUuid)

    uint32_t version = 0;
    if (!missing)
        functions->cuptiGetVersion(&version);
    if (version >= OLDEST_CUPTI_VERSION && version < FIRST_UNKNOWN_CUPTI_VERSION)
        return true;
    log_line("note\tThe program was not traced: memprof reads the records of CUPTI 12 and 13, and "
             "%s is another version.",
             loaded ? loaded : "the installed libcupti");
    return false;
}

/* The only variables of the program's that a recording keeps. */
static const char *launcher_rank(void)
{
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const char *value = getenv(names[i]);
        if (value && !value[strspn(value, "0123456789")])
            return value;
    }
    return "";
}

static void attach(void)
{
    log_line("begin\t%s", launcher_rank());
    if (!yielded && load_functions(&nvidia) && callbacks_subscribe() && activity_register()) {
        attached_pid = getpid();
        control->processes++;
        follow_recorder(false);
        atexit(memprof_process_ends);
        start_watcher();
    } else {
        log_line("end");
    }
    log_flush();
}

int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (log_open())
        pthread_once(&once, attach);
    return 1;
}

void memprof_pass_begins(int repeats)
{
    if (!is_attached() || callbacks_in_capture())
        return;
    tracer_hold_tasks(false);
    follow_recorder(false);
    pacing_pass(pacing_device(NULL), repeats);
}

void memprof_request_look(void)
{
    if (!is_attached())
        return;
    pacing_request_look();
    follow_recorder(false);
}

void memprof_yield_cupti(void)
{
    if (!log_open() || atomic_exchange(&yielded, true))
        return;
    log_line("yield\t%lld", (long long)clock_ns(CLOCK_REALTIME));
    detach(true);
    log_flush();
}
