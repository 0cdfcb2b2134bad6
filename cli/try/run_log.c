#include "cli/try/run_log.h"

#include "collectors/record/lines.h"
#include "schema/util/match.h"

#include <string.h>

bool run_log_open(struct run_log *log, const char *path, struct intern_table *texts,
                  struct error *error)
{
    *log = (struct run_log){texts,
                            fopen(path, "w+e"),
                            .time = {NAN, NAN},
                            .warm_up_ns = NAN,
                            .peak_memory_bytes = NAN,
                            .outputs = {OUTPUTS_NOT_SEEN, NAN, NAN}};
    return log->file || FAIL(error, "cannot write %s: %m", path);
}

void run_log_close(struct run_log *log)
{
    if (log->file)
        fclose(log->file);
    free(log->offers.items);
    free(log->blocks.items);
    free(log->lines.items);
    free(log->notes.items);
    *log = (struct run_log){0};
}

void run_log_fail(struct run_log *log, enum trial_status failure, char *reason)
{
    if (!log->failure) {
        log->failure = failure;
        log->reason = intern_keep(log->texts, reason);
    }
    free(reason);
}

/* NULL for an empty field. */
static const char *kept_text(struct run_log *log, struct fields *fields)
{
    const char *text = field_text(fields);
    return text[0] ? intern_keep(log->texts, text) : NULL;
}

/* NAN for a field that is no number. */
static double field_real(struct fields *fields)
{
    char *text = field_text(fields), *end;
    double number = strtod(text, &end);
    return end != text && !*end ? number : NAN;
}

static void read_phase(struct run_log *log, struct fields *fields)
{
    const char *phase = kept_text(log, fields);
    if (log->phase && text_is(phase, "startup")) /* from a helper, such as a compiler's worker */
        return;
    log->phase = phase;
    log->steps = field_number(fields);
}

static void read_offer(struct run_log *log, struct fields *fields)
{
    struct offer offer = {kept_text(log, fields)};
    const char *answer = field_text(fields), *group = kept_text(log, fields);
    offer.applies = strcmp(answer, "yes") == 0;
    offer.is_in_use = strcmp(answer, "in_use") == 0;
    offer.group = group && strcmp(group, "-") != 0 ? group : NULL;
    offer.text = kept_text(log, fields);
    if (offer.remedy)
        *ARRAY_PUSH(&log->offers) = offer;
}

static void read_block(struct run_log *log, struct fields *fields)
{
    struct block block = {kept_text(log, fields)};
    block.weight = field_real(fields);
    if (block.path && block.weight >= 0)
        *ARRAY_PUSH(&log->blocks) = block;
}

static void read_paste(struct run_log *log, struct fields *fields)
{
    struct added_line line = {kept_text(log, fields)};
    line.file = kept_text(log, fields);
    line.before_line = field_number(fields);
    line.before_line = line.file ? line.before_line : UNKNOWN;
    line.text = intern_keep(log->texts, fields->rest);
    if (!fields->invalid && line.remedy && line.text)
        *ARRAY_PUSH(&log->lines) = line;
}

static void read_note(struct run_log *log, struct fields *fields)
{
    const char *text = kept_text(log, fields);
    if (text)
        *ARRAY_PUSH(&log->notes) = text;
}

static void read_caveat(struct run_log *log, struct fields *fields)
{
    field_text(fields);
    read_note(log, fields);
}

static void read_step(struct run_log *log, struct fields *fields)
{
    log->step = kept_text(log, fields);
}

static void read_time(struct run_log *log, struct fields *fields)
{
    double step_ns = field_real(fields), spread_ns = field_real(fields);
    if (isnormal(step_ns) && step_ns > 0)
        log->time =
            (struct run_time){step_ns, isfinite(spread_ns) && spread_ns >= 0 ? spread_ns : NAN};
}

static void read_restart(struct run_log *log, struct fields *fields)
{
    (void)fields;
    log->restarts_times = true;
}

static void read_startup(struct run_log *log, struct fields *fields)
{
    log->warm_up_ns = field_real(fields);
}

static void read_memory(struct run_log *log, struct fields *fields)
{
    log->peak_memory_bytes = field_real(fields);
}

static void read_outputs(struct run_log *log, struct fields *fields)
{
    log->outputs.match =
        name_index(field_text(fields), output_match_names, OUTPUT_MATCH_COUNT, OUTPUTS_UNKNOWN);
    log->outputs.difference = field_real(fields);
    log->outputs.tolerance = field_real(fields);
    log->outputs.text = kept_text(log, fields);
}

static void read_failed(struct run_log *log, struct fields *fields)
{
    enum trial_status failure =
        name_index(field_text(fields), trial_status_names, TRIAL_STATUS_COUNT, TRIAL_CRASHED);
    run_log_fail(log, failure, text_copy(field_text(fields)));
}

static void read_end(struct run_log *log, struct fields *fields)
{
    log->end = strcmp(field_text(fields), "stopped") == 0 ? RUN_STOPPED : RUN_FINISHED;
}

static void read_line(void *log, struct fields *fields)
{
    static const struct {
        const char *keyword;
        void (*read)(struct run_log *log, struct fields *fields);
    } readers[] = {
        {"phase", read_phase},     {"offer", read_offer},     {"block", read_block},
        {"paste", read_paste},     {"caveat", read_caveat},   {"note", read_note},
        {"step", read_step},       {"time", read_time},       {"startup", read_startup},
        {"memory", read_memory},   {"end", read_end},         {"failed", read_failed},
        {"outputs", read_outputs}, {"restart", read_restart},
    };
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (line_is(fields, readers[i].keyword))
            readers[i].read(log, fields);
}

bool run_log_read(struct run_log *log)
{
    bool has_read = false;
    char *line = NULL;
    size_t capacity = 0;
    clearerr(log->file);
    for (ssize_t length; (length = getline(&line, &capacity, log->file)) > 0; has_read = true) {
        if (line[length - 1] != '\n') {
            fseek(log->file, -length, SEEK_CUR);
            break;
        }
        line[length - 1] = '\0';
        line_dispatch(line, read_line, log);
    }
    free(line);
    return has_read;
}

struct offer run_log_offer(const struct run_log *baseline, const char *remedy)
{
    ARRAY_EACH (offer, &baseline->offers)
        if (text_is(offer->remedy, remedy))
            return *offer;
    return (struct offer){remedy, .applies = true}; /* its trial will tell */
}
