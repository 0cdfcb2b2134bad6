/* A step in which the device waits for the host to launch its next kernel. */
#include "analyzers/advice/rule.h"

/* A graph takes a launch of its own, and copies of its inputs. */
static const double LEAST_LAUNCHES = 8;

/* Shorter waits, as a share of the step, do not repay the work of making it fit for capture. */
static const double LEAST_WAIT_SHARE = 0.1;

/* Where layers tell the model from the code around it, the graph holds only the model. */
static bool captures_only_model(const struct mean_step *step)
{
    double balance = 0;
    ARRAY_EACH (site, &step->sites)
        balance += site_is_in_model(site) ? site->calls : -site->calls;
    return balance > 0;
}

/* A graph replays fixed shapes at fixed addresses, and cannot wait for the host midway. */
static const char *find_obstacles(const struct step_model *model, bool only_model,
                                  struct item *item)
{
    bool cache_grows = false;
    double syncs = 0;
    for (int op = 0; op < model->op_count; op++) {
        const struct site *site = op_site(model, op);
        cache_grows |= op_class_at(model, op) == OP_CONCAT &&
                       role_read_bytes(&model->flow, op, ROLE_KV_CACHE) > 0;
        if ((only_model && !site_is_in_model(site)) || !site_copies_to_host(model->run, site))
            continue;
        if (syncs == 0 && site->layer_id)
            FIGURES(&item->figures, SET(sync_layer, model->run->layers.items[site->layer_id].path));
        syncs += site->calls;
    }
    bool shapes_change = step_varies_in_size(model);
    FIGURES(&item->figures, SET(cache_grows, cache_grows), SET(host_syncs, round(syncs)),
            SET(shapes_change, shapes_change && !cache_grows));
    return cache_grows ? "growing_cache" : shapes_change ? "changing_shapes" : NULL;
}

static bool find_launches(const struct step_model *model, struct item *item)
{
    const struct pace *pace = &model->pace;
    double wait_ns = pace_sum(pace).wait_ns;
    if (model->kind->has_graphs || pace->waits_may_be_tracing ||
        !(wait_ns >= LEAST_WAIT_SHARE * pace->time_ns))
        return false;
    bool only_model = captures_only_model(pace->step);
    struct queue_clock clock = {0};
    double outside_ns = 0, launches = 0;
    for (int op = 0; op < model->op_count; op++) {
        double gap_ns = op_run(&clock, &model->ops[op], model->ops[op].busy_ns);
        *(only_model && !site_is_in_model(op_site(model, op)) ? &outside_ns : &item->saved_ns) +=
            gap_ns;
    }
    ARRAY_EACH (site, &pace->step->sites) {
        /* The queue's gaps include the host's other work, which a graph does not shorten. */
        const struct site_pace *paced = &pace->sites[site - pace->step->sites.items];
        double stall_ns = stall_waits_for_device(paced->stall_cause) ? 0 : paced->host_stall_ns;
        bool is_captured = !only_model || site_is_in_model(site);
        *(is_captured ? &item->saved_ns : &outside_ns) -= stall_ns;
        launches += is_captured ? site->calls : 0;
    }
    FIGURES(&item->figures, SET(graphs, model->run->vendor->graphs_name),
            SET(launches, round(launches)), SET(wait_ns, wait_ns),
            SET(wait_percent, 100 * wait_ns / pace->time_ns),
            SET(outside_ns, outside_ns >= LEAST_WAIT_SHARE * wait_ns ? outside_ns : NAN),
            SET(is_traced, isnan(model->kind->untraced_time_ns) != 0));
    item->variant = find_obstacles(model, only_model, item);
    return launches >= LEAST_LAUNCHES;
}

const struct rule launches_rule = {.id = "launches",
                                   .kind = "launch",
                                   .saves_only_time = true,
                                   .needs_no_bytes = true,
                                   .find = find_launches};
