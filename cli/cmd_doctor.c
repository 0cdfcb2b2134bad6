#include "cli/commands.h"
#include "cli/output/table.h"
#include "cli/output/text.h"
#include "collectors/cupti/capture/lines.h"
#include "collectors/cupti/parts.h"

#include <string.h>

struct finding {
    const char *check;
    const char *result;
    const char *detail;
};

static const struct column columns[] = {
    COLUMN(struct finding, check, "CHECK", AS_TEXT, NULL),
    COLUMN(struct finding, result, "RESULT", AS_TEXT, NULL),
    COLUMN(struct finding, detail, "DETAIL", AS_TEXT, NULL),
};

struct examination {
    struct table *table; /* NULL for text, where a remedy needs more than a table's row */
    bool any_failed;
};

static void show_finding(struct examination *examination, struct finding finding)
{
    bool ok = strcmp(finding.result, "ok") == 0;
    examination->any_failed |= !ok;
    if (examination->table) {
        table_row(examination->table, &finding);
        return;
    }
    char *label = text_format("%-7s %-15s ", ok ? "ok" : "FAILED", finding.check);
    text_print_wrapped(stdout, label, finding.detail, text_terminal_width());
    free(label);
}

static void on_check(void *examination, struct fields *fields)
{
    struct finding finding = {field_text(fields)};
    finding.result = field_text(fields);
    finding.detail = field_text(fields);
    show_finding(examination, finding);
}

static bool check_build(struct examination *examination)
{
    struct error error;
    char *tracer = part_find(PART_TRACER, &error);
    bool found = tracer != NULL;
    show_finding(examination, (struct finding){"build", found ? "ok" : "failed",
                                               found ? tracer : error.message});
    free(tracer);
    return found;
}

static void ask_sampler(struct examination *examination, const char *chip)
{
    static const struct line_handler handlers[] = {{"check", on_check}, {0}};
    struct error error = {"it crashed inside the NVIDIA libraries; check that CUPTI is no newer "
                          "than the driver"};
    struct sampler_pipe sampler;
    bool started = sampler_pipe_open(&sampler, (const char *[]){"check", chip, NULL}, &error);
    while (started && sampler_pipe_next(&sampler, handlers, examination))
        continue;
    if (!started || (!sampler_pipe_close(&sampler) && !examination->any_failed))
        show_finding(examination, (struct finding){"sampler", "failed", error.message});
}

static int run(const struct invocation *invocation, struct error *error)
{
    enum format format = option_choice(invocation, "format", FORMAT_TEXT);
    struct examination examination = {
        format == FORMAT_TEXT ? NULL : table_begin(stdout, format, columns, COUNT_OF(columns))};
    if (check_build(&examination))
        ask_sampler(&examination, option_text(invocation, "chip"));
    if (examination.table)
        table_end(examination.table);
    fflush(stdout);
    if (!examination.any_failed)
        return EXIT_SUCCESS;
    error_set(error, "`record` cannot measure bytes here; `import` and `report` need none of this");
    return EXIT_FAILURE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check that this machine can record, and say how to mend it",
    .examples = "memprof doctor\n"
                "memprof doctor --chip GB202",
    .options =
        (const struct option_spec[]){
            {"chip", "NAME", "check only that CUPTI has this chip's counters; needs no GPU"},
            FORMAT_OPTION,
            {0}},
    .run = run,
};
