/* Turns a capture folder (see collectors/cupti/control.h) into a session's facts. It needs no GPU.
 * The recorder's own file, `run`, has these lines:
 *
 *   memprof-capture VERSION
 *   begin TIME HOST, on TIME, off TIME, end TIME, note TEXT */
#pragma once

#include "schema/util/error.h"
#include "schema/writer.h"

#define CAPTURE_RUN_FILE "run"
#define CAPTURE_HEADER "memprof-capture\t1\n"

/* Why a capture holds no task, as far as its files say. The caller frees it. */
char *capture_explain_emptiness(const char *folder);
