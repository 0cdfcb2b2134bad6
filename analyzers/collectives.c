#include "analyzers/collectives.h"

#include "analyzers/collectives/calls.h"

#include <string.h>

double algorithm_bytes_per_s(const struct site *site)
{
    double transfer_ns = site->collective ? site->collective->transfer_ns : NAN;
    return transfer_ns > 0 ? 1e9 * site->collective->size_bytes / transfer_ns : NAN;
}

double bus_bytes_per_s(const struct site *site)
{
    const struct site_collective *call = site->collective;
    return call ? algorithm_bytes_per_s(site) *
                      operation_bus_factor(call->operation, call->group_size)
                : NAN;
}

static collective_sites open_sites(const struct run *run)
{
    collective_sites sites = {0};
    ARRAY_EACH (step, &run->mean_steps) {
        ARRAY_EACH (site, &step->sites) {
            if (site->kind != TASK_COLLECTIVE)
                continue;
            site->collective = allocate(1, sizeof *site->collective);
            *site->collective = (struct site_collective){
                operation_named(NULL), .group_size = UNKNOWN, .varies_in_size = site->mixes_sizes,
                .exposed_ns = NAN,     .wait_ns = NAN,        .late_rank = UNKNOWN};
            *ARRAY_PUSH(&sites) = (struct collective_site){site, step};
        }
    }
    return sites;
}

/* A recording states a call's group only in the steps whose ops it has, so every step is read. */
static void take_stated(struct run *run, const struct step_set *set,
                        struct collective_site *const *by_site_id)
{
    typedef struct {
        int64_t task_id, group_size;
        const char *operation, *group_ranks, *algorithm;
        double copy_bytes;
    } row;
    static const struct field fields[] = {GET(row, task_id),
                                          GET(row, operation),
                                          GET(row, group_size),
                                          GET(row, group_ranks),
                                          GET(row, algorithm),
                                          GET(row, copy_bytes),
                                          {0}};
    struct query query = query_select(
        run->db, fields,
        "FROM task_collective x CROSS JOIN task t ON t.session_id = x.session_id AND t.id = task_id"
        " JOIN collective c ON c.session_id = x.session_id AND c.id = collective_id"
        " WHERE x.session_id = ?",
        "i", run->session_id);
    for (row stated; query_read_next(&query, &stated, NULL);) {
        uint32_t id = checked_id(stated.task_id, set->task_count + 1);
        struct collective_site *owner = id ? by_site_id[set->placements[id - 1].site_id] : NULL;
        if (!owner)
            continue;
        struct site_collective *call = owner->site->collective;
        bool is_averaged =
            step_is_averaged(run, &set->steps.items[set->placements[id - 1].step_index]);
        if (!is_averaged && call->operation->name)
            continue;
        call->operation = operation_named(stated.operation);
        call->group_size = stated.group_size > 0 ? stated.group_size : UNKNOWN;
        call->group_ranks = intern_keep(&run->layer_texts, stated.group_ranks);
        call->algorithm = intern_keep(&run->layer_texts, stated.algorithm);
        call->varies_in_size |=
            is_averaged && fabs(stated.copy_bytes - owner->site->copy_bytes) >= 1;
    }
    rows_end_query(run->rows, &query);
}

/* An op tells more than its kernel: NCCL makes an all-to-all of sends and receives. */
static void take_op(const struct run *run, struct site *site)
{
    struct site_collective *call = site->collective;
    const struct signature *op = &run->signatures.items[run->ops.items[site->op_id].signature_id];
    const struct operation *of_op = operation_named(op->name);
    if (!call->operation->name)
        call->operation =
            of_op->name ? of_op : operation_named(run->kernels.items[site->kernel_id].name);
    /* Other libraries' ops take work buffers too, which are no part of the message. */
    if (of_op->name && strstr(op->name, "c10d")) {
        double bytes = operation_message_bytes(of_op, op, &call->group_size);
        site->copy_bytes = isnan(site->copy_bytes) ? bytes : site->copy_bytes;
    }
    /* HCCL counts one rank's part of such a message, and does not say how many ranks there are. */
    bool is_part =
        run->level == LEVEL_GM && (call->operation->has_parts || call->operation->is_uneven);
    call->size_bytes = is_part ? NAN : site->copy_bytes;
}

static void store_site(const struct run *run, const struct site *site)
{
    const struct site_collective *call = site->collective;
    const char *kernel = run->kernels.items[site->kernel_id].name;
    ROW_INSERT(run->rows, "derived_collective", SET(site_id, site->id),
               SET(operation, call->operation->name), SET(group_size, call->group_size),
               SET(group_ranks, call->group_ranks), SET_ROUNDED(size_bytes, call->size_bytes),
               SET(algorithm, call->algorithm ? call->algorithm : kernel_algorithm(kernel)),
               SET(protocol, kernel_protocol(kernel)), SET(exposed_ns, call->exposed_ns),
               SET(transfer_ns, call->transfer_ns), SET(wait_ns, call->wait_ns),
               SET(algorithm_bytes_per_s, algorithm_bytes_per_s(site)),
               SET(bus_bytes_per_s, bus_bytes_per_s(site)), SET(late_rank, call->late_rank),
               SET(compared_ranks, call->compared_ranks));
}

void find_collectives(struct run *run, const struct step_set *set)
{
    collective_sites sites = open_sites(run);
    if (!sites.count)
        return;
    struct collective_site **by_site_id =
        allocate(set->site_count, sizeof(struct collective_site *));
    ARRAY_EACH (each, &sites)
        by_site_id[each->site->id] = each;
    take_stated(run, set, by_site_id);
    measure_calls(run, set, by_site_id);
    free(by_site_id);
    ARRAY_EACH (each, &sites)
        take_op(run, each->site);
    compare_ranks(&sites);
    ARRAY_EACH (each, &sites) {
        store_site(run, each->site);
        free(each->durations_ns.items);
    }
    free(sites.items);
}
