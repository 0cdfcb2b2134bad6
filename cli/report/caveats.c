/* Each function says one thing about a report's figures, or leaves its sentence empty. */
#include "cli/report/report.h"

#include "schema/facts.h"
#include "schema/util/sentence.h"

#include <string.h>

/* A share below this is not worth a sentence. */
static const double NOTABLE_PERCENT = 1;

enum { MAX_LISTED_KINDS = 4 };

static void incomplete(struct sentence *out, const struct report *report)
{
    if (!report->summary.complete)
        sentence_add(out, "This session is incomplete: it holds only part of the run.");
}

/* An importer's own note on a subject knows more about its source, so it stands alone. */
static bool notes_mention(const struct summary *summary, const char *words)
{
    ARRAY_EACH (note, &summary->notes)
        if (note->text && strstr(note->text, words))
            return true;
    return false;
}

/* A recording that loses nothing can still miss a rare task, between two capture windows. */
static bool is_nearly_all_measured(const struct kind_summary *kind)
{
    const double notable_percent = 1;
    return kind->basis &&
           or_zero(kind->estimated_percent) + or_zero(kind->extrapolated_percent) <
               notable_percent &&
           !kind_is_partial(kind);
}

/* A note covers a loss if it gives its count. One on samples may give the time without them. */
static bool is_loss_noted(const struct summary *summary, const struct counter_summary *loss)
{
    char count[32];
    snprintf(count, sizeof count, "%.0f", loss->value);
    ARRAY_EACH (note, &summary->notes) {
        if (!note->text || !note->severity || strcmp(note->severity, "warning") != 0)
            continue;
        if (strcmp(loss->name, COUNTER_LOST_SAMPLES) == 0 && strstr(note->text, "samples"))
            return true;
        for (const char *at = note->text; (at = strstr(at, count)); at++)
            if ((at == note->text || at[-1] == ' ') && at[strlen(count)] == ' ')
                return true;
    }
    return false;
}

/* Samples are often lost while the device is idle or warming up, which changes no figure. */
static void lost_samples(struct sentence *out, const struct report *report)
{
    const struct summary *summary = &report->summary;
    struct counter_summary loss = {COUNTER_LOST_SAMPLES,
                                   summary_counter(summary, COUNTER_LOST_SAMPLES)};
    if (loss.value > 0 && !is_nearly_all_measured(summary->kind) && !is_loss_noted(summary, &loss))
        sentence_add(out,
                     "%.0f counter samples were lost, and some tasks of this step have no "
                     "measured bytes.",
                     loss.value);
}

static void lost_records(struct sentence *out, const struct report *report)
{
    static const char prefix[] = "lost_";
    ARRAY_EACH (counter, &report->summary.counters) {
        if (!counter->name || strncmp(counter->name, prefix, strlen(prefix)) != 0 ||
            strcmp(counter->name, COUNTER_LOST_SAMPLES) == 0 || !(counter->value > 0) ||
            is_loss_noted(&report->summary, counter))
            continue;
        sentence_add(out, "%s %.0f %s", out->text ? "," : "Lost or set aside:", counter->value,
                     counter->name + strlen(prefix));
    }
    for (char *letter = out->text; letter && (letter = strchr(letter, '_'));)
        *letter = ' ';
    if (out->text)
        sentence_add(out, ". Tasks may be missing from the counts, times and bytes.");
}

#define SUMS_ARE_LOW ", so sums are too low, and shares are of the known bytes."

static void unknown_bytes(struct sentence *out, const struct report *report)
{
    const struct kind_summary *kind = report->summary.kind;
    if (isnan(kind->bytes))
        sentence_add(out, "Rows are ranked by time, since the bytes were neither counted nor could "
                          "be estimated.");
    else if (!kind->has_enough_bytes)
        sentence_add(out,
                     "Rows are ranked by time, since most of it is in tasks with unknown bytes.");
    else if (kind_lacks_kernels(kind) && kind_lacks_collectives(kind))
        sentence_add(
            out,
            "Bytes are unknown for collectives and for %s of the other tasks' time" SUMS_ARE_LOW,
            show_percent(100 - report_covered_percent(kind)).text);
    else if (kind_is_partial(kind))
        sentence_add(out, "Bytes are unknown for %s of the tasks' time%s" SUMS_ARE_LOW,
                     show_percent(kind->no_bytes_percent).text,
                     kind_lacks_kernels(kind) ? "" : ", all in collectives");
}

static void unattributed(struct sentence *out, const struct report *report)
{
    const struct summary *summary = &report->summary;
    if (!summary->has_layers && notes_mention(summary, "names no layers"))
        return;
    if (!summary->has_layers)
        sentence_add(out, "This step has no layer names. They come from torch.nn.Module calls "
                          "(with_stack=True in a profiler's trace) or from NVTX or ROCTx ranges.");
    else if (!summary->kind->has_enough_bytes)
        return;
    else if (summary->kind->no_layer_percent > 0)
        sentence_add(out, "%s of the bytes have no layer.",
                     show_percent(summary->kind->no_layer_percent).text);
    else if (summary->kind->no_layer_percent == 0)
        sentence_add(out, "Every byte of this step has a layer.");
}

static void sampling(struct sentence *out, const struct report *report)
{
    double sampled = summary_counter(&report->summary, COUNTER_SAMPLED_BYTES);
    double outside = summary_counter(&report->summary, COUNTER_OUTSIDE_BYTES);
    double shared = summary_counter(&report->summary, COUNTER_SHARED_BYTES);
    if (isnan(outside) || !(100 * ratio_of(fmax(outside, shared), sampled) >= NOTABLE_PERCENT))
        return;
    sentence_add(out, "Of %s sampled, %s (%s) fell outside any task", show_bytes(sampled).text,
                 show_bytes(outside).text, show_percent(100 * outside / sampled).text);
    if (shared > 0)
        sentence_add(out, ", and %s was shared out among tasks that overlapped",
                     show_percent(100 * shared / sampled).text);
    sentence_add(out, ".");
}

static void recorded_share(struct sentence *out, const struct report *report)
{
    double run_ns = summary_counter(&report->summary, COUNTER_RUN_NS);
    double traced_ns = summary_counter(&report->summary, COUNTER_TRACED_NS);
    if (100 * ratio_of(run_ns - traced_ns, run_ns) < NOTABLE_PERCENT)
        sentence_add(out, "Recorded the whole run of %s.", show_ns(run_ns).text);
    else if (run_ns > 0 && traced_ns >= 0)
        sentence_add(out, "Recorded %s of a run of %s.", show_ns(traced_ns).text,
                     show_ns(run_ns).text);
}

static void weak_basis(struct sentence *out, const struct report *report)
{
    const struct kind_summary *kind = report->summary.kind;
    if (kind->has_enough_bytes && kind->basis && !(kind->estimated_percent < NOTABLE_PERCENT) &&
        strcmp(kind->basis, basis_name(BASIS_ESTIMATED)) == 0 &&
        !notes_mention(&report->summary, "estimated from"))
        sentence_add(out, "Estimated bytes come from %s, not from counters.",
                     report->summary.has_shapes ? "tensor shapes"
                                                : "the sizes of copies, fills and messages");
    if (kind->unknown_op_percent >= NOTABLE_PERCENT)
        sentence_list(out, " ",
                      "%s of the bytes are only the tensor sizes of ops unknown to memprof.",
                      show_percent(kind->unknown_op_percent).text);
}

static void global_memory(struct sentence *out, const struct report *report)
{
    if (strcmp(report->summary.level, level_name(LEVEL_GM)) == 0 &&
        !isnan(report->summary.kind->bytes))
        sentence_add(out, "GM traffic is what the cores see, L2 hits included, so it can exceed "
                          "the memory's peak.");
}

static void chip(struct sentence *out, const struct report *report)
{
    const struct summary *summary = &report->summary;
    if (isnan(summary->kind->bytes) || notes_mention(summary, "--device"))
        return;
    if (isnan(summary->peak_bytes_per_s))
        sentence_add(out, "The chip's peak bandwidth is unknown; `memprof import --device` names "
                          "the chip.");
    else if (summary->device_assumed)
        sentence_add(out,
                     "The chip is assumed, with a peak of %s GB/s; `memprof import --device` "
                     "names another.",
                     show(AS_BYTES_PER_S, summary->peak_bytes_per_s).text);
}

static void other_kinds(struct sentence *out, const struct report *report)
{
    int count = 0;
    ARRAY_EACH (kind, &report->summary.kinds) {
        if (kind == report->summary.kind || !(kind->steady_steps > 0) ||
            count++ >= MAX_LISTED_KINDS)
            continue;
        sentence_add(
            out, "%s '%s' (%.0f step%s of %s)",
            out->text ? "," : "Other kinds of step, for --kind:", kind->name, kind->steady_steps,
            plural(known_from_real(kind->steady_steps)),
            (!kind->has_enough_bytes ? show_ns(kind->step_time_ns) : show_bytes(kind->bytes)).text);
    }
    if (count > MAX_LISTED_KINDS)
        sentence_add(out, " and %d more in the step_kinds view", count - MAX_LISTED_KINDS);
    if (count)
        sentence_add(out, ".");
}

static void add_rank_range(struct sentence *out, const struct summary *summary,
                           const struct column *figure)
{
    const struct rank_summary *most = summary->ranks.items, *least = most;
    ARRAY_EACH (rank, &summary->ranks) {
        if (column_compare(figure, rank, most) < 0)
            most = rank;
        if (column_compare(figure, rank, least) > 0)
            least = rank;
    }
    struct cell high = column_cell(figure, most);
    if (high.type == CELL_NULL || high.integer == 0)
        return;
    char *from = column_show(figure, column_cell(figure, least)), *to = column_show(figure, high);
    sentence_add(out, "%s %s", out->text ? ";" : "Ranks, for --rank:", figure->heading);
    if (strcmp(from, to) == 0)
        sentence_add(out, " %s on each", from);
    else
        sentence_add(out, " from %s (rank %.0f) to %s (rank %.0f)", from, least->rank, to,
                     most->rank);
    free(from);
    free(to);
}

static void ranks_compared(struct sentence *out, const struct report *report)
{
    static const struct column figures[] = {
        COLUMN(struct rank_summary, bytes, "traffic", AS_BYTES, NULL),
        COLUMN(struct rank_summary, time_ns, "first to last task", AS_NS, NULL),
        COLUMN(struct rank_summary, collective_ns, "collectives", AS_NS, NULL),
    };
    for (size_t i = 0; report->summary.ranks.count > 1 && i < COUNT_OF(figures); i++)
        add_rank_range(out, &report->summary, &figures[i]);
    if (out->text)
        sentence_add(out, ".");
}

static const struct {
    void (*describe)(struct sentence *out, const struct report *report);
    bool is_warning;
} topics[] = {
    {incomplete, true}, {lost_records, true}, {lost_samples, true}, {unknown_bytes}, {unattributed},
    {sampling},         {recorded_share},     {weak_basis},         {global_memory}, {chip},
    {other_kinds},      {ranks_compared},
};

static void add_caveats(struct report *report, bool warnings)
{
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        struct sentence sentence = {0};
        if (topics[i].is_warning == warnings)
            topics[i].describe(&sentence, report);
        if (sentence.text)
            *ARRAY_PUSH(&report->caveats) = (struct caveat){warnings, sentence.text};
    }
    ARRAY_EACH (note, &report->summary.notes)
        if (note->text && (note->severity && strcmp(note->severity, "warning") == 0) == warnings)
            *ARRAY_PUSH(&report->caveats) = (struct caveat){warnings, text_copy(note->text)};
}

void report_find_caveats(struct report *report)
{
    add_caveats(report, true);
    add_caveats(report, false);
}
