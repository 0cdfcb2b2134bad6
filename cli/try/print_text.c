#include "cli/output/text.h"
#include "cli/try/print.h"
#include "schema/util/sentence.h"

#include <string.h>
#include <unistd.h>

enum { REMEDY, RESULT, STEP, SPREAD, SPEEDUP, SAVED, PREDICTED, MEMORY, STARTUP, OUTPUTS, SESSION };
enum { COLUMN_COUNT = SESSION + 1 };

/* Of a step's bytes. */
static const double notable_share = 0.2;

static const struct column columns[COLUMN_COUNT] = {
    [REMEDY] = {.heading = "REMEDY", AS_TEXT},
    [RESULT] = {.heading = "RESULT", AS_TEXT},
    [STEP] = {.heading = "STEP", AS_NS},
    [SPREAD] = {.heading = "+/-", AS_PERCENT},
    [SPEEDUP] = {.heading = "SPEED", AS_RATIO},
    [SAVED] = {.heading = "SAVED", AS_BYTES},
    [PREDICTED] = {.heading = "PREDICTED", AS_BYTES},
    [MEMORY] = {.heading = "MEMORY", AS_BYTES},
    [STARTUP] = {.heading = "START-UP", AS_NS},
    [OUTPUTS] = {.heading = "OUTPUTS", AS_TEXT},
    [SESSION] = {.heading = "SESSION", AS_ID},
};

/* NULL is a blank cell. */
struct row {
    char *cells[COLUMN_COUNT];
};

char *trial_label(const char *remedy, const char *layers, double batch)
{
    if (!isnan(batch))
        return text_format("%s=%.0f", remedy, batch);
    if (!layers)
        return text_copy(remedy);
    char *list = text_replace(layers, "\n", ","), *label = text_format("%s:%s", remedy, list);
    free(list);
    return label;
}

char *status_words(const char *status)
{
    return text_replace(status, "_", " ");
}

static bool has_own_batch(const struct trials *trials, const struct trial_summary *trial)
{
    return islessgreater(trial->batch, trials->baseline.batch);
}

static char *label_of(const struct trials *trials, const struct trial_summary *trial)
{
    return trial_label(trial->remedy, trial->layers,
                       has_own_batch(trials, trial) ? trial->batch : NAN);
}

static bool joins_remedies(const struct trial_summary *trial)
{
    return strchr(trial->remedy, '+');
}

/* A combination's whole name would push the figures off the screen, so a remark gives it. */
static char *row_label(const struct trials *trials, const struct trial_summary *trial)
{
    if (!joins_remedies(trial))
        return label_of(trials, trial);
    int number = 1;
    for (const struct trial_summary *other = trials->list.items; other < trial; other++)
        number += joins_remedies(other);
    return number == 1 ? text_copy("(combined)") : text_format("(combined %d)", number);
}

static bool has_run(const struct trial_summary *trial)
{
    return !isnan(trial->wall_ns);
}

static bool is_manual(const struct trial_summary *trial)
{
    return text_is(trial->status, "manual");
}

static char *figure_cell(int column, double value)
{
    return isnan(value) ? NULL : text_copy(show(columns[column].quantity, value).text);
}

static char *predicted_cell(const struct trial_summary *trial)
{
    if (!isnan(trial->predicted_saved_bytes_low))
        return text_copy(
            show_byte_range(trial->predicted_saved_bytes_low, trial->predicted_saved_bytes_high)
                .text);
    return !(fabs(trial->predicted_saved_bytes) > 0) && trial->predicted_saved_ns > 0
               ? text_copy(show_ns(trial->predicted_saved_ns).text)
               : figure_cell(PREDICTED, trial->predicted_saved_bytes);
}

static char *outputs_cell(const struct trial_summary *trial)
{
    if (!trial->outputs || isnan(trial->output_difference))
        return text_copy(trial->outputs);
    return trial->output_difference == 0
               ? text_copy("identical")
               : text_format("%s (%.1e)", trial->outputs, trial->output_difference);
}

static struct row make_row(const struct trials *trials, const struct trial_summary *trial)
{
    struct row row = {{
        [STEP] = figure_cell(STEP, trial->step_time_ns),
        [SPREAD] = figure_cell(SPREAD, 100 * trial->spread_ns / trial->step_time_ns),
        [MEMORY] = figure_cell(MEMORY, trial->peak_memory_bytes),
        [SESSION] = figure_cell(SESSION, trial->session_id),
    }};
    if (trial == &trials->baseline) {
        row.cells[REMEDY] = text_copy("(baseline)");
        return row;
    }
    row.cells[REMEDY] = row_label(trials, trial);
    row.cells[RESULT] = status_words(trial->status);
    row.cells[SPEEDUP] = isnan(trial->speedup) ? NULL : text_format("%.2fx", trial->speedup);
    row.cells[SAVED] = figure_cell(SAVED, trial->saved_bytes);
    row.cells[PREDICTED] = predicted_cell(trial);
    row.cells[STARTUP] =
        isnan(trial->startup_ns) ? NULL : text_format("+%.1f s", trial->startup_ns / 1e9);
    row.cells[OUTPUTS] = outputs_cell(trial);
    return row;
}

/* Leaves out the columns that are blank in every trial's row. */
static void print_table(FILE *out, const struct trials *trials)
{
    ARRAY(struct row) rows = {0};
    *ARRAY_PUSH(&rows) = make_row(trials, &trials->baseline);
    ARRAY_EACH (trial, &trials->list)
        if (has_run(trial))
            *ARRAY_PUSH(&rows) = make_row(trials, trial);

    struct column shown[COLUMN_COUNT];
    int sources[COLUMN_COUNT];
    size_t count = 0;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        bool is_used = column == REMEDY || column == STEP || column == SPREAD;
        for (size_t i = 1; i < rows.count; i++)
            is_used |= rows.items[i].cells[column] != NULL;
        shown[count] = columns[column];
        sources[count] = column;
        count += is_used;
    }
    struct table *table = table_begin(out, FORMAT_TEXT, shown, count);
    ARRAY_EACH (row, &rows) {
        struct cell cells[COLUMN_COUNT];
        for (size_t i = 0; i < count; i++)
            cells[i] = cell_text(row->cells[sources[i]] ? row->cells[sources[i]] : "");
        table_cells(table, cells);
        for (int column = 0; column < COLUMN_COUNT; column++)
            free(row->cells[column]);
    }
    table_end(table);
    free(rows.items);
}

static void print_head(FILE *out, const struct trials *trials)
{
    const struct trial_summary *baseline = &trials->baseline;
    struct sentence head = {text_copy(trials->name)};
    if (trials->device)
        sentence_add(&head, " on %s", trials->device);
    sentence_add(&head, ".");
    if (baseline->step)
        sentence_add(&head, " A step is %s.", baseline->step);
    if (!isnan(baseline->bytes))
        sentence_add(&head, " The baseline moves %s a step, %s.", show_bytes(baseline->bytes).text,
                     baseline->basis);
    if (baseline->notes)
        sentence_add(&head, " %s", baseline->notes);
    if (baseline->runs > 1 && 100 * baseline->spread_ns > UNSTEADY_PERCENT * baseline->step_time_ns)
        sentence_add(&head, " The baseline's runs differ widely, so only large gains can show. Is "
                            "another job using this machine?");
    if (text_is(baseline->outputs, "differs"))
        sentence_add(&head, " Its own outputs differ from run to run, by %.1e.",
                     baseline->output_difference);
    text_print_paragraph(out, "", head.text);
}

static bool is_unchecked_gain(const struct trials *trials, const struct trial_summary *trial)
{
    return text_is(trial->status, "faster") && !has_own_batch(trials, trial) &&
           (!trial->outputs || text_is(trial->outputs, "unknown"));
}

static char *remark_on(const struct trials *trials, const struct trial_summary *trial)
{
    struct sentence remark = {0};
    if (joins_remedies(trial)) {
        remark.text = label_of(trials, trial);
        sentence_add(&remark, ".");
    }
    if (trial->reason)
        sentence_list(&remark, " ", "%s", trial->reason);
    if (has_own_batch(trials, trial) && !isnan(trial->speedup)) {
        sentence_list(&remark, " ",
                      "Speed and bytes are for as many samples as the baseline's step has. Another "
                      "batch size changes the job, so the choice is yours.");
        return remark.text;
    }
    if (trial->output_note && !text_is(trial->outputs, "same") && !trial->recommended)
        sentence_list(&remark, " ", "%s", trial->output_note);
    if (is_unchecked_gain(trials, trial))
        sentence_list(&remark, " ", "It is not recommended, since its outputs are unchecked.");
    if (text_is(trial->status, "no_change") && fabs(trial->speedup - 1) >= 0.05)
        sentence_list(&remark, " ", "%s, but runs vary: another pair may give %.2fx to %.2fx.",
                      100 * (trial->speedup - 1) > trial->noise_percent ? "Probably a gain"
                      : trial->speedup > 1                              ? "Perhaps a gain"
                                                                        : "Perhaps a loss",
                      trial->speedup_low, trial->speedup_high);
    if (text_is(trial->basis, "estimated") && !text_is(trials->baseline.basis, "estimated"))
        sentence_list(&remark, " ", "A few of its bytes are estimated.");
    if (!isnan(trial->session_id) && !isnan(trials->baseline.bytes) && isnan(trial->saved_bytes))
        sentence_list(&remark, " ",
                      "Its bytes cannot be compared; `memprof diff %.0f %.0f` says why.",
                      trial->baseline_id, trial->session_id);
    return remark.text;
}

static void print_remarks(FILE *out, const struct trials *trials)
{
    const char *gap = "\n";
    ARRAY_EACH (trial, &trials->list) {
        char *remark = has_run(trial) ? remark_on(trials, trial) : NULL;
        if (!remark)
            continue;
        char *label = row_label(trials, trial);
        fputs(gap, out);
        gap = "";
        text_print_paragraph(out, "  ", text_format("%s: %s", label, remark));
        free(label);
        free(remark);
    }
}

/* Trials with the same reason share a line. */
static void print_unrun(FILE *out, const struct trials *trials, const char *status,
                        const char *title)
{
    const struct trial_summary *first = trials->list.items;
    bool *is_printed = allocate(trials->list.count, sizeof *is_printed), has_title = false;
    ARRAY_EACH (trial, &trials->list) {
        struct sentence line = {0};
        ARRAY_EACH (other, &trials->list) {
            if (is_printed[other - first] || has_run(other) || !text_is(other->status, status) ||
                other->reason != trial->reason || (is_manual(trial) && other != trial))
                continue;
            char *label = label_of(trials, other);
            sentence_list(&line, ", ", "%s", label);
            is_printed[other - first] = true;
            free(label);
        }
        if (line.text && is_manual(trial) && trial->predicted_saved_bytes > 0)
            sentence_add(&line, " (predicted to save %s)",
                         show_bytes(trial->predicted_saved_bytes).text);
        if (line.text && trial->reason)
            sentence_add(&line, ": %s", trial->reason);
        if (line.text && !has_title)
            fprintf(out, "\n%s\n", title);
        has_title |= line.text != NULL;
        text_print_paragraph(out, "  ", line.text);
    }
    free(is_printed);
}

/* Relative to the working folder, where it lies in that. */
static char *short_path(const char *path)
{
    char *folder = getcwd(NULL, 0);
    size_t length = folder ? strlen(folder) : 0;
    bool is_inside = length && strncmp(path, folder, length) == 0 && path[length] == '/';
    free(folder);
    return text_safe(is_inside ? path + length + 1 : path);
}

/* Lines keep their own indentation and get no more, so that they can be pasted as they are. */
static void print_lines(FILE *out, const struct trial_summary *trial)
{
    const struct line_summary *previous = NULL;
    ARRAY_EACH (line, &trial->lines) {
        bool is_new_place = !previous || previous->file != line->file ||
                            islessgreater(previous->before_line, line->before_line);
        char *path = line->file ? short_path(line->file) : NULL;
        bool is_shifted = previous && previous->file == line->file;
        if (is_new_place && path)
            fprintf(out, "\nIn %s, before line %.0f%s, add:\n", path, line->before_line,
                    is_shifted ? " (as numbered now)" : "");
        else if (is_new_place)
            fputs("\nBefore the first step, add this, with your own name for the model or "
                  "optimizer:\n",
                  out);
        char *text = text_valid(line->text, "\t");
        fprintf(out, "%s\n", text);
        free(text);
        free(path);
        previous = line;
    }
}

static void print_recommendation(FILE *out, const struct trials *trials)
{
    const struct trial_summary *best = trials->recommended;
    char *label = label_of(trials, best);
    struct sentence text = {0};
    sentence_add(&text, "Recommended: %s, %.2fx as fast (%.2f to %.2f from run to run).", label,
                 best->speedup, best->speedup_low, best->speedup_high);
    if (best->runs < 2)
        sentence_add(&text, " It ran only once, so this is not confirmed.");
    if (best->startup_ns >= 1e9)
        sentence_add(&text, " Its start-up pays off after %s steps.",
                     show(AS_NUMBER, ceil(best->startup_ns / best->saved_ns)).text);
    if (best->output_note && !text_is(best->outputs, "same"))
        sentence_add(&text, " %s", best->output_note);
    if (best->notes)
        sentence_add(&text, " %s", best->notes);
    text_print_paragraph(out, "", text.text);
    print_lines(out, best);
    if (!isnan(best->session_id))
        fprintf(out, "\n`memprof diff %.0f %.0f` shows what changed in each layer.\n",
                best->baseline_id, best->session_id);
    free(label);
}

static void print_no_recommendation(FILE *out, const struct trials *trials)
{
    const struct trial_summary *unchecked = NULL;
    bool has_tried = false;
    ARRAY_EACH (trial, &trials->list) {
        has_tried |= trial->runs > 0;
        if (is_unchecked_gain(trials, trial) && (!unchecked || trial->speedup > unchecked->speedup))
            unchecked = trial;
    }
    fputs(has_tried ? "Nothing to recommend: no trial was clearly faster with the same results.\n"
                    : "Nothing to recommend: no trial was timed.\n",
          out);
    if (!unchecked)
        return;
    char *label = label_of(trials, unchecked);
    text_print_paragraph(
        out, "",
        text_format("If you can check the results yourself, this is how %s is done.", label));
    print_lines(out, unchecked);
    free(label);
}

/* The advice that memprof cannot apply may be worth more than all that it could. */
static void print_better_by_hand(FILE *out, const struct trials *trials)
{
    const struct trial_summary *best = NULL;
    double to_beat_bytes = fmax(notable_share * trials->baseline.bytes,
                                trials->recommended ? trials->recommended->saved_bytes : NAN);
    ARRAY_EACH (trial, &trials->list) {
        if (is_manual(trial) && trial->predicted_saved_ns > 0 &&
            trial->predicted_saved_bytes > to_beat_bytes) {
            best = trial;
            to_beat_bytes = trial->predicted_saved_bytes;
        }
    }
    if (!best)
        return;
    fputc('\n', out);
    text_print_paragraph(
        out, "",
        text_format(
            "A change by hand may gain more: %s is predicted to save %s of the step's %s. %s",
            best->remedy, show_bytes(best->predicted_saved_bytes).text,
            show_bytes(trials->baseline.bytes).text, best->reason ? best->reason : ""));
}

void trials_print_text(FILE *out, const struct trials *trials)
{
    print_head(out, trials);
    fputc('\n', out);
    print_table(out, trials);
    print_remarks(out, trials);
    print_unrun(out, trials, "not_applicable", "Does not apply to this program:");
    print_unrun(out, trials, "not_tried", "Not tried:");
    print_unrun(out, trials, "manual", "Advised, but memprof cannot make the change for you:");
    fputc('\n', out);
    if (trials->recommended)
        print_recommendation(out, trials);
    else
        print_no_recommendation(out, trials);
    print_better_by_hand(out, trials);
}
