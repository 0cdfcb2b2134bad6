/* Uploads from pageable memory, which the driver stages through a buffer while the host waits. */
#include "analyzers/advice/rule.h"

#include <string.h>

/* A smaller copy takes about as long from any memory. */
static const double LEAST_COPY_BYTES = 256e3;

/* The share of a link's nominal rate that a copy from pinned memory reaches. */
static const double REACHABLE_LINK = 0.8;

/* Where the source does not name the host's memory, a copy counts as pageable below this share of
 * the pinned rate. One from pinned memory over half of the lanes is still faster. */
static const double SLOW_SHARE = 1.0 / 3;

static bool is_large_upload(const struct run *run, const struct site *site, const char *full_name)
{
    return site->kind == TASK_MEMCPY && site->copy_bytes >= LEAST_COPY_BYTES &&
           site->duration_ns > 0 &&
           strcmp(run->kernels.items[site->kernel_id].full_name, full_name) == 0;
}

/* As the run's own pinned uploads show it, or else as the link allows; 0 if unknown. */
static double pinned_bytes_per_ns(const struct run *run)
{
    double fastest = 0;
    ARRAY_EACH (step, &run->mean_steps)
        ARRAY_EACH (site, &step->sites)
            if (is_large_upload(run, site, COPY_FROM_PINNED))
                fastest = fmax(fastest, site->copy_bytes / site->duration_ns);
    return fastest > 0 ? fastest : REACHABLE_LINK * device_link_bytes_per_s(&run->device) / 1e9;
}

/* The host is blocked for as long as the device, so the step is shorter by all that is saved. */
static bool find_pageable_uploads(const struct step_model *model, struct item *item)
{
    const struct run *run = model->run;
    double pinned_rate = pinned_bytes_per_ns(run), bytes = 0, time_ns = 0, copies = 0;
    bool is_stated = false;
    for (size_t i = 0; pinned_rate > 0 && i < model->pace.step->sites.count; i++) {
        const struct site *site = &model->pace.step->sites.items[i];
        double share = site->copy_bytes / site->duration_ns / pinned_rate;
        bool is_pageable = is_large_upload(run, site, COPY_FROM_PAGEABLE) && share < 1;
        if (!is_pageable && !(is_large_upload(run, site, COPY_TO_DEVICE) && share < SLOW_SHARE))
            continue;
        is_stated |= is_pageable;
        copies += site->calls;
        bytes += site->calls * site->copy_bytes;
        time_ns += site->calls * site->duration_ns;
        item->saved_ns +=
            (1 - share) * fmin(model->pace.sites[i].busy_ns, site->calls * site->duration_ns);
        item->site = !item->site || site->copy_bytes > item->site->copy_bytes ? site : item->site;
    }
    item->places = (int64_t)fmax(1, round(copies));
    FIGURES(&item->figures, SET(is_stated, is_stated), SET(upload_bytes, bytes),
            SET(upload_ns, time_ns), SET(second_bytes, 1e9 * bytes / time_ns),
            SET(pinned_second_bytes, 1e9 * pinned_rate));
    return item->site != NULL;
}

const struct rule uploads_rule = {.id = "uploads",
                                  .kind = "transfer",
                                  .saves_only_time = true,
                                  .least_time_share =
                                      0.02, /* pinning costs the host something too */
                                  .needs_no_bytes = true,
                                  .find = find_pageable_uploads};
