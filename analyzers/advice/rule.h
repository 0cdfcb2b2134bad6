/* A rule finds one way to cut traffic or time, and gives its places and the figures that call for
 * it. predict.h works out the saving, wording.c has its sentences, and remedies.c says how to make
 * the change. To add a rule, define it in a file of its own and give it a row in advice.c. */
#pragma once

#include "analyzers/advice/figures.h"
#include "analyzers/advice/plan.h"
#include "schema/util/sentence.h"
#include "schema/util/units.h"

struct op_gain {
    int op;
    double bytes, busy_ns;
};

/* One finding of a rule. Gains are per step. */
struct item {
    const struct rule *rule;
    const char *variant; /* which of the rule's cases this is, for wording and remedy; or NULL */
    struct figures figures;
    ARRAY(int) ops; /* those that it changes, if any */
    int64_t places;
    double saved_bytes, saved_ns;
    double saved_stall_ns; /* a further gain on average, in stalls that the typical step lacks */
    int64_t other_batch;   /* for the batch rule, the size to compare with; else 0 */
    enum basis basis;
    bool is_remainder; /* it gathers what the other items leave, so it comes last */

    /* These follow from the above. */
    const struct site *site;        /* of the op that moves most; NULL without ops */
    ARRAY(struct op_gain) op_gains; /* one for each of the ops, where the rule changes them */
    const struct remedy *remedy;
    char *summary, *evidence;
};

struct rule {
    const char *id;   /* public and stable */
    const char *kind; /* the wider class that the `advice` view shows */
    bool is_one_item; /* all its places are one piece of advice, about the whole step */
    bool saves_only_time;
    bool saves_only_in_cache; /* its ops touch as many bytes as before */
    bool finds_slow_kernels;  /* said for the device's time, even where the host hides the gain */
    double least_bytes_share, least_time_share; /* where the change must gain more than most */
    bool is_always_said; /* its gain may lie in memory, or outside the typical step */
    bool needs_no_bytes; /* it goes by times alone, so it also holds where bytes are unknown */
    void (*plan)(const struct step_model *model, struct plan *plan);

    /* Optional. Adds figures to those that every change has, and gives the variant. */
    const char *(*measure)(const struct step_model *model, const struct change *change,
                           struct figures *out);

    /* In place of those two, for a gain that does not come from changing ops. Fills in the gain and
     * the figures, and perhaps a variant and ops. False where the rule does not apply. */
    bool (*find)(const struct step_model *model, struct item *item);

    /* Or, for a gain that a replay of tensors cannot show: as `find`, but gives ops new figures in
     * `after`, a copy of their states. The ops, places and gains that it leaves at 0 follow. */
    bool (*edit)(const struct step_model *model, struct op_state *after, struct item *item);
};

extern const struct rule batch_rule, folding_rule, launches_rule, optimizer_chains_rule;
extern const struct rule small_tiles_rule, uncoalesced_rule, overfetch_rule, parallelism_rule;
extern const struct rule embedding_gradients_rule, channels_last_rule, default_format_rule,
    autograd_rule, weight_gather_rule, kv_gather_rule, needless_copies_rule, tf32_rule,
    autocast_rule, uploads_rule, shapes_rule, data_loading_rule;
extern const struct rule attention_rule, kv_repeat_rule, kv_copy_rule, fusion_rule, alignment_rule,
    logits_rule, epilogue_rule, layout_rule, tiling_rule, overlap_rule, rereading_rule,
    strided_rule, weight_precision_rule, kv_precision_rule, formats_rule, optimizer_rule,
    scalar_rule, pipeline_rule, rank_wait_rule, gradient_sync_rule, activation_sync_rule;

/* Whether a compiler can merge the op with its neighbours. */
bool is_fusable(const struct step_model *model, int op);

/* Whether each element of its result needs only that element of its inputs. */
bool is_pointwise(const struct step_model *model, int op);

/* The time that its traffic, or its tensors if they are larger, take at the peak bandwidth. */
double least_streaming_ns(const struct step_model *model, int op);

/* The size of the inputs that padding would copy to align a matmul, per step; else 0. */
double misaligned_input_bytes(const struct step_model *model, int op);

/* What a convolution spends on transposing images that are not in channels_last, per step. */
struct op_gain image_transposes(const struct step_model *model, int op);

/* Whether counters saw its reads. An estimate cannot show waste. */
bool is_measured(const struct step_model *model, int op);

/* Writes that earlier ops may have left in L2. A DRAM counter charges them to a later op. */
double write_back_allowance_bytes(const struct step_model *model);

/* Plans that the op's accesses go, and that it is not launched. */
void plan_removal(struct plan *plan, int op);
