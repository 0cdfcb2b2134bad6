#include "schema/device_load.h"

#include <stdio.h>

typedef struct {
    const char *name;
    struct device device;
} row;

#define FIGURE(member) GET_AS(row, device.member, "max(coalesce(" #member ", 0), 0)")

static const struct field fields[] = {GET(row, name),
                                      FIGURE(assumed),
                                      FIGURE(bandwidth_bytes_per_s),
                                      FIGURE(matrix_flops_per_s),
                                      FIGURE(vector_flops_per_s),
                                      FIGURE(memory_bytes),
                                      FIGURE(l2_bytes),
                                      FIGURE(cores),
                                      FIGURE(ub_bytes),
                                      FIGURE(l1_bytes),
                                      FIGURE(l0a_bytes),
                                      FIGURE(l0b_bytes),
                                      FIGURE(l0c_bytes),
                                      FIGURE(l2_bandwidth_bytes_per_s),
                                      FIGURE(l2_request_bandwidth_bytes_per_s),
                                      FIGURE(pcie_bandwidth_bytes_per_s),
                                      {0}};

bool device_load(struct device *device, sqlite3 *db, int64_t session_id, struct error *error)
{
    struct query query =
        query_select(db, fields, "FROM device WHERE session_id = ?", "i", session_id);
    row found = {.device = *device};
    if (query_read_next(&query, &found, NULL)) {
        *device = found.device;
        snprintf(device->name, sizeof device->name, "%s", found.name ? found.name : "");
    }
    return query_end(&query, error);
}
