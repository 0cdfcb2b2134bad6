/* One small model whose figures are round, for the tests of the commands that print. */
#pragma once

#include "tests/support/builder.h"

enum { SAMPLE_STEPS = 6 };

/* Adds steps of five tasks, 10 us each, that move 100 MB times `scale`:
 *
 *     layer           class      op                read  written
 *     net.block.conv  Conv2d     aten::conv2d        30       10
 *     net.block.norm  BatchNorm  aten::batch_norm    15       10
 *     net.block.act   ReLU       aten::relu          10       10
 *     net.head        Linear     aten::mm             8        2
 *     none            none       none                 5        0
 */
void sample_steps(struct builder *builder, double scale);

/* An empty session on a device whose peak is 5000 GB/s. */
struct builder *sample_begin(const char *name);

/* Both of the above. Gives the session's id. */
int64_t sample_session(const char *name, double scale);

/* Runs memprof with `arguments`, and gives what SQLite's json_extract() finds at `path` in its
 * output, which must be valid JSON. */
const char *memprof_json(const char *arguments, const char *path);

/* The same for text that a test already has. */
const char *json_at(const char *json, const char *path);
