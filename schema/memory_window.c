#include "schema/memory_window.h"

static const double OPS_MERIT = 1.005;

struct memory_window memory_window_unknown(void)
{
    return (struct memory_window){.reserved_bytes = UNKNOWN,
                                  .graph_pool_bytes = UNKNOWN,
                                  .earlier_peak_bytes = UNKNOWN,
                                  .later_peak_bytes = UNKNOWN,
                                  .capacity_bytes = UNKNOWN,
                                  .failed_bytes = UNKNOWN};
}

double memory_window_merit(const struct memory_window *window)
{
    if (is_known(window->failed_bytes))
        return INFINITY;
    return (double)window->peak_bytes * (window->has_ops ? OPS_MERIT : 1);
}

/* clang-format off */
#define WINDOW_COLUMNS(X)                                                                          \
    X(rank), X(device), X(start_ns), X(end_ns), X(is_warm_up), X(has_history), X(has_holders),     \
    X(has_ops), X(peak_bytes), X(reserved_bytes), X(graph_pool_bytes), X(earlier_peak_bytes),      \
    X(later_peak_bytes), X(capacity_bytes), X(failed_bytes), X(failed_phase), X(failed_layer)
#define BLOCK_COLUMNS(X)                                                                           \
    X(address), X(bytes), X(requested_bytes), X(start_ns), X(end_ns), X(start_phase),              \
    X(end_phase), X(had_autograd), X(outlives_call), X(holder), X(layer), X(op), X(dtype), X(shape)
/* clang-format on */

void memory_window_store(struct session_rows *rows, int64_t id, const struct memory_window *window)
{
#define SET_OF_WINDOW(column) SET(column, window->column)
#define SET_OF_BLOCK(column) SET(column, block->column)
    ROW_INSERT(rows, "memory_window", SET(id, id), WINDOW_COLUMNS(SET_OF_WINDOW));
    ARRAY_EACH (block, &window->blocks)
        ROW_INSERT(rows, "memory_block", SET(window_id, id),
                   SET(id, block - window->blocks.items + 1), BLOCK_COLUMNS(SET_OF_BLOCK));
}

static struct query select_blocks(sqlite3 *db, int64_t session_id, int64_t window_id)
{
#define GET_OF_BLOCK(column) GET(struct memory_block, column)
    static const struct field fields[] = {BLOCK_COLUMNS(GET_OF_BLOCK), {0}};
    return query_select(db, fields,
                        "FROM memory_block WHERE session_id = ?1 AND window_id = ?2"
                        " AND bytes BETWEEN 1 AND ?3 AND holder BETWEEN 0 AND ?4"
                        " AND start_phase BETWEEN 0 AND ?5 AND end_phase BETWEEN 0 AND ?5"
                        " ORDER BY id LIMIT ?6",
                        "iiinnn", session_id, window_id, MAX_BLOCK_BYTES, HELD_AS_KV_CACHE,
                        PHASE_OPTIMIZER, MAX_WINDOW_BLOCKS);
}

bool memory_windows_load(sqlite3 *db, int64_t session_id, memory_window_list *windows,
                         struct intern_table *texts, struct error *error)
{
    typedef struct {
        int64_t id;
        struct memory_window window;
    } row;
#define GET_OF_WINDOW(column) GET_AS(row, window.column, #column)
    static const struct field fields[] = {GET(row, id), WINDOW_COLUMNS(GET_OF_WINDOW), {0}};
    struct query query =
        query_select(db, fields,
                     "FROM memory_window WHERE session_id = ?"
                     " AND failed_phase BETWEEN 0 AND ? AND start_ns >= 0 AND peak_bytes >= 0"
                     " ORDER BY rank, device, start_ns, id",
                     "in", session_id, PHASE_OPTIMIZER);
    bool ok = true;
    for (row next = {0}; ok && query_read_next(&query, &next, texts); next = (row){0}) {
        ok = QUERY_ROWS(select_blocks(db, session_id, next.id), &next.window.blocks, texts, error);
        *ARRAY_PUSH(windows) = next.window;
    }
    return query_end(&query, error) && ok;
}

void memory_windows_free(memory_window_list *windows)
{
    ARRAY_EACH (window, windows)
        free(window->blocks.items);
    free(windows->items);
    *windows = (memory_window_list){0};
}
