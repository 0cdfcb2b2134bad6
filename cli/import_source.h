/* Works out from their content which importer takes the paths given to `memprof import`. */
#pragma once

#include "collectors/importer.h"

/* NULL on failure. */
const struct importer *importer_for_paths(const char *const *paths, size_t count,
                                          struct error *error);
