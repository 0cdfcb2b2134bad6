/* The things to do, in words and as JSON, for every output that shows them. */
#pragma once

#include "analyzers/results/summary.h"
#include "cli/output/json.h"

/* Another batch makes the step another size, so that action's gain is shown for each sample. */
static inline bool action_is_batch(const struct action_summary *action)
{
    return action->batch > 0;
}

/* "about 6.31 GB (32%) and 2.43 ms a step"; NULL where nothing is saved. The caller frees it. */
char *action_describe_gain(const struct kind_summary *kind, const struct action_summary *action);

/* Its summary and gain. The caller frees it. */
char *action_describe(const struct kind_summary *kind, const struct action_summary *action);

/* A line of an action in full. One without a label goes on with the list above it. */
struct action_field {
    const char *label;
    char *text;
};

struct action_fields {
    ARRAY(struct action_field) list;
};

/* What follows its summary: the gain, how to do it, and its places. Unless `has_all_evidence`, only
 * the first place has its evidence. */
struct action_fields action_fields(const struct kind_summary *kind,
                                   const struct action_summary *action, bool has_all_evidence);
void action_fields_free(struct action_fields *fields);

/* All of them in full, and then the commands that test them. */
void actions_print(FILE *out, const struct summary *summary, const char *database);

/* "Heaviest layers", or of ops where the step has no layers; NULL where it has neither. */
const char *heaviest_title(const struct actions *actions);

/* "layer: sentence" for each of them, but one line for those that are alike. */
text_list heaviest_lines(const struct actions *actions);

/* The same under its title. */
void heaviest_print(FILE *out, const struct actions *actions);

/* The command that tries it, or NULL where `memprof try` cannot. The caller frees it. */
char *action_try_command(const struct kind_summary *kind, const struct action_summary *action);

/* Adds the members "actions" and "heaviest_layers" to the open object. */
void actions_write_json(struct json *json, const struct summary *summary);

extern const struct column action_columns[21];
