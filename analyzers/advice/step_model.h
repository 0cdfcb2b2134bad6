/* A model of one step, as the advice so far would leave it. Each rule changes it in turn, so that
 * no byte is saved twice. */
#pragma once

#include "analyzers/flow/cache.h"
#include "analyzers/regions/pace.h"

/* The shares of the device's peaks that well-written kernels reach. */
#define REACHABLE_COMPUTE 0.7
#define REACHABLE_BANDWIDTH 0.85

/* Weights dominate a step if reading them is this share of its traffic. */
#define DOMINANT_SHARE 0.5

/* Of one op of the flow, per step. A call in several parts has it all on its carrier. */
struct op_state {
    double bytes;          /* its sites' own figure at first, measured where they were */
    double replayed_bytes; /* what the cache model gives it */
    double busy_ns;
    double stall_ns; /* gaps that pass however early the host launches it */
    double host_ns;
    bool follows_sync;
    double compute_ns; /* at the device's peak; 0 if unknown */
    enum bound bound;  /* of its longest site, once running */
    size_t main_site;  /* the longest */
    int kernel;        /* the op whose launch does its work: itself until it is fused */
    bool is_changed;   /* some advice has dealt with it */
};

/* A program is taken to use PyTorch unless its kernels show otherwise. */
enum framework { FRAMEWORK_ANY, FRAMEWORK_PYTORCH, FRAMEWORK_MINDSPORE };

struct step_model {
    const struct run *run;
    const struct step_kind *kind;
    enum framework framework;
    struct pace pace;
    struct flow flow;
    struct op_state *ops;
    int op_count;
    double step_bytes;   /* before any change */
    double shaped_bytes; /* of those, in ops whose tensors are known */
    double roomy_bytes;  /* replay_roomy_bytes() of the flow as it stands, or NAN */
    double weight_share; /* of those, 0 to 1 */
    double cache_share;  /* likewise, for reading a KV cache */
    double known_share;  /* of the device's time outside collectives, in tasks with known bytes */
    enum basis basis;
    bool is_training;
    bool is_rerun; /* the rule applied after those before it, and is now run for its gain alone */
};

void step_model_open(const struct run *run, const struct mean_step *step, struct step_model *model);
void step_model_close(struct step_model *model);

/* A copy to make changes to. It shares the original's pace, so end it with step_model_drop(). */
struct step_model step_model_fork(const struct step_model *model);
void step_model_drop(struct step_model *fork);

/* False where the step is too long for one flow, and only its start is modelled. */
bool step_is_whole(const struct step_model *model);

/* False where too much of the step has unknown bytes for any statement about all of it. */
bool step_is_known(const struct step_model *model);

/* Whether its steps, or any of their ops, differ in size. */
bool step_varies_in_size(const struct step_model *model);

/* Whether the name of one of its kernels has this text in it. */
bool step_runs_kernel(const struct step_model *model, const char *text);

/* Launches an op that keeps the device busy for `busy_ns`, and gives the device's wait. */
double op_run(struct queue_clock *clock, const struct op_state *op, double busy_ns);

/* The step as it now stands. */
double step_bytes(const struct step_model *model);
double step_time_ns(const struct step_model *model);

/* The traffic that goes to reading tensors of a role, taking each op's in proportion. */
double step_role_bytes(const struct step_model *model, enum role role);

/* The cache model's bytes for each op of `flow`, per step. The caller frees them. */
double *replay_by_op(const struct step_model *model, const struct flow *flow);

/* The flow's traffic if all of L2 could be used. NAN where the cache plays no part. */
double replay_roomy_bytes(const struct step_model *model, const struct flow *flow);

const struct site *op_site(const struct step_model *model, int op);
const char *op_label(const struct step_model *model, int op);
enum op_class op_class_at(const struct step_model *model, int op);

/* The device's own name for the op, such as "TransData", where the profile has one; else its label.
 */
const char *op_type(const struct step_model *model, int op);

/* Whether the op's or its kernel's name has the word, in any case. */
bool op_is_named(const struct step_model *model, int op, const char *word);

/* The operand behind an access, or NULL if the source lists none. `access` may be NULL. */
const struct operand *access_operand(const struct step_model *model, int op,
                                     const struct flow_access *access);

/* How the tensor lies in memory, or "" if that is unknown. `access` may be NULL. */
const char *access_format(const struct step_model *model, int op, const struct flow_access *access);

/* True for the likes of FRACTAL_NZ and NC1HWC0, and false for ND and NCHW. */
bool is_blocked_format(const char *format);

/* A matmul, a convolution or fused attention. */
bool is_matmul_like(const struct step_model *model, int op);

/* The sum of the op's accesses. */
double touched_bytes(const struct flow *flow, int op);

/* The same in a whole step, which may call the op more or less than once. */
double step_touched_bytes(const struct step_model *model, const struct flow *flow, int op);

/* The sum of the op's reads of tensors of one role. */
double role_read_bytes(const struct flow *flow, int op, enum role role);

/* NULL where the op has none left. */
struct flow_access *largest_access(const struct flow *flow, int op, bool is_write);

/* As the op sees the tensor; NAN if unknown. */
double access_elements(const struct flow_access *access);

#define OP_EACH_ACCESS(access, flow, op) FLOW_EACH_ACCESS (access, flow, &(flow)->ops.items[op])
