/* Replays the history of PyTorch's caching allocator on one device. The history has the sizes that
 * were asked for, and the allocator counts whole blocks, so its rounding is done again here. */
#pragma once

#include "schema/memory_window.h"

/* Zeroed but for `window`, to which it adds blocks and the figures of the peak. */
struct allocator {
    struct memory_window window;
    ARRAY(struct extent) segments, taken; /* by address */
    int64_t allocated_bytes, reserved_bytes;
    int64_t private_bytes, private_allocated_bytes; /* of those, in the pools of CUDA graphs */
    int64_t latest_ns;
};

void allocator_reserve(struct allocator *allocator, int64_t address, int64_t bytes,
                       bool is_expandable, bool is_private);
void allocator_release(struct allocator *allocator, int64_t address, int64_t bytes);

/* A block from before the history. */
void allocator_hold(struct allocator *allocator, int64_t address, int64_t bytes,
                    int64_t requested_bytes);

void allocator_allocate(struct allocator *allocator, int64_t time_ns, int64_t address,
                        int64_t requested_bytes);
void allocator_deallocate(struct allocator *allocator, int64_t time_ns, int64_t address);

/* Until this, another stream may be using the block. */
void allocator_recycle(struct allocator *allocator, int64_t address);

/* Takes the figures of this moment in place of those of the peak. */
void allocator_mark_peak(struct allocator *allocator);

/* Frees all but the window. */
void allocator_end(struct allocator *allocator);
