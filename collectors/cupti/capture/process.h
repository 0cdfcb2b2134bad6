/* Joins one process's tasks to its layers, ops and passes. */
#pragma once

#include "collectors/cupti/capture/cuda_log.h"
#include "collectors/cupti/capture/memory_log.h"
#include "collectors/cupti/capture/torch_log.h"

/* The `stretch` of a task that takes its share of the samples but is not stored. */
#define SET_ASIDE UINT32_MAX

struct process {
    int64_t pid;
    int64_t rank;      /* as it calls itself, or UNKNOWN */
    size_t first_task; /* in the list that it was read into */
    size_t task_count;
    bool was_cut_off; /* it ended without handing in its last tasks */
    struct cuda_log cuda;
    struct torch_log torch;
    struct memory_log memory;
};

/* Whether it gets a rank. */
static inline bool process_used_device(const struct process *process)
{
    return process->task_count || process->memory.ran_out || process->memory.lost_failure;
}

/* Appends the tasks of `folder`/`pid`.cuda. Free the process whatever the result. */
bool process_read(struct process *process, const char *folder, int64_t pid, struct task_list *tasks,
                  struct writer *writer, int64_t *invalid_lines, struct error *error);
void process_free(struct process *process);

/* Call once the process's rank is final. */
void process_store_waits(struct process *process, struct writer *writer);
