#include "analyzers/run.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/output/table.h"
#include "cli/output/text.h"
#include "cli/report/curve.h"
#include "cli/report/report.h"

/* In the order of --show's choices. */
enum part {
    PART_ADVICE,
    PART_REGIONS,
    PART_CURVE,
    PART_ACTIONS,
    PART_COUNT,
    ALL_PARTS = PART_COUNT
};

enum { SHOWN_REGIONS = 8, REGION_OPS_WIDTH = 48, MOST_COLUMNS = 64 };

#define POINT(...) COLUMN(struct batch_point, __VA_ARGS__, NULL)

/* Columns with no heading come last, and are left out of text. */
static const struct column curve_columns[] = {
    POINT(batch, "BATCH", AS_ID),
    POINT(bytes, "BYTES", AS_BYTES),
    POINT(bytes_per_sample, "PER SAMPLE", AS_BYTES),
    POINT(time_ns, "TIME", AS_NS),
    POINT(samples_per_s, "SAMPLES/S", AS_NUMBER),
    POINT(memory_bytes, "MEMORY", AS_BYTES),
    POINT(note, "NOTE", AS_TEXT),
    POINT(launch_bound, NULL, AS_ID),
    POINT(fits, NULL, AS_ID),
    POINT(is_current, NULL, AS_ID),
    POINT(basis, NULL, AS_TEXT),
    POINT(level, NULL, AS_TEXT),
    POINT(largest_batch, NULL, AS_ID),
};

static const struct {
    const char *key, *title;
    const struct column *columns;
    size_t column_count;
} listings[PART_COUNT] = {
    {"advice", NULL, advice_columns, COUNT_OF(advice_columns)},
    {"regions", "Regions that take most time", region_columns, COUNT_OF(region_columns)},
    {"batch_curve", "Predicted for other batch sizes", curve_columns, COUNT_OF(curve_columns)},
    {"actions", NULL, action_columns, COUNT_OF(action_columns)},
};

struct printer {
    sqlite3 *db;
    const struct report *report;
    const struct summary *summary; /* the report's */
    enum format format;
    enum part wanted;
    struct json *json;
};

static void print_listing(const struct printer *printer, enum part part, const void *rows,
                          size_t row_count, size_t row_bytes)
{
    bool is_text = printer->format == FORMAT_TEXT;
    struct column columns[MOST_COLUMNS];
    size_t count = 0;
    for (size_t i = 0; i < listings[part].column_count; i++)
        if (!is_text || listings[part].columns[i].heading)
            columns[count++] = listings[part].columns[i];
    if (is_text && printer->wanted == ALL_PARTS) {
        if (!row_count)
            return;
        printf("\n%s%s\n", listings[part].title,
               kind_is_traced(printer->summary->kind) ? " (times as traced)" : "");
    }
    if (printer->json) {
        json_rows(printer->json, listings[part].key, columns, count, rows, row_count, row_bytes);
        return;
    }
    table_print(stdout, printer->format, columns, count, rows, row_count, row_bytes);
}

#define PRINT_LISTING(printer, part, rows)                                                         \
    print_listing(printer, part, (rows)->items, (rows)->count, sizeof *(rows)->items)

static bool print_regions(const struct printer *printer, struct error *error)
{
    ARRAY(struct region_summary) regions = {0};
    struct intern_table texts = {0};
    bool ok = QUERY_ROWS(select_regions(printer->db, printer->summary), &regions, &texts, error);
    if (printer->format == FORMAT_TEXT && printer->wanted == ALL_PARTS &&
        regions.count > SHOWN_REGIONS)
        regions.count = SHOWN_REGIONS;
    for (size_t i = 0; printer->format == FORMAT_TEXT && i < regions.count; i++) {
        const char **ops = &regions.items[i].ops;
        char *cut = *ops ? text_cut_list(*ops, REGION_OPS_WIDTH) : NULL;
        *ops = intern_keep(&texts, cut);
        free(cut);
    }
    if (ok)
        PRINT_LISTING(printer, PART_REGIONS, &regions);
    free(regions.items);
    intern_free(&texts);
    return ok;
}

static void print_curve(const struct printer *printer)
{
    const char *reason = printer->summary->kind->no_curve_reason;
    if (printer->format != FORMAT_TEXT || printer->summary->curve.count) {
        const struct summary *summary = printer->summary;
        bool is_text = printer->format == FORMAT_TEXT;
        print_listing(printer, PART_CURVE, summary->curve.items,
                      is_text ? curve_fitting_count(summary) : summary->curve.count,
                      sizeof *summary->curve.items);
        if (is_text)
            text_print_paragraph(stdout, "", curve_describe_end(summary));
        return;
    }
    if (printer->wanted == ALL_PARTS)
        putchar('\n');
    text_print_paragraph(
        stdout, "",
        text_format("There is no batch curve.%s%s", reason ? " " : "", reason ? reason : ""));
}

static void print_advice_text(const struct report *report)
{
    const struct summary *summary = &report->summary;
    text_print_paragraph(stdout, "", report_describe_run(summary));
    text_print_paragraph(stdout, "", report_describe_step(summary));
    putchar('\n');
    text_print_paragraph(stdout, "", text_copy(summary->kind->verdict));
    report_print_stalls(stdout, summary);
    actions_print(stdout, summary, report->request.database);
    heaviest_print(stdout, &summary->actions);
}

static bool wants(const struct printer *printer, enum part part)
{
    return printer->wanted == ALL_PARTS || printer->wanted == part;
}

static bool print_parts(const struct printer *printer, struct error *error)
{
    bool is_text = printer->format == FORMAT_TEXT;
    bool wants_text = is_text && (wants(printer, PART_ADVICE) || wants(printer, PART_ACTIONS));
    if (wants_text)
        print_advice_text(printer->report);
    else if (wants(printer, PART_ACTIONS) && printer->json)
        actions_write_json(printer->json, printer->summary);
    else if (wants(printer, PART_ACTIONS))
        PRINT_LISTING(printer, PART_ACTIONS, &printer->summary->actions.list);
    if (wants(printer, PART_ADVICE) && !is_text)
        PRINT_LISTING(printer, PART_ADVICE, &printer->summary->advice);
    if (wants(printer, PART_REGIONS) && !print_regions(printer, error))
        return false;
    if (wants(printer, PART_CURVE))
        print_curve(printer);
    if (wants_text)
        report_print_caveats(stdout, printer->report, true);
    return true;
}

static bool print_json(struct printer *printer, struct error *error)
{
    struct json *json = printer->json = report_begin_json(stdout, printer->summary);
    json_text(json, "step_kind", printer->summary->kind->name);
    json_text(json, "verdict", printer->summary->kind->verdict);
    report_write_step(json, printer->summary);
    bool ok = print_parts(printer, error);
    json_end_object(json);
    json_close(json);
    return ok;
}

static int run_advise(const struct invocation *invocation, struct error *error)
{
    struct report report = {0};
    struct report_request request = {.step_kind = option_text(invocation, "kind"),
                                     .database = option_text(invocation, "db")};
    struct printer printer = {.report = &report,
                              .summary = &report.summary,
                              .format = option_choice(invocation, "format", FORMAT_TEXT)};
    printer.wanted =
        option_choice(invocation, "show", printer.format == FORMAT_CSV ? PART_ADVICE : ALL_PARTS);
    bool ok = database_open_for(invocation, false, &printer.db, &request.session_id, error) &&
              report_load_findings(printer.db, &request, &report, error) &&
              (printer.format == FORMAT_JSON ? print_json(&printer, error)
                                             : print_parts(&printer, error));
    report_free(&report);
    sqlite3_close(printer.db);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_spec options[] = {
    {"kind", "NAME", "the kind of step (default: the one that moves most bytes)"},
    {"show", "advice|regions|curve|actions",
     "only this part, in full (default: all; advice for CSV)"},
    FORMAT_OPTION,
    {0},
};

const struct command advise_command = {
    .name = "advise",
    .operands = "[SESSION]",
    .summary = "say which changes would cut traffic, and by how much",
    .examples = "memprof advise\n"
                "memprof advise llama --kind decode --format json\n"
                "memprof advise --show curve --format csv",
    .options = options,
    .max_operands = 1,
    .run = run_advise,
};
