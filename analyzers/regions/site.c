#include "analyzers/regions/site.h"

#include <stdio.h>
#include <string.h>

double site_bytes(const struct site *site)
{
    return sum_known(sum_known(site->read_bytes, site->write_bytes), site->unsplit_bytes);
}

enum basis site_weaken_basis(const struct site *site, enum basis basis)
{
    return weaker_basis(basis, weaker_basis(site->read_basis, site->write_basis));
}

bool site_is_in_model(const struct site *site)
{
    return site->layer_id && site->phase != PHASE_OPTIMIZER;
}

bool site_copies_to_host(const struct run *run, const struct site *site)
{
    return site->kind == TASK_MEMCPY &&
           strcmp(run->kernels.items[site->kernel_id].name, COPY_TO_HOST) == 0;
}

const struct signature *site_signature(const struct run *run, const struct site *site)
{
    uint32_t id = site->op_id ? run->ops.items[site->op_id].signature_id : 0;
    return id ? &run->signatures.items[id] : NULL;
}

const char *site_op_or_kernel(const struct run *run, const struct site *site)
{
    const struct signature *signature = site_signature(run, site);
    return signature ? signature->name : run->kernels.items[site->kernel_id].name;
}

const char *site_label(const struct run *run, const struct site *site)
{
    const struct signature *signature = site_signature(run, site);
    if (!signature)
        return site->kernel_id ? run->kernels.items[site->kernel_id].name : "?";
    const char *colon = strrchr(signature->name, ':');
    return colon && colon[1] ? colon + 1 : signature->name;
}

void name_list_add(struct name_list *list, const char *name)
{
    if (list->is_cut)
        return;
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    enum { LONGEST_NAME = 48 }; /* Inductor names a kernel after every op in it */
    size_t used = strlen(list->text), length = strnlen(name, LONGEST_NAME);
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    list->is_cut = list->count == COUNT_OF(list->names) ||
                   used + length + sizeof(", ..., ...") > sizeof(list->text);
    snprintf(list->text + used, sizeof(list->text) - used, "%s%.*s%s", list->count ? ", " : "",
             list->is_cut ? 0 : (int)length, name, list->is_cut || name[length] ? "..." : "");
    if (!list->is_cut)
        list->names[list->count++] = name;
}
