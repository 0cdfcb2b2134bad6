/* Steps from passes: calls of outermost modules, and graph replays. A step may hold several (a
 * model and its loss; both halves of a GAN), so this looks for the cycle in which they come. */
#include "analyzers/steps/boundaries.h"

enum {
    OPEN_PASSES = 8,        /* whose tasks may interleave, on different streams */
    LONGEST_CYCLE = 2048,   /* in passes */
    CYCLE_SAMPLES = 8192,   /* comparisons for each length of cycle */
    MINOR_PASS_TASKS = 32,  /* a pass this small ... */
    MINOR_PASS_DIVISOR = 8, /* ... and this much smaller than the one before is part of its step */
};

struct pass {
    uint32_t number;
    uint32_t first;
    uint32_t task_count;
    uint32_t layer_id; /* the module that was called */
    bool has_layer;
    bool instrumented;
    uint32_t callee; /* equal for passes that call the same thing */
};

struct callee {
    uint32_t calls;
    uint32_t calls_in_cycle; /* that come again one cycle later */
};

struct passes {
    ARRAY(struct pass) list;
    struct callee *callees;
    uint32_t cycle; /* in passes; 0 where nothing repeats */
};

static struct pass *find_pass(struct passes *passes, uint32_t number, uint32_t first)
{
    for (size_t back = 1; back <= OPEN_PASSES && back <= passes->list.count; back++)
        if (passes->list.items[passes->list.count - back].number == number)
            return &passes->list.items[passes->list.count - back];
    struct pass *pass = ARRAY_PUSH(&passes->list);
    *pass = (struct pass){.number = number, .first = first};
    return pass;
}

static void collect_passes(const struct history *history, struct span rank, struct passes *passes)
{
    for (uint32_t i = rank.first; i < rank.end; i++) {
        const struct timed_task *task = &history->tasks[i];
        /* Checkpointing calls modules again during backward. */
        if (!task->pass || task->phase == PHASE_BACKWARD || task->phase == PHASE_OPTIMIZER)
            continue;
        struct pass *pass = find_pass(passes, task->pass, i);
        pass->task_count++;
        pass->instrumented |= task->instrumented;
        if (task->layer_id) {
            pass->layer_id = pass->has_layer
                                 ? common_layer(history->run, pass->layer_id, task->layer_id)
                                 : task->layer_id;
            pass->has_layer = true;
        }
    }
}

/* An instrumented call shows that all of a wrapper's work is its child's. It is still a call of
 * the wrapper, which the other passes name. */
static void lift_instrumented_passes(const struct run *run, struct passes *passes)
{
    struct intern_table called = {0};
    ARRAY_EACH (pass, &passes->list)
        if (!pass->instrumented)
            intern(&called, &pass->layer_id, sizeof pass->layer_id, NULL);
    ARRAY_EACH (pass, &passes->list) {
        uint32_t id = pass->layer_id;
        while (id && !intern_find(&called, &id, sizeof id))
            id = run->layers.items[id].parent_id;
        if (id)
            pass->layer_id = id;
    }
    intern_free(&called);
}

static void identify_callees(const struct history *history, struct passes *passes)
{
    struct intern_table callees = {0};
    ARRAY_EACH (pass, &passes->list) {
        /* With no layer: graphs for different batch sizes begin alike, the parts of a step not. */
        uint32_t key[] = {pass->layer_id,
                          pass->layer_id ? 0 : token_at(history, pass->first, SAME_NAME)};
        pass->callee = intern(&callees, key, sizeof key, NULL);
    }
    passes->callees = allocate(intern_count(&callees) + 1, sizeof *passes->callees);
    intern_free(&callees);
    ARRAY_EACH (pass, &passes->list)
        passes->callees[pass->callee].calls++;
}

/* The share of passes whose callee is called again `cycle` passes later. The first quarter is left
 * out, since setting up has patterns of its own. */
static double cycle_fit(const struct passes *passes, size_t cycle)
{
    size_t skipped = (passes->list.count - cycle) / 4;
    size_t pairs = passes->list.count - cycle - skipped;
    size_t samples = pairs < CYCLE_SAMPLES ? pairs : CYCLE_SAMPLES, matches = 0;
    const struct pass *middle = passes->list.items + skipped + (pairs - samples) / 2;
    for (size_t i = 0; i < samples; i++)
        matches += middle[i].callee == middle[i + cycle].callee;
    return (double)matches / samples;
}

static bool most_work_recurs(const struct passes *passes)
{
    double recurring = 0, all = 0;
    ARRAY_EACH (pass, &passes->list) {
        all += pass->task_count;
        recurring += passes->callees[pass->callee].calls > 1 ? pass->task_count : 0;
    }
    return recurring > 0.6 * all;
}

static uint32_t find_cycle(const struct passes *passes)
{
    if (!most_work_recurs(passes))
        return 0;
    uint32_t best = 1; /* where calls come in no order, as in a server, each is a step */
    double best_fit = 0.6;
    for (size_t cycle = 1; cycle <= LONGEST_CYCLE && 2 * cycle <= passes->list.count; cycle++) {
        double fit = cycle_fit(passes, cycle);
        if (fit >= 0.8)
            return cycle;
        if (fit > best_fit + 0.05) {
            best = cycle;
            best_fit = fit;
        }
    }
    return best;
}

static bool is_in_cycle(const struct passes *passes, const struct pass *pass)
{
    const struct callee *callee = &passes->callees[pass->callee];
    return 2 * callee->calls_in_cycle >= callee->calls;
}

/* Cycles are told apart by the callee that they call least often. */
struct anchor {
    uint32_t callee;
    uint32_t opening_callee; /* the first that a cycle calls */
    size_t offset;           /* in passes, from that call to the anchor's */
    bool once_per_cycle;
};

static struct anchor find_anchor(struct passes *passes)
{
    const struct pass *list = passes->list.items, *first = NULL;
    size_t pairs = passes->list.count - passes->cycle;
    ARRAY_EACH (pass, &passes->list)
        if (pass < list + pairs && pass->callee == pass[passes->cycle].callee)
            passes->callees[pass->callee].calls_in_cycle++;

    double cycles = (double)pairs / passes->cycle, least = INFINITY;
    struct anchor anchor = {0};
    ARRAY_EACH (pass, &passes->list) {
        double per_cycle = round(passes->callees[pass->callee].calls_in_cycle / cycles);
        if (!is_in_cycle(passes, pass) || per_cycle < 1 || per_cycle >= least)
            continue;
        if (!first)
            first = pass;
        size_t offset = (pass - first) % passes->cycle;
        anchor = (struct anchor){pass->callee, (pass - offset)->callee, offset, per_cycle == 1};
        least = per_cycle;
    }
    return anchor;
}

static bool is_minor(const struct pass *pass, const struct pass *before)
{
    return pass->callee != before->callee && pass->task_count <= MINOR_PASS_TASKS &&
           pass->task_count * MINOR_PASS_DIVISOR <= before->task_count;
}

static void cut_cycles(struct passes *passes, uint8_t *cuts)
{
    struct anchor anchor = find_anchor(passes);
    const struct pass *opening = NULL;
    ARRAY_EACH (pass, &passes->list) {
        size_t anchor_index = pass - passes->list.items + anchor.offset;
        bool opens;
        if (!opening)
            opens = true;
        else if (pass->callee == anchor.opening_callee && anchor_index < passes->list.count &&
                 pass[anchor.offset].callee == anchor.callee)
            opens = anchor.once_per_cycle || opening->callee != pass->callee ||
                    pass - opening >= passes->cycle;
        else if (passes->cycle > 1 && is_in_cycle(passes, pass))
            opens = !is_in_cycle(passes, opening);
        else
            opens = !is_minor(pass, opening);
        if (opens) {
            cuts[pass->first] = CUT_STEP;
            opening = pass;
        }
    }
}

bool cut_at_passes(const struct history *history, struct span rank, uint8_t *cuts)
{
    struct passes passes = {0};
    collect_passes(history, rank, &passes);
    lift_instrumented_passes(history->run, &passes);
    identify_callees(history, &passes);
    passes.cycle = find_cycle(&passes);
    if (passes.cycle)
        cut_cycles(&passes, cuts);
    free(passes.callees);
    free(passes.list.items);
    return passes.cycle > 0;
}
