/* The report for programs. memprof-report(1) lists the fields. */
#include "cli/report/report.h"

#include "cli/output/ranking_columns.h"
#include "cli/report/collectives.h"
#include "cli/report/memory.h"

#define KIND(field, quantity) COLUMN(struct kind_summary, field, NULL, quantity, NULL)
#define STALL(field, quantity) COLUMN(struct stall_summary, field, NULL, quantity, NULL)
#define RANK(field, quantity) COLUMN(struct rank_summary, field, NULL, quantity, NULL)
#define ADVICE(...) COLUMN(struct advice_summary, __VA_ARGS__, NULL)
#define REGION(...) COLUMN(struct region_summary, __VA_ARGS__, NULL)

static const struct column kind_columns[] = {
    KIND(name, AS_TEXT),
    KIND(steady_steps, AS_ID),
    KIND(ranks, AS_ID),
    KIND(samples, AS_ID),
    KIND(tasks, AS_NUMBER),
    KIND(read_bytes, AS_BYTES),
    KIND(write_bytes, AS_BYTES),
    KIND(bytes, AS_BYTES),
    KIND(basis, AS_TEXT),
    KIND(tensor_bytes, AS_BYTES),
    KIND(time_ns, AS_NS),
    KIND(period_ns, AS_NS),
    KIND(untraced_time_ns, AS_NS),
    KIND(busy_ns, AS_NS),
    KIND(energy_joules, AS_JOULES),
    KIND(no_layer_percent, AS_PERCENT),
    KIND(unknown_op_percent, AS_PERCENT),
    KIND(estimated_percent, AS_PERCENT),
    KIND(extrapolated_percent, AS_PERCENT),
    KIND(no_bytes_percent, AS_PERCENT),
    KIND(memory_percent, AS_PERCENT),
    KIND(compute_percent, AS_PERCENT),
    KIND(latency_percent, AS_PERCENT),
    KIND(launch_percent, AS_PERCENT),
    KIND(communication_percent, AS_PERCENT),
    KIND(verdict, AS_TEXT),
    KIND(step_time_ns, AS_NS),
    KIND(time_basis, AS_TEXT),
    KIND(traced_time_ns, AS_NS),
    KIND(run_share, AS_NUMBER),
    KIND(coverage, AS_NUMBER),
    KIND(kernel_coverage, AS_NUMBER),
    KIND(host_percent, AS_PERCENT),
    KIND(scalar_percent, AS_PERCENT),
    KIND(idle_percent, AS_PERCENT),
    KIND(bound, AS_TEXT),
    KIND(cause, AS_TEXT),
    KIND(bandwidth_percent, AS_PERCENT),
    KIND(matmul_flops, AS_NUMBER),
    KIND(mfu_percent, AS_PERCENT),
    KIND(flops_coverage, AS_NUMBER),
    KIND(floor_bytes, AS_BYTES),
    KIND(floor_ns, AS_NS),
    KIND(floor_bound, AS_TEXT),
    KIND(floor_coverage, AS_NUMBER),
};

static const struct column stall_columns[] = {
    STALL(cause, AS_TEXT),    STALL(call, AS_TEXT),       STALL(op, AS_TEXT),
    STALL(next_op, AS_TEXT),  STALL(layer, AS_TEXT),      STALL(count, AS_ID),
    STALL(steps, AS_ID),      STALL(all_steps, AS_ID),    STALL(total_ns, AS_NS),
    STALL(longest_ns, AS_NS), STALL(percent, AS_PERCENT), STALL(summary, AS_TEXT),
};

static const struct column rank_columns[] = {
    RANK(rank, AS_ID),
    RANK(bytes, AS_BYTES),
    RANK(time_ns, AS_NS),
    RANK(collective_ns, AS_NS),
};

const struct column advice_columns[] = {
    ADVICE(priority, NULL, AS_ID),       ADVICE(kind, NULL, AS_TEXT),
    ADVICE(layer, NULL, AS_TEXT),        ADVICE(places, NULL, AS_ID),
    ADVICE(summary, NULL, AS_TEXT),      ADVICE(evidence, NULL, AS_TEXT),
    ADVICE(remedy, NULL, AS_TEXT),       ADVICE(check_command, NULL, AS_TEXT),
    ADVICE(saved_bytes, NULL, AS_BYTES), ADVICE(saved_percent, NULL, AS_PERCENT),
    ADVICE(saved_ns, NULL, AS_NS),       ADVICE(basis, NULL, AS_TEXT),
    ADVICE(input_basis, NULL, AS_TEXT),  ADVICE(level, NULL, AS_TEXT),
    ADVICE(rule, NULL, AS_TEXT),         ADVICE(remedy_id, NULL, AS_TEXT),
};

const struct column region_columns[] = {
    REGION(bound, "BOUND", AS_TEXT),      REGION(time_ns, "TIME+GAPS", AS_NS),
    REGION(bytes, "BYTES", AS_BYTES),     REGION(percent_of_peak, "OF PEAK", AS_PERCENT),
    REGION(repeats, "REPEATS", AS_ID),    REGION(ops, "OPS", AS_TEXT),
    REGION(first_layer, "FROM", AS_TEXT), REGION(last_layer, NULL, AS_TEXT),
    REGION(tasks, NULL, AS_ID),           REGION(offset_ns, NULL, AS_NS),
    REGION(busy_ns, NULL, AS_NS),         REGION(basis, NULL, AS_TEXT),
    REGION(level, NULL, AS_TEXT),         REGION(cause, "CAUSE", AS_TEXT),
};

void report_write_session(struct json *json, const struct summary *summary)
{
    json_integer(json, "id", summary->id);
    json_text(json, "name", summary->name);
    json_text(json, "source", summary->source);
    json_text(json, "device", summary->device);
    json_bool(json, "device_assumed", summary->device_assumed);
    json_real(json, "peak_bytes_per_s", summary->peak_bytes_per_s);
    json_text(json, "level", summary->level);
    json_text(json, "command", summary->command);
    json_text(json, "created_at", summary->created_at);
    json_bool(json, "complete", summary->complete);
    json_real(json, "coverage", summary->coverage);
    json_cell(json, "peak_bytes", cell_figure(AS_BYTES, summary->peak_bytes));
}

struct json *report_begin_json(FILE *out, const struct summary *summary)
{
    struct json *json = json_open(out, true);
    json_begin_object(json, NULL);
    json_begin_object(json, "session");
    report_write_session(json, summary);
    json_end_object(json);
    return json;
}

void report_write_step(struct json *json, const struct summary *summary)
{
    json_begin_object(json, "step");
    json_members(json, kind_columns, COUNT_OF(kind_columns), summary->kind);
    json_end_object(json);
    JSON_ROWS(json, "stalls", stall_columns, &summary->stalls);
}

static void write_ranking(struct json *json, const struct report *report)
{
    const struct ranking *ranking = &report->ranking;
    const struct ranking_filter *filter = &report->request.filter;
    struct column columns[RANKING_COLUMN_COUNT];
    size_t column_count = ranking_all_columns(ranking->grouping, columns);
    json_text(json, "by", grouping_name(ranking->grouping));
    json_text(json, "phase", filter->phase);
    json_integer(json, "rank", filter->one_rank ? filter->rank : UNKNOWN);
    json_rows(json, "rows", columns, column_count, ranking->rows.items, report->shown_rows,
              sizeof *ranking->rows.items);
    json_begin_object(json, "total");
    json_members(json, columns + RANKING_READ, RANKING_CLASS - RANKING_READ, &ranking->total);
    json_end_object(json);
}

static void write_notes(struct json *json, const struct report *report)
{
    json_begin_object(json, "counters");
    ARRAY_EACH (counter, &report->summary.counters)
        if (counter->name)
            json_cell(json, counter->name, cell_figure(AS_ID, counter->value));
    json_end_object(json);

    json_begin_array(json, "notes");
    ARRAY_EACH (caveat, &report->caveats) {
        json_begin_object(json, NULL);
        json_text(json, "severity", caveat->is_warning ? "warning" : "info");
        json_text(json, "text", caveat->text);
        json_end_object(json);
    }
    json_end_array(json);
}

void report_print_json(FILE *out, const struct report *report)
{
    const struct summary *summary = &report->summary;
    struct json *json = report_begin_json(out, summary);
    report_write_step(json, summary);
    write_ranking(json, report);
    JSON_ROWS(json, "step_kinds", kind_columns, &summary->kinds);
    JSON_ROWS(json, "ranks", rank_columns, &summary->ranks);
    JSON_ROWS(json, "regions", region_columns, &summary->regions);
    actions_write_json(json, summary);
    JSON_ROWS(json, "advice", advice_columns, &summary->advice);
    JSON_ROWS(json, "collectives", collective_columns, &report->collectives.rows);
    memory_write_json(json, &report->memory, report->request.top);
    write_notes(json, report);
    json_end_object(json);
    json_close(json);
}
