/* A set of address ranges that do not overlap, kept in libc's balanced tree. */
#pragma once

/* The first member of whatever the set holds. Its ends may move, but not over a neighbour. */
struct span {
    double start;
    double end;
};

/* Empty when zeroed. It owns its items, which come from allocate(). */
struct span_set {
    void *root;
};

/* Any item that overlaps the range, or NULL. */
void *span_find(const struct span_set *set, struct span range);

/* The item must not be empty, nor overlap another. */
void span_add(struct span_set *set, struct span *item);

/* These free what they remove. */
void span_remove(struct span_set *set, struct span *item);
void span_set_free(struct span_set *set);
