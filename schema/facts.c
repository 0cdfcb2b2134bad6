#include "schema/facts.h"

#include "schema/util/match.h"

static const char *const basis_names[] = {NULL, "estimated", "extrapolated", "measured"};

const char *phase_name(enum phase phase)
{
    static const char *const names[] = {NULL, "forward", "backward", "optimizer"};
    return names[phase];
}

const char *basis_name(enum basis basis)
{
    return basis_names[basis];
}

const char *level_name(enum level level)
{
    return level == LEVEL_GM ? "gm" : "dram";
}

const char *severity_name(enum severity severity)
{
    return severity == NOTE_WARNING ? "warning" : "info";
}

enum basis basis_from_name(const char *name)
{
    return name_index(name, basis_names, COUNT_OF(basis_names), BASIS_NONE);
}
