#include "analyzers/advice/wording.h"

#include <string.h>

/* The first row that fits is taken, and a NULL variant fits all. figures.h explains the patterns.
 */
/* clang-format off */
static const struct wording {
    const struct rule *rule;
    const char *variant;
    const char *summary;  /* what to do, in a line */
    const char *evidence; /* the figures that call for it */
} wordings[] = {
    {&launches_rule, NULL, "Replay {launches} launches as one graph",
     "The device waits {wait_ns} for launches, {wait_percent} of the step."
     "[ Of that, {outside_ns} is for code outside the model, and stays.]"
     "[{?is_traced} Tracing slows the host, so the real gain is smaller.]"
     "[{?cache_grows} In the way: the KV cache grows with every token, and a graph needs fixed "
     "shapes.]"
     "[{?shapes_change} In the way: shapes change from step to step, and each needs a graph.]"
     "[{?host_syncs} A graph cannot hold the {host_syncs:read} of results by the host]"
     "[, first in {sync_layer}][{?host_syncs}.]"},
};
/* clang-format on */

/* What would otherwise make any rule's gain look wrong. */
static const char afterword[] =
    "[ Of the gain, {cached_bytes} comes from tensors that then stay in the cache.]"
    "[ The device would work {saved_busy_ns} less, which shows once it no longer waits for the "
    "host.]";

void word_item(struct item *item)
{
    for (const struct wording *row = wordings; !item->summary; row++) {
        if (row == wordings + COUNT_OF(wordings))
            abort();
        if (row->rule == item->rule &&
            (!row->variant || (item->variant && strcmp(row->variant, item->variant) == 0))) {
            item->summary = figures_format(&item->figures, row->summary);
            item->evidence = figures_format(&item->figures, row->evidence);
        }
    }
    struct sentence evidence = {item->evidence};
    char *ending = figures_format(&item->figures, afterword);
    sentence_add(&evidence, "%s", ending);
    item->evidence = evidence.text;
    free(ending);
}
