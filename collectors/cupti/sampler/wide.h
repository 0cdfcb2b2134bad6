/* When the wide set of counters is sampled. The host can read it without gaps only at a coarse
 * interval, and a change of set stops the counters for about 0.2 s. So there are two ways:
 *
 * The opening. A program that has built no PyTorch model starts with coarse wide samples, which
 * cover even a kernel that runs once. They would blur short tasks, so the opening is reviewed each
 * time that the launches have doubled, and ends for good once the tasks are short.
 *
 * Bursts. Work that repeats gets as many fine wide samples as the hardware's buffer holds. */
#pragma once

#include "collectors/cupti/sampler/sampler.h"

/* Chooses the set before the program's first launch is let through. */
void wide_begin(struct sampler *sampler);

/* Tells tracers whether a request for a burst would be granted. */
void wide_offer(struct sampler *sampler);

/* Meets a tracer's request, and leaves the counters running if tracing is still on. */
bool wide_serve(struct sampler *sampler, struct error *error);

/* Goes over to the DRAM set. The counters must have been stopped. */
void wide_end(struct sampler *sampler);

void wide_print_peaks(const struct sampler *sampler);
