#include "analyzers/flow/addresses.h"

struct operand_address {
    int64_t op_id;
    int64_t position;
    int64_t address;
};

struct tenant {
    struct address_range range;
    uint32_t tensor;
};

void addresses_load(struct addresses *addresses, const struct run *run, const struct flow *flow)
{
    int64_t first_id = INT64_MAX, last_id = 0;
    ARRAY_EACH (op, &flow->ops) {
        first_id = op->op_id && op->op_id < first_id ? op->op_id : first_id;
        last_id = op->op_id > last_id ? op->op_id : last_id;
    }
    *addresses = (struct addresses){0};
    typedef struct operand_address row;
    static const struct field fields[] = {
        GET(row, op_id), GET(row, position), GET(row, address), {0}};
    struct query rows = query_select(run->db, fields,
                                     "FROM operand_address"
                                     " WHERE session_id = ? AND op_id BETWEEN ? AND ?"
                                     " AND address > 0 ORDER BY op_id, position",
                                     "iii", run->session_id, first_id, last_id);
    while (query_next(&rows))
        query_read(&rows, ARRAY_PUSH(&addresses->operands), NULL);
    rows_end_query(run->rows, &rows);
}

void addresses_free(struct addresses *addresses)
{
    free(addresses->operands.items);
    range_set_free(&addresses->tenants);
}

ORDER_BY(by_operand, struct operand_address, RISING(op_id), RISING(position));

int64_t address_of_operand(const struct addresses *addresses, uint32_t op_id, int position)
{
    if (!addresses->operands.items)
        return 0;
    const struct operand_address key = {op_id, position};
    const struct operand_address *found =
        bsearch(&key, addresses->operands.items, addresses->operands.count, sizeof key, by_operand);
    return found && found->address > 0 ? found->address : 0;
}

uint32_t tensor_at_address(const struct addresses *addresses, int64_t address)
{
    const struct tenant *tenant = range_find(
        &addresses->tenants, (struct address_range){(double)address, (double)address + 1});
    return tenant ? tenant->tensor : NO_TENSOR;
}

void addresses_settle(struct addresses *addresses, const struct flow *flow, uint32_t tensor)
{
    double start = (double)flow->tensors.items[tensor].address;
    struct address_range range = {start, start + flow->tensors.items[tensor].bytes};
    if (!(range.end > range.start))
        return;
    for (struct address_range *earlier; (earlier = range_find(&addresses->tenants, range));)
        range_remove(&addresses->tenants, earlier);
    struct tenant *tenant = allocate(1, sizeof(*tenant));
    *tenant = (struct tenant){range, tensor};
    range_add(&addresses->tenants, &tenant->range);
}
