#include "collectors/ascend/l2_cache.h"

#include <inttypes.h>
#include <string.h>

enum { STREAM, TASK_ID, HIT_RATE, VICTIM_RATE, NAME };

static const struct csv_column columns[] = {
    [STREAM] = {{"Stream Id"}, .required = true},
    [TASK_ID] = {{"Task Id"}, .required = true},
    [HIT_RATE] = {{"Hit Rate"}, .required = true, .shows_locale = true},
    [VICTIM_RATE] = {{"Victim Rate"}, .required = true, .shows_locale = true},
    [NAME] = {{"Op Name"}, .required = true},
};

const struct csv_layout l2_cache_layout = {columns, COUNT_OF(columns)};

struct l2_rate {
    double sum;
    int64_t count;
};

/* Task ids wrap round, so the name is part of the key. */
static char *key_of(int64_t stream, int64_t task_id, const char *name)
{
    return text_format("%" PRId64 " %" PRId64 " %s", stream, task_id, name);
}

bool l2_rates_read(struct l2_rates *rates, const char *path, struct sink *sink, struct error *error)
{
    struct csv *csv = csv_open(path, &l2_cache_layout, NULL);
    while (csv_next(csv)) {
        double hit_rate = number_real(csv_number(csv, HIT_RATE));
        if (!(hit_rate >= 0 && hit_rate <= 1))
            continue;
        bool is_new;
        char *key =
            key_of(csv_integer(csv, STREAM), csv_integer(csv, TASK_ID), csv_text(csv, NAME));
        uint32_t id = intern_text(&rates->tasks, key, &is_new);
        struct l2_rate *rate = is_new ? ARRAY_PUSH(&rates->rates) : &rates->rates.items[id - 1];
        rate->sum += hit_rate;
        rate->count++;
        free(key);
    }
    return sink_close_csv(sink, csv, path, error);
}

double l2_rates_find(const struct l2_rates *rates, int64_t stream, int64_t task_id,
                     const char *name)
{
    if (!rates->rates.count)
        return NAN;
    char *key = key_of(stream, task_id, name);
    uint32_t id = intern_find(&rates->tasks, key, strlen(key));
    free(key);
    return id ? rates->rates.items[id - 1].sum / rates->rates.items[id - 1].count : NAN;
}

void l2_rates_free(struct l2_rates *rates)
{
    intern_free(&rates->tasks);
    free(rates->rates.items);
}
