#include "analyzers/analyze.h"

#include "analyzers/advice/advice.h"
#include "analyzers/collectives.h"
#include "analyzers/memory/demand.h"
#include "analyzers/memory/memory.h"
#include "analyzers/notes.h"
#include "analyzers/ops/cost.h"
#include "analyzers/regions.h"
#include "analyzers/regions/stall.h"
#include "analyzers/sources.h"
#include "analyzers/steps/steps.h"
#include "schema/store.h"

static void note_device_ranks(struct run *run)
{
    struct query notes = query_begin(
        run->db,
        "SELECT printf('The process of rank %s also computes on GPU %s, which is shown as rank "
        "%s.',"
        " process_rank, device, rank) FROM device_rank WHERE session_id = ? ORDER BY rank",
        "i", run->session_id);
    while (query_next(&notes))
        analysis_note(run, NOTE_INFO, "%s", query_text(&notes, 0));
    rows_end_query(run->rows, &notes);
}

static void analyze_steps(struct run *run)
{
    struct step_set steps;
    if (find_steps(run, &steps)) {
        estimate_mean_steps(run, &steps);
        find_collectives(run, &steps);
        store_sites(run);
        store_steps(run, &steps);
        store_kinds(run, &steps);
        complete_layer_sources(run);
        store_layers(run);
        note_kinds(run, &steps);
        find_stalls(run, &steps);
    }
    step_set_free(&steps);
}

bool analyze_session(sqlite3 *db, int64_t session_id, struct error *error)
{
    if (!store_remove_derived(db, session_id, error))
        return false;
    static void (*const passes[])(struct run *) = {note_device_ranks, analyze_steps, find_regions,
                                                   analyze_memory, give_advice};
    struct session_rows rows = {db, session_id};
    struct run run;
    run_load(&run, &rows);
    for (size_t i = 0; i < COUNT_OF(passes) && !rows.failed; i++)
        passes[i](&run);
    demand_free(run.memory_demand);
    op_costs_free(run.costs);
    run_free(&run);
    return rows_finish(&rows, error) &&
           query_run(db, error, "UPDATE session SET analysis_version = ? WHERE id = ?", "ni",
                     ANALYSIS_VERSION, session_id);
}
