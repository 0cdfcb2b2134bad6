/* What a framework's allocator held on one device during about one step. */
#pragma once

#include "schema/facts.h"
#include "schema/session_rows.h"

/* What the program was seen to hold a block as. These codes are stored, and where several apply
 * the highest counts. */
enum holder {
    HELD_BY_NONE = 0,
    HELD_AS_INPUT = 1,
    HELD_AS_GRADIENT = 2,
    HELD_BY_OPTIMIZER = 3,
    HELD_AS_WEIGHT = 4,
    HELD_AS_KV_CACHE = 5,
};

/* Times are the host's, and no two events of a window share one. Texts may be NULL. */
struct memory_block {
    int64_t address;
    int64_t bytes;           /* as the allocator counts it */
    int64_t requested_bytes; /* or UNKNOWN */
    int64_t start_ns;        /* UNKNOWN if its allocation was not seen */
    int64_t end_ns;          /* UNKNOWN if it outlives the window */
    enum phase start_phase;
    enum phase end_phase;
    bool had_autograd;  /* it was allocated in a forward pass with gradients on */
    bool outlives_call; /* of the model that allocated it */
    enum holder holder;
    const char *layer; /* its holder's, or else the one that allocated it */
    const char *op;
    const char *dtype; /* this and the shape: of the tensor that is held */
    const char *shape;
};

/* Start from memory_window_unknown(). Sizes may be UNKNOWN. */
struct memory_window {
    int64_t rank;   /* of the process */
    int64_t device; /* as the process numbers it */
    int64_t start_ns;
    int64_t end_ns;
    bool is_warm_up;        /* a first call that a later window repeats, or one that was given up */
    bool has_history;       /* otherwise it is one moment */
    bool has_holders;       /* otherwise a block with no address has all that came before */
    bool has_ops;           /* and the layers of backward work */
    int64_t peak_bytes;     /* allocated */
    int64_t reserved_bytes; /* at that peak, with what is allocated */
    int64_t graph_pool_bytes;   /* of the unused part, what only CUDA graphs can use */
    int64_t earlier_peak_bytes; /* the allocator's own figure when the window began */
    int64_t later_peak_bytes;   /* and when it ended */
    int64_t capacity_bytes;     /* the most that the allocator could reserve */

    /* Where it ends in an allocation that failed: */
    int64_t failed_bytes;
    enum phase failed_phase;
    const char *failed_layer;

    ARRAY(struct memory_block) blocks; /* empty in all but the few windows that matter most */
};

typedef ARRAY(struct memory_window) memory_window_list;

struct memory_window memory_window_unknown(void);

/* For choosing among windows: the highest peak, but one with ops if it comes close. */
double memory_window_merit(const struct memory_window *window);

void memory_window_store(struct session_rows *rows, int64_t id, const struct memory_window *window);

/* In the order of rank, device and time. Leaves out blocks of an impossible size or code. `texts`
 * owns the texts. Free the list whatever the result. */
bool memory_windows_load(sqlite3 *db, int64_t session_id, memory_window_list *windows,
                         struct intern_table *texts, struct error *error);
void memory_windows_free(memory_window_list *windows);

/* The processes that ran out of memory and have no window that shows it. */
#define COUNTER_UNREAD_FAILURES "unread_allocation_failures"

/* No device comes near this, and the sum of a window's blocks cannot overflow below it. */
#define MAX_BLOCK_BYTES (INT64_C(1) << 42)
enum { MAX_WINDOW_BLOCKS = 1 << 20 };
