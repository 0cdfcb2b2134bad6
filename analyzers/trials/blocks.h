/* The blocks of a model that are worth a trial of their own. */
#pragma once

#include "schema/query.h"

struct block {
    const char *path;
    double weight; /* bytes in a step, or else time */
};

typedef ARRAY(struct block) block_list;

/* Adds the session's blocks, none of which holds another. A block is an outermost layer that runs
 * several tasks, is no mere list of other blocks, and is either repeated or at most half of the
 * step. With a pattern, it is an outermost layer that matches. */
bool blocks_load(sqlite3 *db, int64_t session_id, const char *pattern, block_list *blocks,
                 struct intern_table *texts, struct error *error);

/* Heaviest first. */
void blocks_sort(block_list *blocks);

bool layer_matches(const char *path, const char *pattern);

/* Of the bytes that the named layers move themselves, the share that lies in the blocks, whose
 * paths may be patterns. NAN where those layers have no bytes. */
bool blocks_share(sqlite3 *db, int64_t session_id, const block_list *blocks,
                  const char *const *layers, size_t layer_count, double *share,
                  struct error *error);
