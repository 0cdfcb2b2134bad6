/* The part of a step that a row stands for: some layers, or a class, an op or a kernel. */
#pragma once

#include "analyzers/ranking.h"

/* None when zeroed. */
struct subject {
    char *label;
    enum grouping grouping;
    const char *phase;         /* a constant; NULL for all */
    struct intern_table names; /* as a ranking of that grouping has them */
};

/* Replaces it with one that has no names yet. */
void subject_start(struct subject *subject, enum grouping grouping, const char *label);

/* Replaces it with a single row of a ranking. */
void subject_set(struct subject *subject, enum grouping grouping, const char *name);

void subject_copy(struct subject *subject, const struct subject *original);
bool subject_has(const struct subject *subject, const char *name);
void subject_free(struct subject *subject);

/* Defines the SQL function in_subject(name) for as long as `subject` stays where it is, or with
 * NULL removes it. */
void subject_offer_to_sql(sqlite3 *db, const struct subject *subject);
