/* Small facts about a site that regions and advice both need. */
#pragma once

#include "analyzers/run.h"
#include "schema/query.h"

/* Reads and writes of one call; NAN where neither is known. */
double site_bytes(const struct site *site);

/* The weaker of `basis` and the site's own, leaving out what is unknown. */
enum basis site_weaken_basis(const struct site *site, enum basis basis);

/* False outside any module, and for the optimizer. */
bool site_is_in_model(const struct site *site);

bool site_copies_to_host(const struct run *run, const struct site *site);

/* NULL where the source names no op. */
const struct signature *site_signature(const struct run *run, const struct site *site);

/* The op's whole name, or else the kernel's. */
const char *site_op_or_kernel(const struct run *run, const struct site *site);

/* The op's name without its namespace, or else the kernel's. */
const char *site_label(const struct run *run, const struct site *site);

/* Distinct names in the order of their first use. Empty when zeroed. */
struct name_list {
    char text[160]; /* "mul, add, ..." */
    const char *names[6];
    size_t count;
    bool is_cut;
};

/* `name` must outlast the list. */
void name_list_add(struct name_list *list, const char *name);
