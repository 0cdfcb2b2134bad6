#include "analyzers/advice/fetches.h"

struct fetches op_fetches(const struct step_model *model, int op)
{
    const struct site *site = op_site(model, op);
    struct fetches fetches = {.site = site,
                              .load = site_load(model->run, site),
                              .request_bytes = site_metric(site, METRIC_L2_REQUEST_BYTES),
                              .tensors = {NAN, NAN},
                              .listed = {NAN, NAN},
                              .most_data_bytes = NAN};
    if (touched_bytes(&model->flow, op) > 0)
        fetches.listed = touched_traffic(&model->flow, &model->flow.ops.items[op]);
    if (op_class_at(model, op) != OP_UNKNOWN && !isnan(fetches.listed.read_bytes)) {
        fetches.tensors = fetches.listed;
        fetches.most_data_bytes = fetches.tensors.read_bytes + fetches.tensors.write_bytes;
    } else if (model->run->device.l2_bytes > 0) {
        fetches.most_data_bytes = site_bytes(site) + cache_effective_bytes(&model->run->device);
    }
    return fetches;
}

bool can_judge_kernel(const struct step_model *model, int op)
{
    const struct site *site = op_site(model, op);
    return site->kind == TASK_KERNEL && site->duration_ns >= LEAST_JUDGED_NS &&
           !model->ops[op].is_changed && is_measured(model, op) && !site->mixes_sizes;
}

void plan_faster_kernel(const struct step_model *model, struct plan *plan, int op,
                        double duration_ns)
{
    const struct site *site = op_site(model, op);
    if (!(duration_ns < site->duration_ns))
        return;
    double own_ns =
        fmin(model->pace.sites[model->ops[op].main_site].busy_ns, site->calls * site->duration_ns);
    plan->ops[op].place = op;
    plan->ops[op].busy_ns = model->ops[op].busy_ns - own_ns * (1 - duration_ns / site->duration_ns);
}

/* As "GM to L1 (cube, MTE2) 12 MB, ...", where an Ascend core counted them. */
static void measure_paths(const struct site *site, struct figures *out)
{
    static const struct {
        enum metric bytes;
        const char *name;
    } paths[] = {{METRIC_GM_TO_L1_BYTES, "GM to L1 (cube, MTE2)"},
                 {METRIC_L0C_TO_GM_BYTES, "L0C to GM (cube, FixPipe)"},
                 {METRIC_GM_TO_UB_BYTES, "GM to UB (vector, MTE2)"},
                 {METRIC_UB_TO_GM_BYTES, "UB to GM (vector, MTE3)"}};
    struct sentence list = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (site_metric(site, paths[i].bytes) > 0)
            sentence_list(&list, ", ", "%s %s", paths[i].name,
                          show_bytes(site_metric(site, paths[i].bytes)).text);
    FIGURES(out, SET(paths, list.text));
    free(list.text);
}

void measure_fetches(const struct fetches *fetches, struct figures *out)
{
    const struct site *site = fetches->site;
    const struct op_traffic *tensors = &fetches->listed;
    double read_bytes = site->read_basis >= BASIS_EXTRAPOLATED ? site->read_bytes : NAN;
    FIGURES(
        out, SET(request_bytes, fetches->request_bytes), SET(call_read_bytes, read_bytes),
        SET(call_bytes, site_bytes(site)),
        SET(call_tensor_bytes, tensors->read_bytes + tensors->write_bytes),
        SET(l2_fetch_ratio, (fetches->request_bytes - tensors->write_bytes) / tensors->read_bytes),
        SET(dram_fetch_ratio, read_bytes / tensors->read_bytes),
        SET(least_l2_fetch_ratio, fetches->request_bytes / fetches->most_data_bytes),
        SET(bandwidth_percent, 100 * fetches->load.dram),
        SET(tensor_active_percent, 100 * fetches->load.tensor_cores),
        SET(sm_active_percent, 100 * site_metric(site, METRIC_SM_ACTIVE)));
    measure_paths(site, out);
}
