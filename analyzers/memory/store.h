/* Stores what a rank's memory holds at its peak, and over the step. */
#pragma once

#include "analyzers/memory/contents.h"

void store_contents(const struct run *run, int64_t rank, const struct contents *contents);
