/* From dumps to ranks. A rank may have several dumps: one after the other, from a profiler that
 * repeats, or side by side, from runs that each collected another metric group. */
#include "collectors/ascend/dump.h"

#include <inttypes.h>

/* Stated ranks first, so that of two copies the one in its proper folder is kept. */
static int compare_dumps(const void *left, const void *right)
{
    const struct dump *a = left, *b = right;
    if (a->rank != b->rank)
        return is_known(a->rank) && is_known(b->rank) ? COMPARE(a->rank, b->rank)
                                                      : COMPARE(b->rank, a->rank);
    if (a->first_device != b->first_device)
        return COMPARE(a->first_device, b->first_device);
    return COMPARE(a->task_parts.items[0], b->task_parts.items[0]);
}

/* No two devices start a task in the same nanosecond of the wall clock. */
static bool is_copy_of(const struct dump *dump, const struct dump *earlier)
{
    return is_known(dump->first_start_ns) && dump->first_start_ns == earlier->first_start_ns &&
           dump->first_device == earlier->first_device && dump->group == earlier->group &&
           (dump->rank == earlier->rank || !is_known(dump->rank));
}

static void drop_copies(dump_list *dumps, struct writer *writer)
{
    size_t kept = 0;
    ARRAY_EACH (dump, dumps) {
        size_t original = 0;
        while (original < kept && !is_copy_of(dump, &dumps->items[original]))
            original++;
        if (original == kept) {
            dumps->items[kept++] = *dump;
            continue;
        }
        writer_note(writer, NOTE_INFO, "%s repeats the tasks of %s, and was left out.",
                    dump_path(dump), dump_path(&dumps->items[original]));
        dump_free(dump);
    }
    dumps->count = kept;
}

/* Only these forms have shapes and one metric group. */
static bool can_join(const struct dump *dump)
{
    enum part_kind kind = dump->task_parts.items[0]->kind;
    return kind == PART_TASK_TABLE || kind == PART_DATABASE;
}

static bool is_free_for(const dump_list *dumps, const struct dump *dump, int64_t rank)
{
    ARRAY_EACH (other, dumps)
        if (other->rank == rank &&
            (other->group == dump->group || !can_join(other) || !can_join(dump)))
            return false;
    return true;
}

static void number_ranks(dump_list *dumps, struct writer *writer)
{
    bool has_guess = false, has_several = false;
    ARRAY_EACH (dump, dumps) {
        has_guess |= !is_known(dump->rank);
        for (int64_t rank = 0; !is_known(dump->rank); rank++)
            if (is_free_for(dumps, dump, rank))
                dump->rank = rank;
        has_several |= dump->rank != dumps->items[0].rank;
    }
    if (has_guess && has_several)
        writer_note(writer, NOTE_WARNING,
                    "Some dumps state no rank, so they were numbered in order and are averaged as "
                    "ranks. If they are different runs, import each by itself.");
}

/* How many dumps of its rank and group come before it. */
static uint32_t place_in_rank(const dump_list *dumps, const struct dump *dump)
{
    uint32_t place = 0;
    for (const struct dump *other = dumps->items; other < dump; other++)
        place += other->rank == dump->rank && other->group == dump->group;
    return place;
}

static void find_leader(const dump_list *dumps, struct dump *dump)
{
    uint32_t place = place_in_rank(dumps, dump);
    ARRAY_EACH (other, dumps) {
        const struct dump *best = dump->leader ? dump->leader : dump;
        if (other->rank == dump->rank && other->group > best->group && can_join(dump) &&
            place_in_rank(dumps, other) == place)
            dump->leader = other;
    }
}

static void number_stretches(dump_list *dumps, struct dump *dump, struct writer *writer)
{
    uint32_t count = 0;
    ARRAY_EACH (other, dumps) {
        count += other->rank == dump->rank && !other->leader;
        if (other == dump)
            dump->stretch = count;
    }
    if (count == 1)
        dump->stretch = 0;
    else
        writer_note(writer, NOTE_INFO,
                    "A rank has %" PRIu32 " dumps, which were taken as parts of one run. "
                    "If they are different runs, import each by itself.",
                    count);
}

void dumps_arrange(dump_list *dumps, struct writer *writer)
{
    ARRAY_SORT(dumps, compare_dumps);
    drop_copies(dumps, writer);
    number_ranks(dumps, writer);
    ARRAY_EACH (dump, dumps)
        find_leader(dumps, dump);
    ARRAY_EACH (dump, dumps)
        if (!dump->leader)
            number_stretches(dumps, dump, writer);
}
