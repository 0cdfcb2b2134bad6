/* Intermediates that are far larger than what they are made from and what is made of them. */
#pragma once

#include "analyzers/flow/flow.h"

/* Empty when zeroed. Free its `items`. */
typedef ARRAY(struct oversized) oversized_list;

/* Adds those that have a real share of the peak. Layers that make the same one share an item. */
void oversized_find(const struct flow *flow, double peak_bytes, oversized_list *list);
void oversized_store(const struct run *run, int64_t rank, oversized_list *list);
