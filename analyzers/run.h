/* A session in memory, as the analysis passes hand it on. Arrays of things that have ids are
 * indexed by id, so their item 0 is an empty stand-in for "none". */
#pragma once

#include "schema/device.h"
#include "schema/operand.h"
#include "schema/session_rows.h"
#include "schema/util/intern.h"
#include "schema/vendor.h"

/* Times for a batch over this many times the one that ran are rough: small kernels say little of
 * how large ones perform. */
enum { FAR_BATCH_RATIO = 8 };

struct layer {
    const char *path;
    const char *class_name;
    uint32_t parent_id;
    uint32_t source_id;
};

struct kernel {
    const char *name;
    const char *full_name;
    const char *core_type;
    struct launch_config config;
};

struct signature {
    const char *name;
    struct operand *operands; /* inputs, then whatever outputs the source gave */
    size_t operand_count;
};

/* Operands are large, so a run with more signatures than this holds those of the first ones and,
 * once estimation has begun, those of its sites. The rest have none until they are loaded. */
enum { RESIDENT_SIGNATURES = 30000 };

struct op_call {
    uint32_t signature_id;
    uint32_t layer_id;
    uint32_t source_id;
};

/* The same task in every step of a kind. Figures are means for one call over the steady steps
 * (over all of the kind's steps if none is steady), and NAN where unknown. */
struct site {
    uint32_t id;
    uint32_t kernel_id;
    uint32_t op_id; /* a call from a step that had ops; neighbours from one call share it */
    uint32_t layer_id;
    enum task_kind kind;
    enum phase phase;
    int64_t stream;
    double calls;     /* per step: 1, less where some steps lack it, more where calls are pooled */
    double offset_ns; /* from the start of the step */
    double duration_ns;
    double idle_before_ns; /* the device had nothing to run for this long */
    double queued_ns;      /* from the launch to the start */
    double copy_bytes;
    double read_bytes;
    double write_bytes;
    double unsplit_bytes;  /* read plus written, if only the sum was measured; both are then NAN */
    enum basis read_basis; /* BASIS_NONE where never measured, until estimation fills the gaps */
    enum basis write_basis;
    double spread;                 /* standard deviation of measured bytes over their mean */
    bool mixes_sizes;              /* its tasks differ in shape, so its op is only an example */
    bool changes_shape;            /* and the shapes of their ops were seen to differ */
    bool varies;                   /* too much for one step's bytes to stand for another's */
    struct metric_values *metrics; /* or NULL */
    enum basis metrics_basis;
    struct site_collective *collective; /* for that kind of task; see analyzers/collectives.h */
    struct size_spread *sizes; /* during estimation, if its step varies in size; else NULL */

    /* Set by estimation. An op's tensor bytes and FLOPs are shared out among its sites. */
    double tensor_bytes;
    double weight_bytes; /* the part of tensor_bytes that is weights */
    double flops;
    bool rests_on_unknown_op; /* the estimate is only the sum of the listed tensors */
};

static inline double site_metric(const struct site *site, enum metric metric)
{
    return site->metrics ? site->metrics->of[metric] : NAN;
}

/* Whether it has any of the metrics of an Ascend core: paths, pipes or L2 hits. */
static inline bool site_has_core_metrics(const struct site *site)
{
    return metric_values_any(site->metrics, METRIC_GM_TO_L1_BYTES, METRIC_L2_HIT_RATE);
}

/* The mean step of one kind on one rank. */
struct mean_step {
    uint32_t kind_id;
    int64_t rank;
    ARRAY(struct site) sites; /* in running order */
    bool merges_names;   /* too many kernels for a site each, so those with like names share one */
    bool is_other_stage; /* runs other work than the busiest rank, so is not in the mean */
    double busy_ns;      /* in a typical step, at least one task runs for this long */
    struct site_stall *stalls; /* one for each site; see analyzers/regions/stall.h */
};

/* Times are those of a typical steady step, and NAN where unknown. */
struct step_kind {
    const char *name;
    int64_t steady_steps; /* per rank; 0 for loading and warm-up */
    int64_t ranks;
    int64_t samples;         /* the batch size, or UNKNOWN; set by estimation */
    int64_t micro_steps;     /* steps for each optimizer step; 1 without gradient accumulation */
    double tokens;           /* the mean in a step, with padding, or NAN */
    double bytes;            /* the mean over ranks; set by store_kinds() */
    double time_ns;          /* from the first task's start to the last one's end, as traced */
    double traced_time_ns;   /* from one step to the next if that is known, and else time_ns */
    double untraced_time_ns; /* from one step to the next with tracing off */
    double step_time_ns;     /* the one that users see: untraced if known, and else traced */
    double run_share;        /* of the run's time after warm-up, from 0 to 1 */
    bool varies_in_size;     /* its steps do the same work on inputs of different lengths */
    bool has_graphs;         /* some of its tasks are replayed from a graph */
    bool is_graph;           /* most are */
};

struct run {
    sqlite3 *db;
    int64_t session_id;
    struct session_rows *rows; /* takes the derived rows, and the failure of any query */
    enum level level;
    const struct vendor *vendor;
    bool is_recorded; /* by `memprof record`, not by another profiler */
    struct device device;
    int64_t origin_ns;         /* the first task's start, or 0 */
    int64_t stated_batch;      /* from --batch, or UNKNOWN */
    int64_t peak_memory_bytes; /* or UNKNOWN */
    bool has_unread_failure;   /* a process ran out of memory, and no window shows it */

    ARRAY(const char *) sources; /* "file:line"; see analyzers/sources.h */
    ARRAY(struct layer) layers;
    ARRAY(struct kernel) kernels;
    ARRAY(struct signature) signatures;
    ARRAY(struct op_call) ops;
    ARRAY(struct step_kind) kinds;
    ARRAY(struct mean_step) mean_steps; /* by kind, then rank */

    struct intern_table shared_names; /* these two own the names of kernels and signatures */
    text_list rare_names;
    struct intern_table layer_texts, kind_names;

    struct memory_demand *memory_demand; /* or NULL; see analyzers/memory/memory.h */
    struct op_costs *costs;              /* estimation's own; see analyzers/estimate.h */
};

/* Reads the session's device, layers, kernels, signatures and ops. Ids in them are checked, so
 * they can index the arrays. Call run_free() whatever the result. */
void run_load(struct run *run, struct session_rows *rows);
void run_free(struct run *run);

/* Loads the operands of the signatures with these ids, which ascend and have none yet. */
void run_load_operands(const struct run *run, const uint32_t *ids, size_t count);
void signature_drop_operands(struct signature *signature);

/* `value` if it is the id of an item in an array of `count`, and otherwise 0. */
static inline uint32_t checked_id(int64_t value, size_t count)
{
    return value > 0 && (uint64_t)value < count ? (uint32_t)value : 0;
}

/* The innermost layer that is or holds both; 0 if there is none. */
uint32_t common_layer(const struct run *run, uint32_t a, uint32_t b);
