/* Tells apart the processes of a trace that was merged from several ranks.
 *
 * Host events carry their process's pid, but GPU events carry the GPU's number, and correlation ids
 * repeat from rank to rank. Merging tools either label every pid, as in "[TP01] 4101" and
 * "[TP01] 1", or just put the ranks' events one after the other. */
#include "collectors/kineto/trace_file.h"

#include "collectors/input/number.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

/* How many of a GPU's events are looked up in each process that may own it. */
enum { MAX_EVENTS_TRIED = 256 };

/* The events that share one pid. */
struct gpu_track {
    ARRAY(int64_t) correlations;
    struct trace_process *owner; /* NULL where each event goes to the process before it */
};

typedef ARRAY(struct trace_process *) process_list;

/* Splits "[TP01] 4101", "rank1_4101" or "4101_rank1" into its label and its number. */
static char *label_of(const char *pid_text, int64_t *pid)
{
    struct number number;
    if (number_parse(pid_text, '.', &number)) {
        *pid = number_scaled(number, 0);
        return text_copy("");
    }
    size_t length = strlen(pid_text), start = length, leading = strspn(pid_text, DIGITS);
    while (start > 0 && isdigit((unsigned char)pid_text[start - 1]))
        start--;
    bool ends_in_pid = start < length && (!start || !isalpha((unsigned char)pid_text[start - 1]));
    *pid =
        ends_in_pid || leading ? strtoll(pid_text + (ends_in_pid ? start : 0), NULL, 10) : UNKNOWN;
    return ends_in_pid ? text_format("%.*s", (int)start, pid_text) : text_copy(pid_text + leading);
}

struct trace_process *trace_file_process(struct trace_file *file, const char *pid_text)
{
    if (file->processes.count == MAX_TRACE_PIDS)
        return file->processes.items[0];
    bool added;
    uint32_t id = intern_text(&file->host_pids, pid_text, &added);
    if (added) {
        struct trace_process *process = allocate(1, sizeof *process);
        process->id = id;
        process->label = label_of(pid_text, &process->pid);
        process->timeline = timeline_new();
        *ARRAY_PUSH(&file->processes) = process;
    }
    return file->processes.items[id - 1];
}

void trace_process_free(struct trace_process *process)
{
    free(process->label);
    free(process->events.items);
    free(process->measured);
    free(process->counted_kernels.items);
    free(process->launches.items);
    free(process->op_calls.items);
    free(process->allocations.items);
    timeline_free(process->timeline);
    free(process);
}

/* Those that launched something. Without any, the one that ran the last op has to do. */
static process_list find_launchers(struct trace_file *file)
{
    process_list launchers = {0};
    ARRAY_EACH (process, &file->processes)
        if ((*process)->launches.count)
            *ARRAY_PUSH(&launchers) = *process;
    if (!launchers.count)
        *ARRAY_PUSH(&launchers) = trace_file_current_process(file);
    return launchers;
}

struct trace_process *trace_file_current_process(struct trace_file *file)
{
    if (file->current)
        return file->current;
    return file->processes.count ? file->processes.items[0] : trace_file_process(file, "");
}

/* Ops and launches come from different libraries, which may know one process by different pids. */
static void adopt_ops(struct trace_file *file, struct trace_process *launcher)
{
    ARRAY_EACH (other, &file->processes) {
        if (launcher->op_calls.count || !(*other)->op_calls.count)
            continue;
        struct trace_process emptied = *launcher;
        launcher->timeline = (*other)->timeline;
        launcher->op_calls = (*other)->op_calls;
        launcher->allocations = (*other)->allocations;
        (*other)->allocations = emptied.allocations;
        (*other)->timeline = emptied.timeline;
        (*other)->op_calls = emptied.op_calls;
    }
}

static size_t count_launched(const struct trace_process *process, const struct gpu_track *track)
{
    size_t count = 0;
    ARRAY_EACH (correlation, &track->correlations)
        count += launches_find(&process->launches, *correlation) != NULL;
    return count;
}

/* Of the processes with the track's label, the one that has most of its launches. Ranks that did
 * the same work tie, and then get the GPUs in the order in which both appear. */
static struct trace_process *best_owner(const process_list *launchers, const char *label,
                                        const struct gpu_track *track)
{
    struct trace_process *best = NULL;
    size_t best_count = 0;
    ARRAY_EACH (candidate, launchers) {
        struct trace_process *process = *candidate;
        if (strcmp(process->label, label) != 0)
            continue;
        size_t count = count_launched(process, track);
        if (!best || count > best_count ||
            (count == best_count && process->track_count < best->track_count)) {
            best = process;
            best_count = count;
        }
    }
    return best;
}

static void share_events(struct trace_file *file, const process_list *launchers)
{
    size_t track_count = intern_count(&file->gpu_pids);
    struct gpu_track *tracks = allocate(track_count, sizeof *tracks);
    ARRAY_EACH (event, &file->events) {
        struct gpu_track *track = &tracks[trace_file_lane(file, event)->track - 1];
        if (track->correlations.count < MAX_EVENTS_TRIED)
            *ARRAY_PUSH(&track->correlations) = event->correlation;
    }
    for (size_t i = 0; i < track_count; i++) {
        int64_t unused;
        char *label = label_of(intern_key(&file->gpu_pids, i + 1), &unused);
        /* With fewer tracks than processes, several ranks call their GPU by the same number. */
        if (label[0] || track_count >= launchers->count)
            tracks[i].owner = best_owner(launchers, label, &tracks[i]);
        if (tracks[i].owner)
            tracks[i].owner->track_count++;
        free(label);
        free(tracks[i].correlations.items);
    }
    ARRAY_EACH (event, &file->events) {
        const struct lane *lane = trace_file_lane(file, event);
        struct trace_process *owner = tracks[lane->track - 1].owner;
        if (!owner)
            owner = lane->preceding_process ? file->processes.items[lane->preceding_process - 1]
                                            : launchers->items[0];
        *ARRAY_PUSH(&owner->events) = *event;
    }
    free(tracks);
    free(file->events.items);
}

static void drop_idle_processes(struct trace_file *file)
{
    size_t kept = 0;
    ARRAY_EACH (process, &file->processes) {
        if ((*process)->events.count || (*process)->counted_kernels.count)
            file->processes.items[kept++] = *process;
        else
            trace_process_free(*process);
    }
    file->processes.count = kept;
    file->current = NULL;
}

static int compare_processes(const void *left, const void *right)
{
    const struct trace_process *a = *(struct trace_process *const *)left,
                               *b = *(struct trace_process *const *)right;
    int order = strverscmp(a->label, b->label);
    return order ? order : COMPARE(a->pid, b->pid);
}

/* 1 for "[TP01] ". UNKNOWN for a label with no number or several, such as "[TP01-PP00] ". */
static int64_t rank_in_label(const char *label)
{
    const char *number = label + strcspn(label, DIGITS);
    size_t length = strspn(number, DIGITS);
    return length && length < 8 && !strpbrk(number + length, DIGITS) ? strtoll(number, NULL, 10)
                                                                     : UNKNOWN;
}

/* Ranks are the labels' numbers where each has its own, and otherwise follow their order. */
static void number_ranks(struct trace_file *file)
{
    ARRAY_SORT(&file->processes, compare_processes);
    struct trace_process **processes = file->processes.items;
    size_t count = file->processes.count;
    bool labels_tell = true;
    for (size_t i = 0; i < count; i++) {
        processes[i]->rank = rank_in_label(processes[i]->label);
        labels_tell &= processes[i]->rank > (i ? processes[i - 1]->rank : -1);
    }
    for (size_t i = 0; i < count && !labels_tell; i++)
        processes[i]->rank = count == 1 ? file->rank : (int64_t)i;
    file->ranks_are_guessed = count > 1 && !labels_tell;
}

ORDER_BY(compare_events, struct device_event, RISING(start_ns));

int compare_op_calls(const void *left, const void *right)
{
    const struct op_call *a = left, *b = right;
    return COMPARE(a->external_id, b->external_id);
}

void trace_file_split(struct trace_file *file)
{
    ARRAY_EACH (process, &file->processes)
        launches_sort(&(*process)->launches);
    process_list launchers = find_launchers(file);
    if (launchers.count == 1) {
        adopt_ops(file, launchers.items[0]);
        launchers.items[0]->events = file->events;
    } else {
        share_events(file, &launchers);
    }
    file->events = (device_event_list){0};
    free(launchers.items);
    drop_idle_processes(file);
    number_ranks(file);
    ARRAY_EACH (process, &file->processes) {
        timeline_finish((*process)->timeline);
        ARRAY_SORT(&(*process)->events, compare_events);
        ARRAY_SORT(&(*process)->op_calls, compare_op_calls);
    }
}
