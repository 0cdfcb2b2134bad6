/* What differs from one maker of accelerators to another, apart from the chips' own figures
 * (device_table.c) and the wording of remedies (analyzers/advice/remedies.c). */
#pragma once

#include "schema/facts.h"

struct vendor {
    const char *name; /* as stored in session.vendor; NULL for the unknown vendor */

    /* What shows that a session is this vendor's. Each list ends with NULL. */
    enum level level;            /* if it is not LEVEL_DRAM */
    const char *sources[4];      /* collectors that read no other vendor's devices */
    const char *device_words[5]; /* in the device's name */
    const char *kernel_words[6]; /* in the kernel names of its libraries */

    bool can_record;           /* `memprof record` works on its devices */
    bool records_only_windows; /* a recording starts once steps repeat, so it has no loading */
    bool kernels_list_tensors; /* its profiler gives each kernel's shapes, not each op's */
    bool uses_inductor;        /* torch.compile makes Triton kernels for it by default */
    int least_autotune_cores;  /* with fewer, Inductor generates no matmuls */
    bool needs_aligned_rows;   /* its fast matmuls need rows that are multiples of 16 bytes */
    const char *graphs_name;   /* what it calls launches that are captured and replayed, or NULL */
    const char *tile_buffer;   /* where a matmul's output tile is kept, if not in L2 */
    int tile_register_bytes;   /* the registers that a large matmul tile's sums take, or 0 */
    int largest_l2_bytes;      /* a larger cache in the chip table is an Infinity Cache; or 0 */
};

/* Whether the vendor has this name. NULL fits every vendor. */
bool vendor_fits(const struct vendor *vendor, const char *name);

/* None of these three gives NULL. Where nothing fits, they give the unknown vendor. */
const struct vendor *vendor_named(const char *name);
const struct vendor *vendor_of_session(const char *source, enum level level, const char *device);
const struct vendor *vendor_of_kernel(const char *kernel_name);
