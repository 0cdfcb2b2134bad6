/* What a file of an Ascend dump is. */
#pragma once

#include "collectors/ascend/parts.h"

/* Judges by content. A file whose content is damaged goes by `name`, so that reading it explains
 * the damage. */
enum part_kind recognise_file(const char *path, const char *name);
