/* Where the steps of one rank begin. */
#pragma once

#include "analyzers/steps/history.h"

/* Each task has one of these, which says what begins with it. */
enum cut { CUT_NONE, CUT_STEP, CUT_BETWEEN };

/* `cuts` has an item for every task of the history. Those in `rank` are set, its first always.
 * Tasks may be reordered so that those of a step are neighbours. */
void cut_rank(struct history *history, struct span rank, uint8_t *cuts);

/* The ways to do so. Each is false, and cuts nothing, where it finds no repetition. */
bool cut_at_passes(const struct history *history, struct span rank, uint8_t *cuts);
bool cut_at_repeats(const struct history *history, struct span rank, uint8_t *cuts);

/* Corrects the steps that passes gave, by the kernels that run outside any pass. */
void refine_cuts(const struct history *history, struct span rank, uint8_t *cuts);

/* Where the leading copies and initialisation end. */
uint32_t end_of_setup(const struct history *history, struct span rank);

/* From `first` up to the next cut. Empty at the end of the rank. */
static inline struct span piece_at(const uint8_t *cuts, uint32_t first, struct span rank)
{
    uint32_t end = first + (first < rank.end);
    while (end < rank.end && cuts[end] == CUT_NONE)
        end++;
    return (struct span){first, end};
}

#define EACH_PIECE(piece, cuts, rank)                                                              \
    for (struct span piece = piece_at(cuts, (rank).first, rank); (piece).first < (rank).end;       \
         (piece) = piece_at(cuts, (piece).end, rank))
