#include "collectors/rocprof/passes.h"

#include "collectors/rocprof/match.h"
#include "schema/kernel_name.h"

#include <string.h>
#include <sys/param.h>

struct join {
    struct profile *profile;
    struct intern_table names, sites;
    uint32_t *name_ids; /* in `names`, by the profile's text */
};

struct timing {
    size_t dispatch;
    int64_t duration_ns;
};

typedef ARRAY(struct timing) timing_list;

char *rocprof_kernel_name(const char *stated)
{
    static const char *const endings[] = {" (.kd)", " [clone .kd]", ".kd"};
    char *trimmed = text_copy(stated);
    /* A no-break space from a spreadsheet would keep the passes apart. */
    for (char *space = trimmed; (space = strstr(space, "\xc2\xa0"));) {
        memmove(space, space + 1, strlen(space));
        *space = ' ';
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(trimmed), ending_length = strlen(endings[i]);
        if (length > ending_length && strcmp(trimmed + length - ending_length, endings[i]) == 0)
            trimmed[length - ending_length] = '\0';
    }
    char *name = kernel_name_demangle(*trimmed ? trimmed : "(unnamed kernel)");
    free(trimmed);
    return name;
}

int64_t extent_total(const int64_t extent[3])
{
    int64_t total = 1;
    for (size_t i = 0; i < 3; i++)
        if (extent[i] <= 0 || __builtin_mul_overflow(total, extent[i], &total))
            return 0;
    return total;
}

static size_t count_kernels(const struct rocprof_process *process)
{
    size_t count = 0;
    ARRAY_EACH (dispatch, &process->dispatches)
        count += dispatch->kind != TASK_MEMCPY;
    return count;
}

/* Dispatch ids follow the order of launching, which is the same in each run even where streams
 * overlap. Copies have none, and come first. */
ORDER_BY(compare_dispatches, struct dispatch, RISING(id), RISING(start_ns));

/* Each copy then takes the id of the kernel that ran before it. */
static void sort_dispatches(struct rocprof_process *process)
{
    intern_free(&process->dispatch_keys);
    ARRAY_SORT(&process->dispatches, compare_dispatches);
    struct dispatch *all = process->dispatches.items;
    size_t count = process->dispatches.count, copy_count = count - count_kernels(process);
    for (size_t copy = 0, next = copy_count; copy < copy_count; copy++) {
        while (next < count && all[next].start_ns <= all[copy].start_ns)
            next++;
        all[copy].id = next > copy_count ? all[next - 1].id : UNKNOWN;
    }
    if (copy_count)
        ARRAY_SORT(&process->dispatches, compare_dispatches);
}

static token_list sites_of(struct join *join, const struct rocprof_process *process)
{
    token_list tokens = {0};
    ARRAY_EACH (dispatch, &process->dispatches) {
        uint32_t *name_id = &join->name_ids[dispatch->name];
        if (!*name_id) {
            char *name = rocprof_kernel_name(profile_text(join->profile, dispatch->name));
            *name_id = intern_text(&join->names, name, NULL);
            free(name);
        }
        int64_t key[] = {*name_id, extent_total(dispatch->config.grid),
                         extent_total(dispatch->config.block)};
        *ARRAY_PUSH(&tokens) =
            dispatch->kind == TASK_MEMCPY ? 0 : intern(&join->sites, key, sizeof key, NULL);
    }
    return tokens;
}

/* Gives the base the counters of another pass, and collects that pass's durations. */
static bool join_pass(struct join *join, struct rocprof_process *base,
                      const struct rocprof_process *pass, timing_list *timings, struct ranks *ranks,
                      struct error *error)
{
    token_list wanted = sites_of(join, base), offered = sites_of(join, pass);
    size_t *matches = match_tokens(&wanted, &offered, true), matched_count = 0;
    bool *is_used = allocate(offered.count, sizeof *is_used);
    for (size_t i = 0; i < wanted.count; i++) {
        if (!matches[i])
            continue;
        const struct dispatch *other = &pass->dispatches.items[matches[i] - 1];
        matched_count++;
        is_used[matches[i] - 1] = true;
        if (is_known(other->duration_ns))
            *ARRAY_PUSH(timings) = (struct timing){i, other->duration_ns};
        if (other->counts) {
            struct counts *counts = dispatch_counts(join->profile, &base->dispatches.items[i]);
            counts_complete(counts, &join->profile->counts.items[other->counts - 1]);
        }
    }
    for (size_t i = 0; i < offered.count; i++)
        ranks->unmatched_count += !is_used[i] && pass->dispatches.items[i].counts;
    free(is_used);
    free(matches);
    free(wanted.items);
    free(offered.items);
    return 2 * matched_count >= MIN(count_kernels(base), count_kernels(pass)) ||
           FAIL(error,
                "%s and %s look like two passes, but share only %zu kernels of the same size in "
                "the same order; if they are different runs, import each alone",
                base->path, pass->path, matched_count);
}

ORDER_BY(compare_timings, struct timing, RISING(dispatch), RISING(duration_ns));

static void take_median_durations(struct rocprof_process *base, timing_list *timings)
{
    for (size_t i = 0; i < base->dispatches.count; i++)
        if (is_known(base->dispatches.items[i].duration_ns))
            *ARRAY_PUSH(timings) = (struct timing){i, base->dispatches.items[i].duration_ns};
    ARRAY_SORT(timings, compare_timings);
    const struct timing *all = timings->items;
    for (size_t first = 0, end = 0; first < timings->count; first = end) {
        while (end < timings->count && all[end].dispatch == all[first].dispatch)
            end++;
        base->dispatches.items[all[first].dispatch].duration_ns =
            (all[(first + end - 1) / 2].duration_ns + all[(first + end) / 2].duration_ns) / 2;
    }
}

/* The pass whose tasks are stored: one with ranges, then one without counters, since its times are
 * those of a real run, and then the fullest. */
static bool is_better_base(const struct rocprof_process *a, const struct rocprof_process *b)
{
    if (a->has_ranges != b->has_ranges)
        return a->has_ranges;
    if (!a->counter_set != !b->counter_set)
        return !a->counter_set;
    return a->dispatches.count > b->dispatches.count;
}

static bool join_rank(struct join *join, const process_list *passes, struct ranks *ranks,
                      struct error *error)
{
    struct rocprof_process *base = passes->items[0];
    ARRAY_EACH (pass, passes)
        if (is_better_base(*pass, base))
            base = *pass;
    *ARRAY_PUSH(&ranks->all) = base;
    ranks->most_passes = MAX(ranks->most_passes, passes->count);
    timing_list timings = {0};
    bool ok = true;
    ARRAY_EACH (pass, passes)
        ok = ok && (*pass == base || join_pass(join, base, *pass, &timings, ranks, error));
    if (base->counter_set)
        take_median_durations(base, &timings);
    free(timings.items);
    return ok;
}

/* That of its last kernel: a rank may start on the first GPU before it moves to its own. */
static int64_t agent_of(const struct rocprof_process *process)
{
    size_t i = process->dispatches.count - 1;
    while (i && process->dispatches.items[i].kind == TASK_MEMCPY)
        i--;
    return process->dispatches.items[i].agent;
}

static bool share_gpu(const struct rocprof_process *a, const struct rocprof_process *b)
{
    return agent_of(a) == agent_of(b) && (a->host == b->host || !a->host || !b->host);
}

static bool has_counter_set(const process_list *list, const struct rocprof_process *process)
{
    ARRAY_EACH (other, list)
        if (*other != process && (*other)->counter_set == process->counter_set)
            return true;
    return false;
}

/* Each pass has new pids, so ranks are known by their GPUs. Pids are not in the order of ranks. */
static int compare_gpus(const void *left, const void *right)
{
    const struct rocprof_process *a = *(struct rocprof_process *const *)left,
                                 *b = *(struct rocprof_process *const *)right;
    if (a->host != b->host)
        return COMPARE(a->host, b->host);
    int order = COMPARE(agent_of(a), agent_of(b));
    return order ? order : strverscmp(a->path, b->path);
}

bool passes_join(struct profile *profile, struct ranks *ranks, struct error *error)
{
    process_list active = {0};
    ARRAY_EACH (process, &profile->processes) {
        sort_dispatches(*process);
        if (count_kernels(*process))
            *ARRAY_PUSH(&active) = *process;
    }
    ARRAY_SORT(&active, compare_gpus);
    bool is_one_rank = true; /* then each pass may have run on another GPU */
    ARRAY_EACH (process, &active)
        is_one_rank = is_one_rank && !has_counter_set(&active, *process);

    ARRAY(process_list) groups = {0};
    ARRAY_EACH (process, &active) {
        process_list *own = NULL;
        bool is_gpu_taken = false;
        ARRAY_EACH (group, &groups) {
            bool fits = is_one_rank || share_gpu(group->items[0], *process);
            is_gpu_taken |= fits;
            if (!own && fits && !has_counter_set(group, *process))
                own = group;
        }
        ranks->shares_gpus |= !own && is_gpu_taken;
        own = own ? own : ARRAY_PUSH(&groups);
        *ARRAY_PUSH(own) = *process;
    }

    struct join join = {
        profile, .name_ids = allocate(intern_count(&profile->texts) + 1, sizeof *join.name_ids)};
    bool ok = true;
    ARRAY_EACH (group, &groups) {
        ok = ok && join_rank(&join, group, ranks, error);
        free(group->items);
    }
    intern_free(&join.names);
    intern_free(&join.sites);
    free(join.name_ids);
    free(groups.items);
    free(active.items);
    return ok;
}
