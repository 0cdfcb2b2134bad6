/* A stand-in for libcuda, libcupti and two GPUs, so that the real tracer and sampler run in tests.
 *
 * Kernels are appended to the file $MOCK_GPU, from which any process's samples are made up.
 * $MOCK_FAULT may be "permission", "busy", "silent" (no samples), "crash", "v100", "a100" or
 * "cupti11". A kernel takes 0.5 ms, or 4 ms with $MOCK_LONG_KERNELS set. */
#pragma once

#include "collectors/cupti/control.h"

#include <stdlib.h>

enum { MOCK_GPU_COUNT = 2 };

/* Its traffic is spread evenly over its time. */
struct mock_kernel {
    struct dram_sample traffic;
    int64_t gpu;
};

static inline bool has_fault(const char *name)
{
    const char *fault = getenv("MOCK_FAULT");
    return fault && strcmp(fault, name) == 0;
}

/* Opens $MOCK_GPU, locked, so that no kernel can start in a time that is being sampled. */
int mock_lock_gpus(void);

/* The GPU behind an ordinal: with CUDA_VISIBLE_DEVICES=1, ordinal 0 is GPU 1. */
int mock_gpu_of(int ordinal);

/* A kernel is running that never ends. */
extern atomic_bool mock_is_busy;

/* What a CUDA program does. Launches return when the kernel has ended. */
void mock_init(void);
void mock_create_context(void); /* a second one */
void mock_launch(const char *name, int64_t read_bytes);
void mock_launch_endless(void); /* on a stream of its own */
void mock_launch_empty(void);   /* takes no time and moves no bytes */
void mock_synchronize(void);
void mock_block(
    int64_t duration_ns); /* for that long in each of a copy, a synchronise and a free */
void mock_begin_capture(void);
void mock_end_capture(void);
void mock_instantiate(void);
void mock_replay(void);
void mock_destroy_graph(void);

/* Raises a signal while holding the lock that a flush needs. Its handler must not return. */
void mock_raise_in_cupti(int signal, bool in_launch);

/* How often CUPTI has been asked to switch something or to flush. */
int mock_cupti_requests(void);
bool mock_graph_was_built_under_tracing(void);
bool mock_is_tracing(void);
bool mock_is_attached(void);
