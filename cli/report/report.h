/* A report: loaded once, and then printed as text, CSV or JSON, or exported as a page. */
#pragma once

#include "analyzers/results/collectives.h"
#include "analyzers/results/hierarchy.h"
#include "analyzers/results/memory.h"
#include "analyzers/results/ranking.h"
#include "cli/report/actions.h"
#include "schema/util/sentence.h"

struct report_request {
    int64_t session_id;
    const char *step_kind; /* NULL for the kind that moves most bytes */
    bool grouping_given;   /* otherwise the best that the session allows */
    enum grouping grouping;
    struct ranking_filter filter;
    size_t top;           /* 0 for every row */
    const char *database; /* as --db named it, or NULL */
};

/* What a reader should know before trusting the figures. */
struct caveat {
    bool is_warning;
    char *text;
};

struct report {
    struct report_request request;
    struct summary summary;
    struct ranking ranking;
    size_t ranked_rows; /* those that have tasks */
    size_t shown_rows;
    struct ranking classes; /* empty unless the ranking is by layer */
    struct collectives collectives;
    struct memory_use memory;
    ARRAY(struct caveat) caveats;
};

/* Free the report whether or not this succeeds. */
bool report_load(sqlite3 *db, const struct report_request *request, struct report *report,
                 struct error *error);
/* The same without the rankings, which take most of the time. */
bool report_load_findings(sqlite3 *db, const struct report_request *request, struct report *report,
                          struct error *error);
void report_free(struct report *report);

/* One line each, which the caller frees. The first three open a report. */
char *report_describe_run(const struct summary *summary);
char *report_describe_step(const struct summary *summary);
char *report_describe_peaks(const struct summary *summary); /* NULL where nothing is known */
char *report_describe_region(const struct region_summary *region);
char *report_describe_stall(const struct stall_summary *stall);

/* If so the verdict comes before any advice, since it says why bytes saved gain little time. */
bool report_waits_for_host(const struct summary *summary);

/* Whether enough bytes are known to say how much of the step is memory-bound. */
bool report_has_memory_percent(const struct kind_summary *kind);

/* The share of the tasks' time that a step's bytes cover, leaving out collectives that lack them.
 */
double report_covered_percent(const struct kind_summary *kind);

/* An item's check command with `--db database` added, unless that is NULL. The caller frees it. */
char *report_check_command(const char *command, const char *database);

/* "DRAM traffic", or what a session's bytes are instead. */
const char *report_traffic_name(const char *level);

/* Fills in report->caveats, warnings first. */
void report_find_caveats(struct report *report);

void report_print_text(FILE *out, const struct report *report, const struct hierarchy *hierarchy);
void report_print_json(FILE *out, const struct report *report);

/* Says which phase or rank was chosen, if any. */
void report_print_selection(FILE *out, const struct report *report);

/* Each is a paragraph with a heading, or nothing. */
void report_print_stalls(FILE *out, const struct summary *summary);
void report_print_caveats(FILE *out, const struct report *report, bool only_warnings);

/* Adds the members that describe the chosen kind of step, and its stalls, to the open object. */
void report_write_step(struct json *json, const struct summary *summary);

/* Adds the members that identify a session to the open object. */
void report_write_session(struct json *json, const struct summary *summary);

/* Opens an object whose first member is the session. */
struct json *report_begin_json(FILE *out, const struct summary *summary);

/* Shared by `report` and `advise`. Text shows those that have a heading. */
extern const struct column advice_columns[16], region_columns[14];

/* The basis of most bytes, and the share of weaker ones: "measured (5.0% estimated)". */
void report_say_basis(struct sentence *line, const struct kind_summary *kind);
