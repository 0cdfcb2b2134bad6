#include "tests/support/sample.h"

#include "schema/util/memory.h"
#include "tests/support/support.h"

void sample_steps(struct builder *builder, double scale)
{
    static const struct {
        const char *kernel, *layer, *op;
        double read_bytes, write_bytes;
    } tasks[] = {
        {"conv_kernel", "net.block.conv:Conv2d", "aten::conv2d", 30e6, 10e6},
        {"norm_kernel", "net.block.norm:BatchNorm", "aten::batch_norm", 15e6, 10e6},
        {"relu_kernel", "net.block.act:ReLU", "aten::relu", 10e6, 10e6},
        {"gemm_kernel", "net.head:Linear", "aten::mm", 8e6, 2e6},
        {"stray_kernel", NULL, NULL, 5e6, 0},
    };
    for (int step = 0; step < SAMPLE_STEPS; step++) {
        builder->task.step_mark = step;
        for (size_t i = 0; i < COUNT_OF(tasks); i++) {
            if (tasks[i].op)
                builder_op(builder, tasks[i].op, "");
            builder_task(builder, tasks[i].kernel, tasks[i].layer, scale * tasks[i].read_bytes,
                         scale * tasks[i].write_bytes);
        }
    }
}

struct builder *sample_begin(const char *name)
{
    struct builder *builder = builder_begin(name);
    *writer_device(builder->writer) = (struct device){"Test chip", .bandwidth_bytes_per_s = 5e12};
    return builder;
}

int64_t sample_session(const char *name, double scale)
{
    struct builder *builder = sample_begin(name);
    sample_steps(builder, scale);
    return builder_end(builder);
}

const char *json_at(const char *json, const char *path)
{
    char *sql = sqlite3_mprintf("SELECT json_extract(%Q, %Q)", json, path);
    const char *kept = format("%s", sql);
    sqlite3_free(sql);
    return sql_text("%s", kept);
}

const char *memprof_json(const char *arguments, const char *path)
{
    return json_at(shell_ok("memprof %s", arguments), path);
}
