/* A CUDA program for the mock GPUs. It does what its arguments say, in order: see verbs[]. */
#include "tests/mock/mock.h"

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_NS = 5 * NS_PER_MS, MOST_POLLS = 6000, SYNCS = 20, OWN_STATUS = 42, HUNG_S = 30 };

#define WAIT_UNTIL(condition)                                                                      \
    for (int polls = 0; !(condition); polls++)                                                     \
    polls < MOST_POLLS ? sleep_ns(POLL_NS) : abort()

static const char *operand; /* what follows the verb's colon */
static int kernels_launched;
static bool is_pytorch;

static void *find_in_tracer(const char *function)
{
    return dlsym(dlopen(getenv("MEMPROF_TRACER"), RTLD_NOW), function);
}

static void act_as_pytorch(void)
{
    is_pytorch = true;
}

static void warn_of_capture(void)
{
    if (is_pytorch)
        ((void (*)(void))find_in_tracer("memprof_capture_begins"))();
}

static void warn_of_replay(void)
{
    if (is_pytorch)
        ((void (*)(void))find_in_tracer("memprof_thread_will_replay"))();
}

static void run_layer(const char *layer, const char *kernel, int64_t read_bytes)
{
    nvtxRangePushA(layer);
    mock_launch(kernel, read_bytes);
    nvtxRangePop();
    kernels_launched++;
}

static void run_model(void)
{
    if (is_pytorch && mock_is_tracing())
        ((void (*)(int))find_in_tracer("memprof_pass_begins"))(0);
    run_layer("big", "_Z6matmulPKfPf", 400000000);
    run_layer("small", "relu", 50000000);
}

/* As the Python module announces them: the first and third calls have their ops logged. */
static void call_model(void)
{
    static int calls;
    ((void (*)(int))find_in_tracer("memprof_pass_begins"))(calls == 0 || calls == 2 ? -1 : calls);
    calls++;
    run_model();
}

static void capture_only(void)
{
    warn_of_capture();
    mock_begin_capture();
    run_model();
    mock_end_capture();
}

static void capture(void)
{
    capture_only();
    mock_instantiate();
}

static void replay(void)
{
    warn_of_replay();
    mock_replay();
}

static void replay_until_untraced(void)
{
    WAIT_UNTIL((replay(), !mock_is_tracing()));
}

/* Several times, since the tracer's own thread may be in the way. */
static void synchronize(void)
{
    for (int i = 0; i < SYNCS; i++) {
        mock_synchronize();
        sleep_ns(POLL_NS);
    }
}

static void signal_recorder(void)
{
    const struct control *control = control_attach(getenv(CAPTURE_VARIABLE));
    bool was_tracing = control->tracing;
    kill(getppid(), SIGUSR1);
    WAIT_UNTIL(control->tracing != was_tracing);
}

static void switch_recording(void)
{
    bool was_tracing = mock_is_tracing();
    signal_recorder();
    WAIT_UNTIL(mock_is_tracing() != was_tracing);
}

static int kernels_in_capture(void)
{
    char line[256];
    snprintf(line, sizeof line, "%s/%d.cuda", getenv(CAPTURE_VARIABLE), getpid());
    FILE *log = fopen(line, "r");
    int count = 0;
    while (log && fgets(line, sizeof line, log))
        count += strncmp(line, "kernel\t", strlen("kernel\t")) == 0;
    if (log)
        fclose(log);
    return count;
}

static void await_flush(void)
{
    WAIT_UNTIL(kernels_in_capture() == kernels_launched);
}

static void await_file(void)
{
    WAIT_UNTIL(access(operand, F_OK) == 0);
}

static void say(void)
{
    puts(operand);
    fflush(stdout);
}

static void describe_graph(void)
{
    puts(mock_graph_was_built_under_tracing() ? "slowed" : "clean");
}

static void describe_cupti(void)
{
    puts(mock_is_attached() ? "stayed" : "left");
}

static void die(void)
{
    raise(SIGKILL);
}

static void block(void)
{
    mock_block(2 * NS_PER_MS);
}

static void request_pause(void)
{
    ((void (*)(int))find_in_tracer("memprof_request_pause"))(60000);
    const struct control *control = control_attach(getenv(CAPTURE_VARIABLE));
    WAIT_UNTIL(!control->tracing);
}

static void request_window(void)
{
    ((void (*)(void))find_in_tracer("memprof_request_window"))();
}

static void resume(void)
{
    request_window();
    WAIT_UNTIL(mock_is_tracing());
}

static void begin_tracing(void)
{
    ((void (*)(void))find_in_tracer("memprof_begin_tracing"))();
}

static void yield_cupti(void)
{
    ((void (*)(void))find_in_tracer("memprof_yield_cupti"))();
}

static void describe_tracing(void)
{
    puts(mock_is_tracing() ? "on" : "off");
}

/* Spends its time in the tracer, in CUPTI and in malloc(), with names that are new and known. */
static void *launch_for_ever(void *unused)
{
    for (unsigned count = 0;; count++) {
        char *name = malloc(4096);
        sprintf(name, "range %u", count % 2 ? count : 0);
        nvtxRangePushA(name);
        mock_launch_empty();
        nvtxRangePop();
        mock_synchronize();
        free(name);
    }
    return unused;
}

static void start_launching_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, launch_for_ever, NULL);
    pthread_detach(thread);
}

static void leave(void)
{
    exit(OWN_STATUS); /* NOLINT(bugprone-signal-handler): programs do this */
}

static void leave_from_handler(int signal)
{
    (void)signal;
    leave();
}

/* These three take the microseconds for which to launch first. */
static int64_t operand_us(void)
{
    return strtol(operand, NULL, 10);
}

static void launch_until_signal(void)
{
    signal(SIGALRM, leave_from_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = operand_us()}, NULL);
    launch_for_ever(NULL);
}

static void *leave_later(void *unused)
{
    sleep_ns(operand_us() * NS_PER_US);
    leave();
    return unused;
}

static void launch_until_thread_exits(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, leave_later, NULL);
    launch_for_ever(NULL);
}

static void exit_while_thread_launches(void)
{
    start_launching_thread();
    leave_later(NULL);
}

static void exit_inside_cupti(void)
{
    signal(SIGALRM, leave_from_handler);
    mock_raise_in_cupti(SIGALRM, strcmp(operand, "launch") == 0);
}

/* Gives the watcher thread both a reason to call CUPTI and the time to do so. */
static void expect_no_request(void)
{
    int requests = mock_cupti_requests();
    control_attach(getenv(CAPTURE_VARIABLE))->tracing = false;
    sleep_ns(200 * NS_PER_MS);
    if (mock_cupti_requests() != requests)
        abort();
}

static void add_handler_of_cupti(void)
{
    atexit(expect_no_request);
}

static void add_handler_that_launches(void)
{
    atexit(run_model);
}

/* The child does all that a PyTorch data worker might. */
static void fork_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(HUNG_S);
        int requests = mock_cupti_requests();
        nvtxRangePushA("child");
        nvtxRangePop();
        request_window();
        yield_cupti();
        exit(mock_cupti_requests() == requests ? OWN_STATUS : EXIT_FAILURE);
    }
    if (waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
        WEXITSTATUS(status) != OWN_STATUS)
        abort();
}

static void *obey(void *argument);

static void obey_on_new_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, obey, (char *)operand);
    pthread_join(thread, NULL);
}

/* VERB:N does it N times. */
static const struct {
    const char *name;
    void (*run)(void);
} verbs[] = {
    {"steps", run_model}, /* layer `big` reads 400 MB, and layer `small` 50 MB */
    {"calls", call_model},
    {"empty", mock_launch_empty},
    {"capture", capture},
    {"discard", capture_only},
    {"instantiate", mock_instantiate},
    {"replay", replay},
    {"unannounced", mock_replay}, /* as from another library */
    {"outlast", replay_until_untraced},
    {"endless", mock_launch_endless},
    {"context", mock_create_context},
    {"sync", synchronize},
    {"pytorch", act_as_pytorch}, /* from now on, tells the tracer what the Python module would */
    {"warn", warn_of_capture},
    {"register", warn_of_replay},
    {"begin", mock_begin_capture},
    {"end", mock_end_capture},
    {"signal", switch_recording}, /* under --paused; waits until the tracer has followed */
    {"pause", signal_recorder},   /* the same without that wait */
    {"flushed", await_flush},
    {"wait", await_file},           /* wait:FILE */
    {"say", say},                   /* say:TEXT */
    {"thread", obey_on_new_thread}, /* thread:VERB */
    {"graph", describe_graph},
    {"cupti", describe_cupti},
    {"die", die},
    {"destroy", mock_destroy_graph},
    {"block", block},
    {"request_pause", request_pause},
    {"resume", resume},
    {"begin_tracing", begin_tracing},
    {"yield", yield_cupti},
    {"tracing", describe_tracing},
    {"background", start_launching_thread},
    {"fork", fork_child},
    {"cupti_handler", add_handler_of_cupti},
    {"launching_handler", add_handler_that_launches},

    /* These exit with OWN_STATUS. */
    {"exit", leave},
    {"exit_by_signal", launch_until_signal},
    {"exit_by_thread", launch_until_thread_exits},
    {"exit_beside_thread", exit_while_thread_launches},
    {"exit_in_cupti", exit_inside_cupti}, /* exit_in_cupti:launch does so in a launch */
};

static void *obey(void *argument)
{
    char *rest = argument;
    const char *verb = strsep(&rest, ":");
    operand = rest ? rest : "";
    long times = strtol(operand, NULL, 10);
    for (size_t i = 0; i < sizeof verbs / sizeof verbs[0]; i++) {
        if (strcmp(verb, verbs[i].name) != 0)
            continue;
        do
            verbs[i].run();
        while (--times > 0);
        return NULL;
    }
    abort();
}

int main(int argc, char **argv)
{
    mock_init();
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    return 0;
}
