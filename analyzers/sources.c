#include "analyzers/sources.h"

#include "analyzers/regions/site.h"

static uint32_t op_source_id(const struct run *run, const struct site *site)
{
    return run->ops.items[site->op_id].source_id;
}

const char *layer_source(const struct run *run, uint32_t layer_id)
{
    return run->sources.items[run->layers.items[layer_id].source_id];
}

const char *site_source(const struct run *run, const struct site *site)
{
    const char *source = run->sources.items[op_source_id(run, site)];
    /* The tasks with no layer have nothing in common, so one's line is not another's. */
    return source || !site->layer_id ? source : layer_source(run, site->layer_id);
}

static double site_weight(const struct site *site)
{
    return site->calls * fmax(or_zero(site_bytes(site)), site->copy_bytes);
}

void complete_layer_sources(struct run *run)
{
    const struct site **heaviest = allocate(run->layers.count, sizeof(const struct site *));
    ARRAY_EACH (mean_step, &run->mean_steps) {
        bool is_steady = run->kinds.items[mean_step->kind_id].steady_steps > 0;
        ARRAY_EACH (site, &mean_step->sites) {
            const struct site **best = &heaviest[site->layer_id];
            if (op_source_id(run, site) && is_steady &&
                (!*best || site_weight(site) > site_weight(*best)))
                *best = site;
        }
    }
    /* Children have higher ids than their parents, and the first child is the last to be seen. */
    uint32_t *of_first_child = allocate(run->layers.count, sizeof *of_first_child);
    for (size_t id = run->layers.count; id-- > 0;) {
        struct layer *layer = &run->layers.items[id];
        if (!layer->source_id)
            layer->source_id = heaviest[id] ? op_source_id(run, heaviest[id]) : of_first_child[id];
        if (layer->source_id && layer->parent_id)
            of_first_child[layer->parent_id] = layer->source_id;
    }
    free(of_first_child);
    free(heaviest);
}
