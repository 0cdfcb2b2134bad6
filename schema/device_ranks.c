#include "schema/device_ranks.h"

/* A GPU with less than this share of the busiest one's kernels, and of their time, stays in the
 * process's rank: libraries run a few kernels on GPU 0 whichever GPU the program uses. */
static const double least_share = 0.02;

/* Each split reads the session's tasks again. No host has more GPUs than this. */
enum { MAX_DEVICES_OF_RANK = 64 };

struct device_use {
    int64_t rank;
    int64_t device;
    double kernel_count;
    double kernel_ns;
};

void device_ranks_add(struct device_ranks *ranks, const struct task *task)
{
    if (task->kind != TASK_KERNEL || task->device < 0)
        return;
    struct device_use *use = ranks->latest ? &ranks->uses.items[ranks->latest - 1] : NULL;
    if (!use || use->rank != task->rank || use->device != task->device) {
        bool added;
        int64_t key[] = {task->rank, task->device};
        ranks->latest = intern(&ranks->keys, key, sizeof key, &added);
        if (added)
            *ARRAY_PUSH(&ranks->uses) = (struct device_use){task->rank, task->device};
        use = &ranks->uses.items[ranks->latest - 1];
    }
    use->kernel_count++;
    use->kernel_ns += task->duration_ns > 0 ? task->duration_ns : 0;
}

ORDER_BY(compare_uses, struct device_use, RISING(rank), RISING(device));

struct split {
    sqlite3 *db;
    int64_t session_id;
    int64_t next_rank; /* UNKNOWN until needed */
};

static bool move_device(struct split *split, const struct device_use *use, struct error *error)
{
    /* What is known of the host holds for each of its GPUs. */
    static const char *const statements[] = {
        "UPDATE task SET rank = ?3 WHERE session_id = ?1 AND rank = ?2 AND device = ?4",
        "INSERT INTO device_rank VALUES (?1, ?3, ?2, ?4)",
        "INSERT INTO process SELECT ?1, ?3, pid, host FROM process"
        " WHERE session_id = ?1 AND rank = ?2",
        "INSERT INTO untraced_period SELECT ?1, ?3, layer_id, calls, period_ns"
        " FROM untraced_period WHERE session_id = ?1 AND rank = ?2",
        "INSERT INTO host_wait"
        " SELECT ?1, (SELECT max(id) FROM host_wait WHERE session_id = ?1)"
        "  + row_number() OVER (ORDER BY id), ?3, start_ns, end_ns, kind, name, op"
        " FROM host_wait WHERE session_id = ?1 AND rank = ?2"};
    if (!is_known(split->next_rank) &&
        !query_scalar(split->db, &split->next_rank, error,
                      "SELECT max(rank) + 1 FROM (SELECT rank FROM task WHERE session_id = ?1"
                      " UNION ALL SELECT rank FROM process WHERE session_id = ?1)",
                      "i", split->session_id))
        return false;
    int64_t rank = split->next_rank++;
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        if (!query_run(split->db, error, statements[i], i < 2 ? "iiii" : "iii", split->session_id,
                       use->rank, rank, use->device))
            return false;
    return true;
}

/* The first GPU that does real work keeps the rank. */
static bool split_rank(struct split *split, const struct device_use *uses, size_t count,
                       struct error *error)
{
    double most_kernels = 0, most_ns = 0;
    for (const struct device_use *use = uses; use < uses + count; use++) {
        most_kernels = fmax(most_kernels, use->kernel_count);
        most_ns = fmax(most_ns, use->kernel_ns);
    }
    int working_count = 0;
    for (const struct device_use *use = uses; use < uses + count; use++) {
        bool works = use->kernel_count > least_share * most_kernels ||
                     use->kernel_ns > least_share * most_ns;
        if (works && working_count++ > 0 && !move_device(split, use, error))
            return false;
    }
    return true;
}

bool device_ranks_split(struct device_ranks *ranks, sqlite3 *db, int64_t session_id,
                        struct error *error)
{
    struct split split = {db, session_id, UNKNOWN};
    ARRAY_SORT(&ranks->uses, compare_uses);
    const struct device_use *uses = ranks->uses.items;
    for (size_t first = 0, end = 0; first < ranks->uses.count; first = end) {
        while (end < ranks->uses.count && uses[end].rank == uses[first].rank)
            end++;
        if (end - first > MAX_DEVICES_OF_RANK)
            return FAIL(error, "one process uses more than the limit of %d GPUs",
                        MAX_DEVICES_OF_RANK);
        if (!split_rank(&split, uses + first, end - first, error))
            return false;
    }
    return true;
}

void device_ranks_free(struct device_ranks *ranks)
{
    intern_free(&ranks->keys);
    free(ranks->uses.items);
}
