#include "analyzers/results/actions.h"

#define GAIN_FIELDS(row) GET(row, saved_bytes), GET(row, saved_percent), GET(row, saved_ns)
#define OF_KIND " WHERE session_id = ? AND step_kind = ?"

static struct query select_actions(sqlite3 *db, int64_t session_id, const char *step_kind)
{
    typedef struct action_summary row;
    static const struct field fields[] = {GET(row, remedy),
                                          GET(row, summary),
                                          GET(row, how),
                                          GET(row, layer),
                                          GET(row, source),
                                          GET(row, check_command),
                                          GET(row, basis),
                                          GET(row, input_basis),
                                          GET(row, level),
                                          GET(row, changes),
                                          GET(row, includes),
                                          GET(row, is_alone),
                                          GET(row, framework),
                                          GET(row, priority),
                                          GET(row, saved_bytes_low),
                                          GET(row, saved_bytes_high),
                                          GET(row, risk),
                                          GET(row, batch),
                                          GAIN_FIELDS(row),
                                          {0}};
    return query_select(db, fields, "FROM actions" OF_KIND " ORDER BY priority", "it", session_id,
                        step_kind);
}

static struct query select_places(sqlite3 *db, int64_t session_id, const char *step_kind,
                                  const char *remedy)
{
    typedef struct place_summary row;
    static const struct field fields[] = {
        GET(row, id),       GET(row, rule),   GET(row, kind),        GET(row, summary),
        GET(row, evidence), GET(row, how),    GET(row, is_included), GET(row, layer),
        GET(row, source),   GET(row, places), GAIN_FIELDS(row),      {0}};
    return query_select(db, fields, "FROM action_places" OF_KIND " AND remedy = ? ORDER BY id",
                        "itt", session_id, step_kind, remedy);
}

static struct query select_figures(sqlite3 *db, int64_t session_id, int64_t id)
{
    typedef struct figure_summary row;
    static const struct field fields[] = {GET(row, name), GET(row, text), GET(row, value), {0}};
    return query_select(db, fields,
                        "FROM advice_figures WHERE session_id = ? AND id = ? ORDER BY name", "ii",
                        session_id, id);
}

static struct query select_layers(sqlite3 *db, int64_t session_id, const char *step_kind,
                                  const char *remedy)
{
    static const struct field fields[] = {{"layer", 0, SQL_TEXT}, {0}};
    return query_select(db, fields, "FROM action_layers" OF_KIND " AND remedy = ? ORDER BY layer",
                        "itt", session_id, step_kind, remedy);
}

static struct query select_heaviest(sqlite3 *db, int64_t session_id, const char *step_kind)
{
    typedef struct heavy_layer row;
    static const struct field fields[] = {GET(row, layer),   GET(row, op),       GET(row, source),
                                          GET(row, remedy),  GET(row, sentence), GET(row, basis),
                                          GET(row, level),   GET(row, position), GET(row, bytes),
                                          GET(row, time_ns), GET(row, floor_ns), {0}};
    return query_select(db, fields, "FROM heaviest_layers" OF_KIND " ORDER BY position", "it",
                        session_id, step_kind);
}

bool actions_load(sqlite3 *db, int64_t session_id, const char *step_kind, struct actions *actions,
                  struct error *error)
{
    *actions = (struct actions){0};
    struct intern_table *texts = &actions->texts;
    bool ok =
        QUERY_ROWS(select_actions(db, session_id, step_kind), &actions->list, texts, error) &&
        QUERY_ROWS(select_heaviest(db, session_id, step_kind), &actions->heaviest, texts, error);
    ARRAY_EACH (action, &actions->list) {
        ok = ok &&
             QUERY_ROWS(select_places(db, session_id, step_kind, action->remedy), &action->places,
                        texts, error) &&
             QUERY_ROWS(select_layers(db, session_id, step_kind, action->remedy), &action->layers,
                        texts, error);
        ARRAY_EACH (place, &action->places)
            ok = ok && QUERY_ROWS(select_figures(db, session_id, place->id), &place->figures, texts,
                                  error);
    }
    return ok;
}

void actions_free(struct actions *actions)
{
    ARRAY_EACH (action, &actions->list) {
        ARRAY_EACH (place, &action->places)
            free(place->figures.items);
        free(action->places.items);
        free(action->layers.items);
    }
    free(actions->list.items);
    free(actions->heaviest.items);
    intern_free(&actions->texts);
    *actions = (struct actions){0};
}
