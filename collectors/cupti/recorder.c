/* Runs a program with the tracer inside it and a sampler beside it. */
#include "collectors/record/recorder.h"

#include "collectors/cupti/capture/capture.h"
#include "collectors/cupti/capture/memory_log.h"
#include "collectors/cupti/check.h"
#include "collectors/record/parts.h"
#include "collectors/record/program.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_NS = 5 * NS_PER_MS, SAMPLER_GRACE_S = 10 };

struct run {
    const struct recorder_options *options;
    const struct capture_folder *folder;
    struct control *control;
    FILE *log;
    struct schedule schedule;
    int64_t began_ns;            /* CLOCK_MONOTONIC */
    pid_t samplers[MAX_DEVICES]; /* 0 before it starts, -1 once it has ended */
};

static void log_time(const struct run *run, const char *keyword)
{
    fprintf(run->log, "%s\t%" PRId64 "\n", keyword, clock_ns(CLOCK_REALTIME));
}

static char *device_log_path(const struct run *run, int slot)
{
    return text_format("%s/%d.device", run->folder->path, slot);
}

static void give_up_device(struct run *run, int slot, const char *problem)
{
    run->samplers[slot] = -1;
    run->control->devices[slot].state = SAMPLER_UNAVAILABLE;
    char *path = device_log_path(run, slot);
    FILE *log = problem ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "problem\t%s\n", problem);
        fclose(log);
    }
    free(path);
}

static void start_sampler(struct run *run, int slot)
{
    struct error error = {"cannot write the sampler's log"};
    char *path = device_log_path(run, slot), *slot_text = text_format("%d", slot);
    const char *arguments[] = {"record", run->folder->path, slot_text, NULL};
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    run->samplers[slot] = log < 0 ? -1 : sampler_spawn(arguments, log, &error);
    if (run->samplers[slot] < 0)
        give_up_device(run, slot, error.message);
    if (log >= 0)
        close(log);
    free(slot_text);
    free(path);
}

/* Gives how many are still running. */
static int reap_samplers(struct run *run)
{
    int running = 0;
    for (int slot = 0; slot < MAX_DEVICES; slot++) {
        int status = 0;
        if (run->samplers[slot] <= 0)
            continue;
        if (waitpid(run->samplers[slot], &status, WNOHANG) == 0)
            running++;
        else
            give_up_device(run, slot,
                           WIFSIGNALED(status) ? "the sampler was killed or crashed" : NULL);
    }
    return running;
}

static void stop_samplers(struct run *run)
{
    run->control->tracing = false;
    run->control->finished = true;
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + (int64_t)SAMPLER_GRACE_S * NS_PER_S;
    for (; reap_samplers(run); sleep_ns(POLL_NS))
        for (int slot = 0; slot < MAX_DEVICES; slot++)
            if (run->samplers[slot] > 0 && clock_ns(CLOCK_MONOTONIC) > deadline_ns)
                kill(run->samplers[slot], SIGKILL);
}

static void announce_switch(struct run *run)
{
    const struct schedule *schedule = &run->schedule;
    log_time(run, schedule->tracing ? "on" : "off");
    run->control->tracing = schedule->tracing;
    if (schedule->options.paused)
        run->options->tell("%s", schedule->tracing ? "recording" : "paused");
}

static void follow_schedule(struct run *run)
{
    struct control *control = run->control;
    struct schedule *schedule = &run->schedule;
    struct progress progress = {
        control->processes,    control->window_requests,
        control->tasks,        control->kernels,
        control->passes,       control->novelties,
        control->sample_bytes, atomic_exchange(&control->pause_request_ns, 0)};
    struct schedule before = *schedule;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC) - run->began_ns;
    schedule_update(schedule, now_ns, &progress);
    control->grants_requests = schedule_grants_requests(schedule, now_ns);
    if (schedule->is_full && !before.is_full)
        fprintf(run->log,
                "note\tRecording stopped after %.0f s, at its limit of %d tasks or %d MiB of "
                "samples. Choose a part of the run with --delay and --duration.\n",
                (double)now_ns / NS_PER_S, MOST_TASKS, MOST_SAMPLE_MIB);
    if (schedule->tracing != before.tracing)
        announce_switch(run);
    control->window_is_near = schedule_window_is_near(schedule, now_ns);
}

static bool run_program(struct run *run, const text_list *settings, int *status,
                        struct error *error)
{
    struct schedule *schedule = &run->schedule;
    struct program program = {schedule->options.paused ? &schedule->switched_on : NULL,
                              .supervisor = run->options->supervisor};
    program_hold_signals(&program);
    follow_schedule(run);
    start_sampler(run, 0);
    bool started = program_start(&program, run->options->program, settings, error);
    while (started && program_is_running(&program)) {
        for (int slot = 0; slot < MAX_DEVICES && run->control->devices[slot].key; slot++)
            if (!run->samplers[slot])
                start_sampler(run, slot);
        reap_samplers(run);
        follow_schedule(run);
    }
    log_time(run, "end");
    stop_samplers(run);
    program_release_signals(&program);
    *status = program.status;
    return started;
}

static bool add_tracer_settings(text_list *settings, struct error *error)
{
    char *tracer = part_find(PART_TRACER, error);
    if (!tracer)
        return false;
    *ARRAY_PUSH(settings) = text_format("MEMPROF_TRACER=%s", tracer);
    *ARRAY_PUSH(settings) = text_format("CUDA_INJECTION64_PATH=%s", tracer);
    *ARRAY_PUSH(settings) = text_format("NVTX_INJECTION64_PATH=%s", tracer);
    free(tracer);
    return true;
}

static bool open_run_log(struct run *run, struct error *error)
{
    char *path = text_format("%s/" CAPTURE_RUN_FILE, run->folder->path);
    run->log = fopen(path, "we");
    free(path);
    if (!run->log)
        return FAIL(error, "cannot write in %s: %m", run->folder->path);
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    setvbuf(run->log, NULL, _IOLBF, 0);
    fprintf(run->log, CAPTURE_HEADER "begin\t%" PRId64 "\t%s\n", clock_ns(CLOCK_REALTIME), host);
    return true;
}

static bool read_wide_use(enum wide_use *use, struct error *error)
{
    static const char *const names[] = {
        [WIDE_AUTO] = "auto", [WIDE_NEVER] = "dram", [WIDE_ALWAYS] = "all"};
    const char *name = getenv("MEMPROF_COUNTERS");
    for (*use = 0; *use < COUNT_OF(names); ++*use)
        if (!name || !*name || strcmp(name, names[*use]) == 0)
            return true;
    return FAIL(error, "MEMPROF_COUNTERS is '%s'; set it to auto, dram or all", name);
}

static bool record(const struct recorder_options *options, const struct capture_folder *folder,
                   struct recording *recording, struct error *error)
{
    struct run run = {options, folder, folder->control,
                      .schedule = schedule_begin(options->schedule),
                      .began_ns = clock_ns(CLOCK_MONOTONIC)};
    run.control->fixed_interval_ns = options->interval_ns;
    text_list settings = {0};
    bool ok = read_wide_use(&run.control->wide_use, error) &&
              add_tracer_settings(&settings, error) &&
              settings_add_python(&settings, cupti_recorder.name, folder->path, error) &&
              open_run_log(&run, error);
    if (ok) {
        ok = run_program(&run, &settings, &recording->status, error);
        fclose(run.log);
    }
    recording->has_tasks = folder->control->tasks > 0 || memory_ran_out(folder->path);
    text_list_free(&settings);
    return ok;
}

static bool has_driver(const char *const *command)
{
    (void)command;
    return access("/dev/nvidiactl", F_OK) == 0;
}

const struct recorder cupti_recorder = {
    .name = "cupti",
    .device = "an NVIDIA GPU",
    .refused_options = {"export-timeout"},
    .loads_python = true,
    .suits = has_driver,
    .run = record,
    .explain_emptiness = capture_explain_emptiness,
    .importer = &capture_importer,
    .check = cupti_check,
};
