/* Python frames as torch.profiler names them: "model.py(12): forward". */
#pragma once

#include <stddef.h>

enum frame_owner {
    FRAME_IGNORED, /* torch, the standard library, generated code, a decorator, or no frame at all
                    */
    FRAME_LIBRARY,
    FRAME_USER,
};

/* Where the frame is not ignored, sets `*place` to "file:line", which the caller frees. */
enum frame_owner frame_parse(const char *name, size_t length, char **place);
