#include "cli/report/actions.h"

#include "cli/output/text.h"
#include "cli/report/report.h"
#include "cli/try/remedies.h"
#include "schema/util/sentence.h"

#include <string.h>

/* Layers whose bytes and times differ by less than this share are described together. */
static const double ALIKE_SHARE = 0.1;

static void say_bytes(struct sentence *out, const struct kind_summary *kind,
                      const struct action_summary *action, double parts)
{
    sentence_add(out, "about %s (%.0f%%%s)", show_bytes(action->saved_bytes / parts).text,
                 action_is_batch(action) ? fmin(action->saved_percent, 99) : action->saved_percent,
                 kind_is_partial(kind) ? " of the known bytes" : "");
}

char *action_describe_gain(const struct kind_summary *kind, const struct action_summary *action)
{
    double parts = action_is_batch(action) ? kind->samples : 1;
    struct sentence gain = {0};
    if (action->saved_bytes > 0)
        say_bytes(&gain, kind, action, parts);
    if (action->saved_ns >= 1)
        sentence_add(&gain, "%s %s", gain.text ? " and" : "about",
                     show_ns(action->saved_ns / parts).text);
    if (!gain.text)
        return NULL;
    sentence_add(&gain, "%s", action_is_batch(action) ? " for each sample" : " a step");
    if (action->saved_ns >= 1 && kind_is_traced(kind))
        sentence_add(&gain, ", as traced");
    ARRAY_EACH (place, &action->places) {
        if (place->is_included) {
            sentence_add(&gain, ", with the gain of %s", action->includes);
            break;
        }
    }
    if (!action->is_alone)
        sentence_add(&gain, ", after the other changes");
    if (action->saved_ns < 1)
        sentence_add(&gain, ", but no time");
    if (action->saved_bytes < 0)
        sentence_add(&gain, ", but moves %s more", show_bytes(-action->saved_bytes / parts).text);
    return gain.text;
}

char *action_describe(const struct kind_summary *kind, const struct action_summary *action)
{
    struct sentence line = {text_copy(action->summary)};
    char *gain = action_describe_gain(kind, action);
    if (gain)
        sentence_add(&line, ": saves %s", gain);
    if (!isnan(action->saved_bytes_low))
        sentence_add(&line, " (range %s)",
                     show_byte_range(action->saved_bytes_low, action->saved_bytes_high).text);
    free(gain);
    return line.text;
}

/* NULL where the gain does not depend on a compiler. */
static char *describe_range(const struct action_summary *action)
{
    double low = action->saved_bytes_low, high = action->saved_bytes_high;
    if (isnan(low))
        return NULL;
    struct sentence text = {0};
    sentence_add(&text, "Depending on the compiler, ");
    if (low < 0 && high > 0)
        sentence_add(&text, "it saves up to %s or adds up to %s.", show_bytes(high).text,
                     show_bytes(-low).text);
    else if (low < 0)
        sentence_add(&text, "it adds %s.", show_byte_range(-high, -low).text);
    else
        sentence_add(&text, "it saves %s.", show_byte_range(low, high).text);
    if (action->risk)
        sentence_add(&text, " %s", action->risk);
    sentence_add(&text, " The time is rough and has no range.");
    return text.text;
}

/* Takes over the text, and adds nothing for NULL. */
static void add_field(struct action_fields *fields, const char *label, char *text)
{
    if (text)
        *ARRAY_PUSH(&fields->list) = (struct action_field){label, text};
}

/* "mul, add in 8 places, e.g. layers.0.mlp at model.py:41 (956 MB, 700 us)"; or NULL. A source
 * line is left out where the place before has it too. */
static char *describe_place(const struct action_summary *action, const struct place_summary *place)
{
    struct sentence line = {0};
    ARRAY_EACH (figure, &place->figures)
        if (figure->text && strcmp(figure->name, "ops") == 0)
            sentence_add(&line, "%s", figure->text);
    if (place->places > 1)
        sentence_list(&line, " in ", "%.0f places", place->places);
    if (place->layer)
        sentence_list(&line, place->places > 1 ? ", e.g. " : " in ", "%s", place->layer);
    if (place->source && (place == action->places.items || place->source != place[-1].source ||
                          place[-1].is_included))
        sentence_list(&line, " at ", "%s", place->source);
    if (line.text && action->places.count > 1) {
        sentence_add(&line, " (");
        if (place->saved_bytes > 0)
            sentence_add(&line, "%s, ", show_bytes(place->saved_bytes).text);
        else if (place->saved_bytes < 0)
            sentence_add(&line, "adds %s, saves ", show_bytes(-place->saved_bytes).text);
        sentence_add(&line, "%s)", show_ns(place->saved_ns).text);
    }
    return line.text;
}

/* Equal texts have one address. */
static bool repeats_how(const struct action_summary *action, const struct place_summary *place)
{
    for (const struct place_summary *other = action->places.items; other < place; other++)
        if (other->how == place->how)
            return true;
    return false;
}

struct action_fields action_fields(const struct kind_summary *kind,
                                   const struct action_summary *action, bool has_all_evidence)
{
    struct action_fields fields = {0};
    add_field(&fields, "Saves", action_describe_gain(kind, action));
    add_field(&fields, "Range", describe_range(action));
    struct sentence how = {0};
    ARRAY_EACH (place, &action->places)
        if (!place->is_included && !repeats_how(action, place))
            sentence_list(&how, " ", "%s", place->how);
    add_field(&fields, "How", how.text);
    size_t shown = 0;
    ARRAY_EACH (place, &action->places) {
        if (place->is_included)
            continue;
        add_field(&fields,
                  shown == 0 || has_all_evidence ? "Where"
                  : shown == 1                   ? "Also"
                                                 : "",
                  describe_place(action, place));
        if (shown++ == 0 || has_all_evidence)
            add_field(&fields, "Why", text_copy(place->evidence));
    }
    return fields;
}

void action_fields_free(struct action_fields *fields)
{
    ARRAY_EACH (field, &fields->list)
        free(field->text);
    free(fields->list.items);
}

static void print_action(FILE *out, const struct kind_summary *kind,
                         const struct action_summary *action)
{
    char *number = text_format("%2.0f ", action->priority);
    bool changes_results = action->changes && strcmp(action->changes, "results") == 0;
    fputc('\n', out);
    text_print_paragraph(out, number,
                         text_format("%s [%s%s]", action->summary, action->remedy,
                                     changes_results ? "; changes results" : ""));
    free(number);
    struct action_fields fields = action_fields(kind, action, false);
    ARRAY_EACH (field, &fields.list) {
        char *label = text_format("   %s%-*s", field->label, 7 - (int)strlen(field->label),
                                  *field->label ? ":" : "");
        text_print_paragraph(out, label, text_copy(field->text));
        free(label);
    }
    action_fields_free(&fields);
}

char *action_try_command(const struct kind_summary *kind, const struct action_summary *action)
{
    if (!try_has_remedy(action->remedy) || !text_is(action->framework, "pytorch"))
        return NULL;
    if (action_is_batch(action))
        return text_format("memprof try --only %s --batch %.0f -- COMMAND {batch}", action->remedy,
                           kind->samples);
    return text_format("memprof try --only %s -- COMMAND", action->remedy);
}

void actions_print(FILE *out, const struct summary *summary, const char *database)
{
    const char *diff_command = NULL, *batch_command = NULL;
    struct sentence remedies = {0};
    ARRAY_EACH (action, &summary->actions.list) {
        print_action(out, summary->kind, action);
        *(action_is_batch(action) ? &batch_command : &diff_command) = action->check_command;
        if (action->try_command && !action->changes)
            sentence_list(&remedies, ",", "%s", action->remedy);
    }
    if (summary->actions.list.count > 1)
        fputs("\nEach gain is predicted for that change alone, so they do not add up.", out);
    fputs(summary->actions.list.count ? "\n" : "", out);
    if (remedies.text) {
        char *command = text_format("memprof try --only %s -- COMMAND", remedies.text);
        char *whole = report_check_command(command, database);
        text_print_wrapped(out, "Try them:       ", whole, 0);
        free(whole);
        free(command);
        free(remedies.text);
    }
    if (diff_command)
        text_print_wrapped(out, "Check your own: ", diff_command, 0);
    if (batch_command && batch_command != diff_command)
        text_print_wrapped(out, "Check a batch:  ", batch_command, 0);
}

const char *heaviest_title(const struct actions *actions)
{
    if (!actions->heaviest.count)
        return NULL;
    return actions->heaviest.items[0].layer ? "What to do about the heaviest layers"
                                            : "What to do about the heaviest ops";
}

/* Repeated blocks have sentences that differ only in their figures. Equal texts have one address.
 */
static bool are_alike(const struct heavy_layer *a, const struct heavy_layer *b)
{
    return a->sentence == b->sentence || (a->op == b->op && a->remedy == b->remedy &&
                                          fabs(a->bytes / b->bytes - 1) < ALIKE_SHARE &&
                                          fabs(a->time_ns / b->time_ns - 1) < ALIKE_SHARE);
}

text_list heaviest_lines(const struct actions *actions)
{
    text_list lines = {0};
    const struct heavy_layer *heavy = actions->heaviest.items;
    bool *is_said = allocate(actions->heaviest.count, sizeof(*is_said));
    for (size_t i = 0; i < actions->heaviest.count; i++) {
        if (is_said[i])
            continue;
        struct sentence others = {0}, line = {0};
        for (size_t j = i + 1; j < actions->heaviest.count; j++) {
            if (!is_said[j] && are_alike(&heavy[i], &heavy[j])) {
                is_said[j] = true;
                sentence_list(&others, " and ", "%s",
                              heavy[j].layer ? heavy[j].layer : heavy[j].op);
            }
        }
        sentence_add(&line, "%s: %s", heavy[i].layer ? heavy[i].layer : heavy[i].op,
                     heavy[i].sentence);
        if (others.text)
            sentence_add(&line, " Likewise %s.", others.text);
        free(others.text);
        *ARRAY_PUSH(&lines) = line.text;
    }
    free(is_said);
    return lines;
}

void heaviest_print(FILE *out, const struct actions *actions)
{
    if (heaviest_title(actions))
        fprintf(out, "\n%s\n", heaviest_title(actions));
    text_list lines = heaviest_lines(actions);
    ARRAY_EACH (line, &lines)
        text_print_paragraph(out, "  - ", text_copy(*line));
    text_list_free(&lines);
}

#define HEAVY(field, quantity) COLUMN(struct heavy_layer, field, NULL, quantity, NULL)
#define ACTION(field, quantity) COLUMN(struct action_summary, field, NULL, quantity, NULL)
#define PLACE(field, quantity) COLUMN(struct place_summary, field, NULL, quantity, NULL)
#define GAIN(ROW) ROW(saved_bytes, AS_BYTES), ROW(saved_percent, AS_PERCENT), ROW(saved_ns, AS_NS)

const struct column action_columns[] = {
    ACTION(priority, AS_ID),
    ACTION(remedy, AS_TEXT),
    ACTION(summary, AS_TEXT),
    ACTION(how, AS_TEXT),
    ACTION(changes, AS_TEXT),
    ACTION(includes, AS_TEXT),
    ACTION(is_alone, AS_ID),
    GAIN(ACTION),
    ACTION(saved_bytes_low, AS_BYTES),
    ACTION(saved_bytes_high, AS_BYTES),
    ACTION(risk, AS_TEXT),
    ACTION(layer, AS_TEXT),
    ACTION(source, AS_TEXT),
    ACTION(batch, AS_ID),
    ACTION(try_command, AS_TEXT),
    ACTION(check_command, AS_TEXT),
    ACTION(basis, AS_TEXT),
    ACTION(input_basis, AS_TEXT),
    ACTION(level, AS_TEXT),
};

static const struct column place_columns[] = {
    PLACE(rule, AS_TEXT),    PLACE(kind, AS_TEXT),
    PLACE(summary, AS_TEXT), PLACE(evidence, AS_TEXT),
    PLACE(how, AS_TEXT),     PLACE(is_included, AS_ID),
    PLACE(places, AS_ID),    PLACE(layer, AS_TEXT),
    PLACE(source, AS_TEXT),  GAIN(PLACE),
};

static const struct column heavy_columns[] = {
    HEAVY(position, AS_ID),   HEAVY(layer, AS_TEXT), HEAVY(op, AS_TEXT),     HEAVY(source, AS_TEXT),
    HEAVY(bytes, AS_BYTES),   HEAVY(time_ns, AS_NS), HEAVY(floor_ns, AS_NS), HEAVY(remedy, AS_TEXT),
    HEAVY(sentence, AS_TEXT), HEAVY(basis, AS_TEXT), HEAVY(level, AS_TEXT),
};

static void write_place(struct json *json, const struct place_summary *place)
{
    json_begin_object(json, NULL);
    json_members(json, place_columns, COUNT_OF(place_columns), place);
    json_begin_object(json, "figures");
    ARRAY_EACH (figure, &place->figures)
        json_cell(json, figure->name,
                  figure->text ? cell_text(figure->text) : cell_real(figure->value));
    json_end_object(json);
    json_end_object(json);
}

void actions_write_json(struct json *json, const struct summary *summary)
{
    json_begin_array(json, "actions");
    ARRAY_EACH (action, &summary->actions.list) {
        json_begin_object(json, NULL);
        json_members(json, action_columns, COUNT_OF(action_columns), action);
        json_begin_array(json, "places");
        ARRAY_EACH (place, &action->places)
            write_place(json, place);
        json_end_array(json);
        json_begin_array(json, "layers");
        ARRAY_EACH (layer, &action->layers)
            json_text(json, NULL, *layer);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    JSON_ROWS(json, "heaviest_layers", heavy_columns, &summary->actions.heaviest);
}
