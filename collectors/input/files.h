/* The input files under a path that the user gave. */
#pragma once

#include "schema/util/memory.h"

#include <stdbool.h>

enum { FILES_MAX_DEPTH = 4 };

/* Empty when zeroed. */
struct file_list {
    ARRAY(char *) paths;
};

/* Adds those that `accepts` takes and the list lacks, in natural order: rank2 before rank10. */
void files_find(const char *path, bool (*accepts)(const char *path), struct file_list *list);

/* Whether there is any such file. */
bool files_exist(const char *path, bool (*accepts)(const char *path));

bool files_are_same(const char *path, const char *other_path);
void files_free(struct file_list *list);
