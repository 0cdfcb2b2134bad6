#include "cli/try/print.h"

#define FIELD(field, quantity) COLUMN(struct trial_summary, field, NULL, quantity, NULL)

static const struct column trial_columns[] = {
    FIELD(id, AS_ID),
    FIELD(session_id, AS_ID),
    FIELD(baseline_id, AS_ID),
    FIELD(remedy, AS_TEXT),
    FIELD(layers, AS_TEXT),
    FIELD(batch, AS_ID),
    FIELD(status, AS_TEXT),
    FIELD(reason, AS_TEXT),
    FIELD(runs, AS_ID),
    FIELD(step_time_ns, AS_NS),
    FIELD(spread_ns, AS_NS),
    FIELD(speedup, AS_RATIO),
    FIELD(speedup_low, AS_RATIO),
    FIELD(speedup_high, AS_RATIO),
    FIELD(noise_percent, AS_PERCENT),
    FIELD(saved_ns, AS_NS),
    FIELD(predicted_saved_ns, AS_NS),
    FIELD(bytes, AS_BYTES),
    FIELD(saved_bytes, AS_BYTES),
    FIELD(predicted_saved_bytes, AS_BYTES),
    FIELD(predicted_saved_bytes_low, AS_BYTES),
    FIELD(predicted_saved_bytes_high, AS_BYTES),
    FIELD(basis, AS_TEXT),
    FIELD(level, AS_TEXT),
    FIELD(peak_memory_bytes, AS_BYTES),
    FIELD(startup_ns, AS_NS),
    FIELD(wall_ns, AS_NS),
    FIELD(outputs, AS_TEXT),
    FIELD(output_difference, AS_NUMBER),
    FIELD(output_tolerance, AS_NUMBER),
    FIELD(output_note, AS_TEXT),
    FIELD(notes, AS_TEXT),
};

static const struct column baseline_columns[] = {
    FIELD(session_id, AS_ID),
    FIELD(step, AS_TEXT),
    FIELD(batch, AS_ID),
    FIELD(runs, AS_ID),
    FIELD(step_time_ns, AS_NS),
    FIELD(spread_ns, AS_NS),
    FIELD(bytes, AS_BYTES),
    FIELD(basis, AS_TEXT),
    FIELD(level, AS_TEXT),
    FIELD(peak_memory_bytes, AS_BYTES),
    FIELD(wall_ns, AS_NS),
    FIELD(outputs, AS_TEXT),
    FIELD(output_difference, AS_NUMBER),
    FIELD(output_note, AS_TEXT),
    FIELD(notes, AS_TEXT),
};

static const struct column line_columns[] = {
    COLUMN(struct line_summary, remedy, NULL, AS_TEXT, NULL),
    COLUMN(struct line_summary, file, NULL, AS_TEXT, NULL),
    COLUMN(struct line_summary, before_line, NULL, AS_ID, NULL),
    COLUMN(struct line_summary, text, NULL, AS_TEXT, NULL),
};

static void print_json_trial(struct json *json, const char *key, const struct trial_summary *trial)
{
    json_begin_object(json, key);
    json_members(json, trial_columns, COUNT_OF(trial_columns), trial);
    json_bool(json, "recommended", trial->recommended);
    JSON_ROWS(json, "lines", line_columns, &trial->lines);
    json_text(json, "last_output", trial->last_output);
    json_end_object(json);
}

static void print_json(FILE *out, const struct trials *trials)
{
    struct json *json = json_open(out, true);
    json_begin_object(json, NULL);
    json_text(json, "name", trials->name);
    json_text(json, "command", trials->command);
    json_text(json, "device", trials->device);
    json_begin_object(json, "baseline");
    json_members(json, baseline_columns, COUNT_OF(baseline_columns), &trials->baseline);
    json_end_object(json);
    json_begin_array(json, "trials");
    ARRAY_EACH (trial, &trials->list)
        print_json_trial(json, NULL, trial);
    json_end_array(json);
    if (trials->recommended)
        print_json_trial(json, "recommended", trials->recommended);
    else
        json_text(json, "recommended", NULL);
    json_end_object(json);
    json_close(json);
}

static void print_csv(FILE *out, const struct trials *trials)
{
    enum { COUNT = COUNT_OF(trial_columns) };
    struct column columns[COUNT + 1] = {[COUNT] = {"recommended", .quantity = AS_ID}};
    struct cell cells[COUNT + 1];
    for (size_t i = 0; i < COUNT; i++)
        columns[i] = trial_columns[i];
    struct table *table = table_begin(out, FORMAT_CSV, columns, COUNT_OF(columns));
    ARRAY_EACH (trial, &trials->list) {
        for (size_t i = 0; i < COUNT; i++)
            cells[i] = column_cell(&columns[i], trial);
        cells[COUNT] = cell_integer(trial->recommended);
        table_cells(table, cells);
    }
    table_end(table);
}

void trials_print(FILE *out, enum format format, const struct trials *trials)
{
    if (format == FORMAT_TEXT)
        trials_print_text(out, trials);
    else if (format == FORMAT_JSON)
        print_json(out, trials);
    else
        print_csv(out, trials);
}
