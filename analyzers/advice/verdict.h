/* Says in a few sentences what limits a step. */
#pragma once

#include "analyzers/advice/study.h"

/* The caller frees the text. */
char *verdict_of(const struct study *study, bool has_advice);
