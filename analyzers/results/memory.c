#include "analyzers/results/memory.h"

#include "analyzers/memory/contents.h"

#include <string.h>

#define OF_RANK " WHERE session_id = ?1 AND rank = ?2"

static struct query select_peaks(sqlite3 *db, int64_t session_id)
{
    typedef struct memory_peak row;
    static const struct field fields[] = {GET(row, rank),
                                          GET(row, step_kind),
                                          GET(row, bytes),
                                          GET(row, reserved_bytes),
                                          GET(row, capacity_bytes),
                                          GET(row, phase),
                                          GET(row, layer),
                                          GET(row, failed_bytes),
                                          GET(row, higher_peak),
                                          GET(row, keeps_activations),
                                          GET(row, batch),
                                          GET(row, largest_batch),
                                          {0}};
    return query_select(db, fields, "FROM memory_peaks WHERE session_id = ? ORDER BY rank", "i",
                        session_id);
}

static struct query select_layers(sqlite3 *db, int64_t session_id, const struct memory_peak *peak)
{
    typedef struct memory_share row;
    static const struct field fields[] = {
        GET(row, category),
        GET(row, layer),
        GET(row, bytes),
        GET(row, basis),
        GET_AS(row, percent, "CASE WHEN category != 'reserved' THEN 100 * bytes / ?3 END"),
        {0}};
    return query_select(db, fields, "FROM memory" OF_RANK " ORDER BY bytes DESC, layer, category",
                        "idd", session_id, peak->rank, peak->bytes);
}

static struct query select_tensors(sqlite3 *db, int64_t session_id, const struct memory_peak *peak)
{
    typedef struct memory_tensor row;
    static const struct field fields[] = {GET(row, layer),
                                          GET(row, category),
                                          GET(row, op),
                                          GET(row, dtype),
                                          GET(row, shape),
                                          GET(row, bytes),
                                          GET_AS(row, percent, "100 * bytes / ?3"),
                                          {0}};
    return query_select(db, fields, "FROM memory_tensors" OF_RANK " ORDER BY id", "idd", session_id,
                        peak->rank, peak->bytes);
}

static struct query select_oversized(sqlite3 *db, int64_t session_id, double rank)
{
    typedef struct oversized_tensor row;
    static const struct field fields[] = {
        GET(row, kind),         GET(row, layer),   GET(row, places),
        GET(row, dtype),        GET(row, shape),   GET(row, bytes),
        GET(row, needed_bytes), GET(row, summary), {0}};
    return query_select(db, fields, "FROM oversized_tensors" OF_RANK " ORDER BY id", "id",
                        session_id, rank);
}

static struct query select_timeline(sqlite3 *db, int64_t session_id, double rank)
{
    typedef struct memory_point row;
    static const struct field fields[] = {GET(row, phase),
                                          GET(row, layer),
                                          GET(row, is_peak),
                                          GET(row, bytes),
                                          GET_AS(row, category_bytes[0], "weight_bytes"),
                                          GET_AS(row, category_bytes[1], "gradient_bytes"),
                                          GET_AS(row, category_bytes[2], "optimizer_bytes"),
                                          GET_AS(row, category_bytes[3], "activation_bytes"),
                                          GET_AS(row, category_bytes[4], "kv_cache_bytes"),
                                          GET_AS(row, category_bytes[5], "temporary_bytes"),
                                          {0}};
    return query_select(db, fields, "FROM memory_timeline" OF_RANK " ORDER BY position", "id",
                        session_id, rank);
}

/* Such notes speak of what is, or was, in memory or in device memory. */
static struct query select_warnings(sqlite3 *db, int64_t session_id)
{
    static const struct field fields[] = {GET(struct memory_warning, text), {0}};
    return query_select(db, fields,
                        "FROM notes WHERE session_id = ? AND severity = 'warning'"
                        " AND text LIKE '%what %s in %memory%' ORDER BY id",
                        "i", session_id);
}

/* Bytes whose category is a guess may belong to one that seems empty. */
static void sum_categories(struct memory_use *use)
{
    bool has_guess = false;
    ARRAY_EACH (share, &use->layers)
        has_guess |= strcmp(share->basis, "estimated") == 0;
    for (size_t i = 0; i < MEMORY_CATEGORY_COUNT; i++) {
        struct memory_share *sum = &use->categories[i];
        *sum = (struct memory_share){category_names[i], .basis = "measured"};
        ARRAY_EACH (share, &use->layers) {
            if (!share->category || strcmp(share->category, category_names[i]) != 0)
                continue;
            sum->bytes += share->bytes;
            sum->basis = strcmp(share->basis, "estimated") == 0 ? share->basis : sum->basis;
        }
        if (has_guess && !sum->bytes && i < ALLOCATED_CATEGORY_COUNT)
            sum->basis = "estimated";
        sum->percent =
            i < ALLOCATED_CATEGORY_COUNT ? 100 * ratio_of(sum->bytes, use->peak->bytes) : NAN;
    }
}

static double urgency(const struct memory_peak *peak)
{
    return isnan(peak->failed_bytes) ? peak->bytes : INFINITY;
}

bool memory_use_load(sqlite3 *db, int64_t session_id, int64_t rank, struct memory_use *use,
                     struct error *error)
{
    *use = (struct memory_use){0};
    struct intern_table *texts = &use->texts;
    int64_t run_peak_bytes;
    if (!query_scalar(db, &run_peak_bytes, error, "SELECT peak_bytes FROM sessions WHERE id = ?",
                      "i", session_id) ||
        !QUERY_ROWS(select_peaks(db, session_id), &use->peaks, texts, error) ||
        !QUERY_ROWS(select_warnings(db, session_id), &use->warnings, texts, error))
        return false;
    use->run_peak_bytes = known_to_real(run_peak_bytes);
    ARRAY_EACH (peak, &use->peaks)
        if (is_known(rank) ? peak->rank == (double)rank
                           : !use->peak || urgency(peak) > urgency(use->peak))
            use->peak = peak;
    if (!use->peak)
        return true;
    if (!QUERY_ROWS(select_layers(db, session_id, use->peak), &use->layers, texts, error))
        return false;
    sum_categories(use);
    return QUERY_ROWS(select_tensors(db, session_id, use->peak), &use->tensors, texts, error) &&
           QUERY_ROWS(select_oversized(db, session_id, use->peak->rank), &use->oversized, texts,
                      error) &&
           QUERY_ROWS(select_timeline(db, session_id, use->peak->rank), &use->timeline, texts,
                      error);
}

void memory_use_free(struct memory_use *use)
{
    free(use->peaks.items);
    free(use->layers.items);
    free(use->tensors.items);
    free(use->oversized.items);
    free(use->timeline.items);
    free(use->warnings.items);
    intern_free(&use->texts);
    *use = (struct memory_use){0};
}
