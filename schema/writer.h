/* Stores the facts of one new session, inside the caller's transaction.
 *
 * The first failure is remembered and makes later calls harmless, so a collector need check only
 * writer_failed() in long loops. Text is copied. A writer belongs to one thread at a time. */
#pragma once

#include "schema/device.h"
#include "schema/facts.h"
#include "schema/operand.h"
#include "schema/query.h"
#include "schema/vendor.h"

struct memory_window;
struct writer;

/* `batch` is the user's word, or UNKNOWN. The source is "unknown" until writer_source(). The
 * vendor follows from the source, the device and the kernels' names. */
struct writer *writer_begin(sqlite3 *db, const char *name, const char *command, int64_t batch);

/* Gives each further GPU of a process its own rank, and frees the writer. `session_id` may be
 * NULL. */
bool writer_end(struct writer *writer, int64_t *session_id, struct error *error);

bool writer_failed(const struct writer *writer);
int64_t writer_task_count(const struct writer *writer);

void writer_source(struct writer *writer, const char *source, enum level level);
enum level writer_level(const struct writer *writer);
/* As far as the source, device and kernels that have been stored show it. */
const struct vendor *writer_vendor(const struct writer *writer);
void writer_incomplete(struct writer *writer);

/* Says that `memprof record` made the profile. */
void writer_recorded(struct writer *writer);

/* The session's device, all unknown at first. The caller fills it in; it is stored at the end. */
struct device *writer_device(struct writer *writer);

/* A sentence for the user, shown with every report. The same text is stored once. */
void writer_note(struct writer *writer, enum severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds to the counter of that name. */
void writer_count(struct writer *writer, const char *name, int64_t amount);

/* Keeps the value furthest from 0 that is given for that name. */
void writer_count_largest(struct writer *writer, const char *name, int64_t value);

void writer_process(struct writer *writer, int64_t rank, int64_t pid, const char *host);

/* These three give the same id for the same thing. A layer is known by its path alone. A kernel or
 * signature that returns after ID_CACHE_KEYS others may be stored again, under a new id. */
uint32_t writer_layer(struct writer *writer, const char *path, const char *class_name,
                      uint32_t parent_id);
/* `name` may be mangled. `config` and `core_type` may be NULL. */
uint32_t writer_kernel(struct writer *writer, const char *name, const struct launch_config *config,
                       const char *core_type);
/* Inputs come before outputs. */
uint32_t writer_signature(struct writer *writer, const char *name, const struct operand *operands,
                          size_t operand_count);

/* `addresses` is NULL, or has one for each of the signature's operands, with 0 for none. */
uint32_t writer_op(struct writer *writer, uint32_t signature_id, uint32_t layer_id,
                   const int64_t *addresses, size_t address_count);

/* Neither stores a source that has no place. A layer keeps the first one that it is given. */
void writer_op_source(struct writer *writer, uint32_t op_id, struct source source);
void writer_layer_source(struct writer *writer, uint32_t layer_id, struct source source);

/* Says that autograd added the call to its graph. */
void writer_autograd_op(struct writer *writer, uint32_t op_id);

/* For a task's collective_id. The size is not stored with it, but as the task's copy_bytes. */
uint32_t writer_collective(struct writer *writer, const struct collective *collective);

/* Tasks may come in any order; those without a start are taken to have run in the order given.
 * One in PHASE_OPTIMIZER is put on OPTIMIZER_LAYER. */
void writer_task(struct writer *writer, const struct task *task);

void writer_host_wait(struct writer *writer, const struct host_wait *wait);
void writer_memory_window(struct writer *writer, const struct memory_window *window);
void writer_stretch(struct writer *writer, uint32_t id, int64_t start_ns, int64_t end_ns);
void writer_energy(struct writer *writer, int64_t device, int64_t time_ns, int64_t millijoules);
void writer_untraced_period(struct writer *writer, int64_t rank, uint32_t layer_id, int64_t calls,
                            int64_t period_ns);
