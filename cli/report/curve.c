#include "cli/report/curve.h"

#include "analyzers/run.h"
#include "schema/util/sentence.h"
#include "schema/util/units.h"

size_t curve_fitting_count(const struct summary *summary)
{
    size_t count = 0;
    while (count < summary->curve.count && summary->curve.items[count].fits != 0)
        count++;
    return count;
}

char *curve_describe_end(const struct summary *summary)
{
    size_t count = curve_fitting_count(summary);
    if (!count)
        return NULL;
    const struct batch_point *last = &summary->curve.items[count - 1];
    struct sentence out = {0};
    if (count < summary->curve.count)
        sentence_add(&out, "The curve stops where memory ends: batch %.0f would need %s.",
                     last[1].batch, show_bytes(last[1].memory_bytes).text);
    if (last->largest_batch > 0)
        sentence_list(&out, " ", "The largest batch that fits is about %.0f.", last->largest_batch);
    double far_batch = FAR_BATCH_RATIO * summary->kind->samples;
    if (last->batch > far_batch)
        sentence_list(&out, " ",
                      "Times beyond batch %.0f are rough; `memprof sweep` measures them.",
                      far_batch);
    return out.text;
}
