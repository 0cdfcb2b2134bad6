#include "tests/support/truth.h"

#include "tests/support/support.h"

#include <stdlib.h>

double true_bytes(const char *workload, int batch, const char *mode)
{
    double megabytes = strtod(shell_ok("awk -F, '/^%s,%d,%s,/ { print $5 + $6 }' '%s'", workload,
                                       batch, mode, shared_path("reference/truth.csv")),
                              NULL);
    assert_true(megabytes > 0);
    return 1e6 * megabytes;
}
