#include "collectors/cupti/capture/allocator.h"

#include "schema/util/search.h"

#include <string.h>
#include <sys/param.h>

/* kMinBlockSize and kSmallSize of c10's CUDACachingAllocator. A block larger than the second keeps
 * a remainder up to that size, unless its segment is expandable. */
enum { BLOCK_UNIT_BYTES = 512, SMALL_BYTES = 1 << 20 };

struct extent {
    int64_t address;
    int64_t bytes;
    size_t block; /* its index in the window */
    bool is_expandable, is_private;
};

static bool starts_by(const void *extent, const void *address)
{
    return ((const struct extent *)extent)->address <= *(const int64_t *)address;
}

static size_t count_up_to(const struct extent *extents, size_t count, int64_t address)
{
    return count_before(extents, count, sizeof *extents, &address, starts_by);
}

static struct extent *extent_at(struct extent *extents, size_t count, int64_t address)
{
    size_t next = count_up_to(extents, count, address);
    struct extent *found = next ? &extents[next - 1] : NULL;
    return found && address - found->address < found->bytes ? found : NULL;
}

/* The last of the `count` is the room for it. */
static void insert_extent(struct extent *extents, size_t count, struct extent extent)
{
    size_t place = count_up_to(extents, count - 1, extent.address);
    memmove(&extents[place + 1], &extents[place], (count - 1 - place) * sizeof extent);
    extents[place] = extent;
}

static void remove_extent(struct extent *extents, size_t *count, struct extent *extent)
{
    memmove(extent, extent + 1, (extents + --*count - extent) * sizeof *extent);
}

static struct extent *segment_at(const struct allocator *allocator, int64_t address)
{
    return extent_at(allocator->segments.items, allocator->segments.count, address);
}

static struct extent *taken_at(const struct allocator *allocator, int64_t address)
{
    return extent_at(allocator->taken.items, allocator->taken.count, address);
}

void allocator_mark_peak(struct allocator *allocator)
{
    allocator->window.peak_bytes = allocator->allocated_bytes;
    allocator->window.reserved_bytes = allocator->reserved_bytes;
    allocator->window.graph_pool_bytes =
        allocator->private_bytes - allocator->private_allocated_bytes;
}

void allocator_reserve(struct allocator *allocator, int64_t address, int64_t bytes,
                       bool is_expandable, bool is_private)
{
    if (allocator->segments.count == MAX_WINDOW_BLOCKS)
        return;
    (void)ARRAY_PUSH(&allocator->segments);
    insert_extent(allocator->segments.items, allocator->segments.count,
                  (struct extent){address, bytes, 0, is_expandable, is_private});
    allocator->reserved_bytes += bytes;
    allocator->private_bytes += is_private ? bytes : 0;
}

void allocator_release(struct allocator *allocator, int64_t address, int64_t bytes)
{
    struct extent *segment = segment_at(allocator, address);
    allocator->reserved_bytes = MAX(0, allocator->reserved_bytes - bytes);
    if (segment && segment->is_private)
        allocator->private_bytes = MAX(0, allocator->private_bytes - bytes);
    if (segment && !segment->is_expandable)
        remove_extent(allocator->segments.items, &allocator->segments.count, segment);
}

static void add_block(struct allocator *allocator, struct memory_block block)
{
    struct memory_window *window = &allocator->window;
    if (window->blocks.count == MAX_WINDOW_BLOCKS)
        return;
    const struct extent *segment = segment_at(allocator, block.address);
    struct extent extent = {block.address, block.bytes, window->blocks.count,
                            .is_private = segment && segment->is_private};
    (void)ARRAY_PUSH(&allocator->taken);
    insert_extent(allocator->taken.items, allocator->taken.count, extent);
    *ARRAY_PUSH(&window->blocks) = block;
    allocator->allocated_bytes += block.bytes;
    allocator->private_allocated_bytes += extent.is_private ? block.bytes : 0;
    if (allocator->allocated_bytes > window->peak_bytes)
        allocator_mark_peak(allocator);
}

void allocator_hold(struct allocator *allocator, int64_t address, int64_t bytes,
                    int64_t requested_bytes)
{
    add_block(allocator, (struct memory_block){address, bytes, requested_bytes, UNKNOWN, UNKNOWN});
}

static int64_t block_bytes(const struct allocator *allocator, int64_t address,
                           int64_t requested_bytes)
{
    int64_t bytes = roundup(MAX(requested_bytes, 1), BLOCK_UNIT_BYTES);
    const struct extent *segment = segment_at(allocator, address);
    if (bytes <= SMALL_BYTES || !segment || segment->is_expandable)
        return bytes;
    int64_t room_bytes = segment->bytes - (address - segment->address);
    size_t next = count_up_to(allocator->taken.items, allocator->taken.count, address);
    if (next < allocator->taken.count)
        room_bytes = MIN(room_bytes, allocator->taken.items[next].address - address);
    return room_bytes > bytes && room_bytes - bytes <= SMALL_BYTES ? room_bytes : bytes;
}

/* The history counts microseconds, and the order of its events must survive. */
static int64_t next_time_ns(struct allocator *allocator, int64_t time_ns)
{
    return allocator->latest_ns = MAX(time_ns, allocator->latest_ns + 1);
}

void allocator_allocate(struct allocator *allocator, int64_t time_ns, int64_t address,
                        int64_t requested_bytes)
{
    int64_t bytes = block_bytes(allocator, address, requested_bytes);
    add_block(allocator, (struct memory_block){address, bytes, requested_bytes,
                                               next_time_ns(allocator, time_ns), UNKNOWN});
}

void allocator_deallocate(struct allocator *allocator, int64_t time_ns, int64_t address)
{
    const struct extent *extent = taken_at(allocator, address);
    struct memory_block *block = extent ? &allocator->window.blocks.items[extent->block] : NULL;
    if (!block || is_known(block->end_ns))
        return;
    block->end_ns = next_time_ns(allocator, time_ns);
    allocator->allocated_bytes -= block->bytes;
    allocator->private_allocated_bytes -= extent->is_private ? block->bytes : 0;
}

void allocator_recycle(struct allocator *allocator, int64_t address)
{
    struct extent *extent = taken_at(allocator, address);
    if (extent)
        remove_extent(allocator->taken.items, &allocator->taken.count, extent);
}

void allocator_end(struct allocator *allocator)
{
    free(allocator->segments.items);
    free(allocator->taken.items);
}
