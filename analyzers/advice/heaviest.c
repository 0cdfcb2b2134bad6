#include "analyzers/advice/heaviest.h"

#include "analyzers/advice/optimizer.h"
#include "analyzers/coverage.h"
#include "analyzers/regions/cause.h"
#include "analyzers/regions/floor.h"
#include "analyzers/sources.h"

#include <string.h>

enum { HEAVIEST_COUNT = 3 };

/* An action is named for a layer if it saves this share of the layer's bytes or time. */
static const double LEAST_GAIN = 0.1;

/* One that ranks lower is named instead if it saves this many times as much there. */
static const double FAR_MORE = 1.25;

/* Of the heaviest layer's bytes. */
static const double NEGLIGIBLE_SHARE = 0.01;

/* A shorter kernel spends much of its time starting and ending. */
static const double SHORT_KERNEL_NS = 20e3;

/* A layer is at its floor if the floor is this share of its time, and of its bytes. */
static const double NEAR_FLOOR = 0.6;

/* A floor says too little unless it covers this share of the layer's time. */
static const double LEAST_COVERAGE = 0.7;

/* A layer or, in a step that has none, an op or a kernel: a row of the report's ranking. */
struct part {
    const char *name;
    double weight; /* its bytes over all ranks, or its time where too few bytes are known */
    double time_ns;
};

ORDER_BY(by_weight, struct part, FALLING(weight), FALLING(time_ns), strcmp(a->name, b->name));

struct tally {
    const struct step_model *model;
    bool by_layer, by_time, is_negligible;
    const char *name;
    const struct site *main_site, *slowest_site;
    double bytes, time_ns, weight_bytes;
    double fusable_bytes; /* in ops that a compiler could merge */
    enum basis basis;
    struct floor floor;
};

static const char *part_name(const struct tally *tally, const struct site *site)
{
    const struct run *run = tally->model->run;
    if (tally->by_layer)
        return site->layer_id ? run->layers.items[site->layer_id].path : NO_LAYER;
    return site_op_or_kernel(run, site);
}

static double site_weight(const struct tally *tally, const struct site *site)
{
    return site->calls * or_zero(tally->by_time ? site->duration_ns : site_bytes(site));
}

static bool is_in_part(const struct tally *tally, const struct site *site)
{
    return strcmp(part_name(tally, site), tally->name) == 0;
}

static void add_up(struct tally *tally)
{
    const struct run *run = tally->model->run;
    ARRAY_EACH (site, &tally->model->pace.step->sites) {
        if (!is_in_part(tally, site))
            continue;
        if (!tally->main_site || site_weight(tally, site) > site_weight(tally, tally->main_site))
            tally->main_site = site;
        if (!tally->slowest_site ||
            site->calls * site->duration_ns >
                tally->slowest_site->calls * tally->slowest_site->duration_ns)
            tally->slowest_site = site;
        tally->bytes = sum_known(tally->bytes, site->calls * site_bytes(site));
        tally->time_ns = sum_known(tally->time_ns, site->calls * site->duration_ns);
        tally->weight_bytes += site->calls * or_zero(site->weight_bytes);
        tally->basis = site_weaken_basis(site, tally->basis);
        floor_add(&tally->floor, run, site);
    }
    for (int op = 0; op < tally->model->op_count; op++)
        if (is_fusable(tally->model, op) && is_in_part(tally, op_site(tally->model, op)) &&
            !is_fused_update(tally->model, op))
            tally->fusable_bytes += tally->model->ops[op].bytes;
}

/* What the action's own places save in the part. Its `op` is the one that gains most, or NO_OP.
 * Other parts may lose some of that through the cache, so it is capped at the action's gain. */
static struct op_gain gain_in_part(const struct tally *tally, const struct action *action)
{
    struct op_gain sum = {NO_OP};
    double most_ns = -INFINITY, action_bytes = 0;
    ARRAY_EACH (place, &action->places.list) {
        action_bytes += or_zero(place->saved_bytes);
        ARRAY_EACH (gain, &place->op_gains) {
            if (!is_own_place(action, place) || !is_in_part(tally, op_site(tally->model, gain->op)))
                continue;
            sum.bytes += gain->bytes;
            sum.busy_ns += gain->busy_ns;
            sum.op = gain->busy_ns > most_ns ? gain->op : sum.op;
            most_ns = fmax(most_ns, gain->busy_ns);
        }
    }
    sum.bytes = fmin(sum.bytes, bytes_scale(tally->model) * action_bytes);
    return sum;
}

/* The first action that gains much in the part, unless a later one of its group gains far more. */
static const struct action *find_best_action(const struct tally *tally,
                                             const struct action_list *actions, struct figures *out)
{
    const struct action *best = NULL;
    struct op_gain best_gain = {0};
    double least_share = LEAST_GAIN;
    ARRAY_EACH (action, &actions->list) {
        struct op_gain gain = gain_in_part(tally, action);
        double share = fmax(gain.bytes / tally->bytes, gain.busy_ns / tally->time_ns);
        if (share > least_share && (!best || action_tier(best) == action_tier(action))) {
            best = action;
            best_gain = gain;
            least_share = FAR_MORE * share;
        }
    }
    bool saves_bytes = best_gain.bytes > LEAST_GAIN * tally->bytes;
    if (best)
        FIGURES(out, SET(remedy, best->remedy_id), SET(priority, best - actions->list.items + 1),
                SET(changed_op, op_label(tally->model, best_gain.op)),
                SET(saved_bytes, saves_bytes ? fmin(best_gain.bytes, tally->bytes) : NAN),
                SET(saved_ns, fmin(best_gain.busy_ns, tally->time_ns)));
    return best;
}

#define OR_ELSE "[; {remedy} (action {priority}) would save about {saved_bytes}]."

static bool has_floor(const struct floor *floor)
{
    return floor->covered_ns > LEAST_COVERAGE * floor->all_ns;
}

static double bandwidth_share(const struct tally *tally)
{
    return least_memory_ns(tally->model->run, tally->bytes) / tally->time_ns;
}

static const char *choose_pattern(const struct tally *tally, const struct action *action)
{
    const struct floor *floor = &tally->floor;
    const struct site *site = tally->main_site;
    if (action && action_tier(action) == CHANGES_NOTHING)
        return "Try {remedy} (action {priority}), to save about "
               "[{saved_bytes} of its {bytes}|{saved_ns} of its {time_ns}]"
               "[{?is_layer}, above all in {changed_op}].";
    if (tally->is_negligible)
        return "It is too small to matter beside the first.";
    if (site->kind == TASK_COLLECTIVE || leaves_the_device(tally->model->run, site))
        return "{op} is communication, so a link or another rank sets its pace, and not memory.";
    if (!has_floor(floor) && bandwidth_share(tally) >= NEAR_FLOOR)
        return "It runs at {bandwidth_percent} of the peak bandwidth, so only fewer bytes would "
               "help much, and without shapes it is unknown how many it needs.";
    if (!has_floor(floor))
        return "Its floor is unknown, since [{?has_peak}its tasks lack shapes or times|the "
               "session does not have the device's peak bandwidth].";
    bool is_fast = floor->least_ns >= NEAR_FLOOR * floor->covered_ns;
    if (is_fast && floor_bound(floor) == BOUND_COMPUTE)
        return "At its floor: {slowest_op} is compute-bound, at {floor_percent} of the peak "
               "FLOP/s" OR_ELSE;
    if (floor->least_bytes < NEAR_FLOOR * floor->covered_bytes)
        return "{op} moves {excess_ratio} times its tensors, [{?computes}but arithmetic sets its "
               "floor|but no change was found that gains 1% of the step]" OR_ELSE;
    if (is_fast && tally->by_layer && tally->fusable_bytes > tally->bytes / 2 &&
        site_weight(tally, site) < tally->bytes / 2)
        return "Its small ops run at {floor_percent} of the peak bandwidth, so only fusing them "
               "would save more, and that would gain little for the whole step" OR_ELSE;
    if (is_fast)
        return "At its floor: {op} [{?reads_weights}reads its weights|moves its tensors] once, at "
               "{floor_percent} of the peak bandwidth" OR_ELSE;
    const struct run *run = tally->model->run;
    const struct site *slowest = tally->slowest_site;
    if (site_cause(run, slowest, roofline_bound(run, slowest)) == CAUSE_DRAM)
        return "It takes {time_ns} where the peaks allow {floor_ns}, but DRAM bandwidth limits "
               "{slowest_op}, so only fewer bytes would help much" OR_ELSE;
    return "[{?is_measured}Its bytes are near their floor, but it|It] takes {time_ns} where the "
           "peaks allow {floor_ns}[{?is_short}, since {slowest_op} is too short to reach them|, so "
           "try another kernel or shape for {slowest_op}][ (limited by {cause})]" OR_ELSE;
}

static void store_part(struct tally *tally, int position, const struct action_list *actions)
{
    const struct run *run = tally->model->run;
    const struct floor *floor = &tally->floor;
    const char *op = site_label(run, tally->main_site);
    const struct site *slowest = tally->slowest_site;
    bool is_short = slowest->duration_ns < SHORT_KERNEL_NS;
    struct figures figures = {0};
    FIGURES(&figures, SET(op, op), SET(bytes, tally->bytes), SET(time_ns, tally->time_ns),
            SET(floor_ns, floor->least_ns),
            SET(floor_percent, 100 * floor->least_ns / floor->covered_ns),
            SET(excess_ratio, floor->covered_bytes / floor->least_bytes),
            SET(computes, floor_bound(floor) == BOUND_COMPUTE),
            SET(reads_weights, tally->weight_bytes > DOMINANT_SHARE * tally->bytes),
            SET(is_measured, tally->basis >= BASIS_EXTRAPOLATED),
            SET(bandwidth_percent, 100 * bandwidth_share(tally)), SET(is_short, is_short),
            SET(is_layer, tally->by_layer), SET(slowest_op, site_label(run, slowest)),
            SET(has_peak, least_memory_ns(run, 1) > 0),
            SET(cause, is_short
                           ? NULL
                           : cause_phrase(site_cause(run, slowest, roofline_bound(run, slowest)))));
    const struct action *action = find_best_action(tally, actions, &figures);
    char *sentence = figures_format(&figures, choose_pattern(tally, action));
    ROW_INSERT(run->rows, "derived_heaviest_layer", SET(step_kind, tally->model->kind->name),
               SET(position, position), SET(layer, tally->by_layer ? tally->name : NULL),
               SET(op, op), SET(source, site_source(run, tally->main_site)),
               SET_ROUNDED(bytes, tally->bytes), SET_ROUNDED(time_ns, tally->time_ns),
               SET_ROUNDED(floor_ns, has_floor(floor) ? floor->least_ns : NAN),
               SET(remedy, action ? action->remedy_id : NULL), SET(sentence, sentence),
               SET(basis, basis_name(tally->basis)));
    free(sentence);
    figures_free(&figures);
}

void store_heaviest_layers(const struct step_model *model, const struct action_list *actions)
{
    const struct mean_step *own = model->pace.step;
    struct tally empty = {model, .by_time = !has_enough_bytes(own), .bytes = NAN, .time_ns = NAN};
    ARRAY_EACH (site, &own->sites)
        empty.by_layer |= site->layer_id && strcmp(model->run->layers.items[site->layer_id].path,
                                                   OPTIMIZER_LAYER) != 0;

    ARRAY(struct part) parts = {0};
    struct intern_table names = {0};
    ARRAY_EACH (step, &model->run->mean_steps) {
        if (step->kind_id != own->kind_id || step->is_other_stage)
            continue;
        ARRAY_EACH (site, &step->sites) {
            size_t index = intern_text(&names, part_name(&empty, site), NULL) - 1;
            struct part *part = index < parts.count ? &parts.items[index] : ARRAY_PUSH(&parts);
            *part = (struct part){part_name(&empty, site), part->weight + site_weight(&empty, site),
                                  part->time_ns + site->calls * or_zero(site->duration_ns)};
        }
    }
    ARRAY_EACH (part, &parts)
        part->weight = round(part->weight); /* so that equal blocks tie, as in the ranking */
    ARRAY_SORT(&parts, by_weight);
    int position = 0;
    ARRAY_EACH (part, &parts) {
        if (position == HEAVIEST_COUNT || !(part->weight > 0))
            break;
        struct tally tally = empty;
        tally.name = part->name;
        tally.is_negligible = part->weight < NEGLIGIBLE_SHARE * parts.items[0].weight;
        add_up(&tally);
        if (tally.main_site)
            store_part(&tally, ++position, actions);
    }
    intern_free(&names);
    free(parts.items);
}
