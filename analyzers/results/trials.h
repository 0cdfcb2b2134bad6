/* What one `memprof try` found, read from the views `trials` and `trial_lines`. Figures are per
 * step. Unknown is NAN or NULL. */
#pragma once

#include "schema/query.h"

/* A wider spread between runs is more than a program causes by itself. */
enum { UNSTEADY_PERCENT = 25 };

struct line_summary {
    const char *remedy, *file, *text;
    double before_line;
};

struct trial_summary {
    const char *remedy, *layers, *status, *reason, *notes, *last_output, *basis, *level;
    const char *outputs, *output_note, *step;
    bool recommended;
    double id, session_id, baseline_id, batch, runs;
    double step_time_ns, spread_ns, speedup, speedup_low, speedup_high, noise_percent;
    double saved_ns, predicted_saved_ns, bytes, saved_bytes, predicted_saved_bytes;
    double predicted_saved_bytes_low, predicted_saved_bytes_high;
    double peak_memory_bytes, startup_ns, wall_ns, output_difference, output_tolerance;
    ARRAY(struct line_summary) lines;
};

struct trials {
    const char *name, *command, *device;
    struct trial_summary baseline;
    ARRAY(struct trial_summary) list;
    const struct trial_summary *recommended; /* or NULL */
    struct intern_table texts;
};

/* Free the trials whether or not this succeeds. */
bool trials_load(sqlite3 *db, int64_t baseline_id, struct trials *trials, struct error *error);
void trials_free(struct trials *trials);
