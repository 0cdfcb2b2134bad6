/* Hands a trace's values to their handler in batches, on a second thread, while the parser goes on.
 * Parsing and handling take about as long as each other. */
#pragma once

#include "collectors/trace/reader.h"

#include <pthread.h>

struct batches {
    const struct trace_handler *handler;
    struct node_builder
        filling;        /* an open array of events, and of header members, which have keys */
    size_t value_start; /* where the value being read starts in it */
    struct node_builder handed;
    pthread_t thread;
    bool has_thread;
};

void batches_begin(struct batches *batches, const struct trace_handler *handler);

/* Call it after adding to `filling`. Gives the bytes that the newest value has taken so far. */
size_t batches_advance(struct batches *batches);

/* Handles all whole values that are left, and releases everything. */
void batches_end(struct batches *batches);
