#include "cli/report/collectives.h"

#include "cli/output/table.h"
#include "cli/output/text.h"
#include "schema/util/sentence.h"

enum { SHOWN_ROWS = 5 };

/* A smaller share of the collectives' time is within what calls differ by anyway. */
static const double NOTABLE_WAIT_SHARE = 0.1;

#define FIELD(...) COLUMN(struct collective_row, __VA_ARGS__, NULL)

const struct column collective_columns[] = {
    FIELD(operation, "COLLECTIVE", AS_TEXT),
    FIELD(size_bytes, "SIZE", AS_BYTES),
    FIELD(group_size, "RANKS", AS_ID),
    FIELD(calls, "CALLS", AS_NUMBER),
    FIELD(time_ns, "TIME", AS_NS),
    FIELD(exposed_ns, "EXPOSED", AS_NS),
    FIELD(algorithm_bytes_per_s, "ALG GB/s", AS_BYTES_PER_S),
    FIELD(bus_bytes_per_s, "BUS GB/s", AS_BYTES_PER_S),
    FIELD(wait_ns, "WAIT", AS_NS),
    FIELD(late_rank, "LATE RANK", AS_ID),
    FIELD(kernel, NULL, AS_TEXT),
    FIELD(algorithm, NULL, AS_TEXT),
    FIELD(protocol, NULL, AS_TEXT),
    FIELD(source, NULL, AS_TEXT),
    FIELD(source_kind, NULL, AS_TEXT),
};

static void say_wait(struct sentence *out, const struct collectives *all, bool has_sizes)
{
    if (isnan(all->wait_ns))
        sentence_add(out,
                     " No call could be matched with another rank's, so the times include any wait "
                     "for other ranks%s.",
                     has_sizes ? ". Bandwidths are those of the median call, and are lower limits"
                               : "");
    else if (all->wait_ns < NOTABLE_WAIT_SHARE * all->time_ns)
        sentence_add(out, " Only %s is known to be a wait for other ranks.",
                     show_ns(all->wait_ns).text);
    else if (all->late_wait_ns > all->wait_ns / 2)
        sentence_add(out, " %s is a wait for other ranks, mostly for rank %.0f.",
                     show_ns(all->wait_ns).text, all->late_rank);
    else
        sentence_add(out, " %s is a wait for other ranks, but not always for the same one.",
                     show_ns(all->wait_ns).text);
}

char *collectives_describe(const struct collectives *collectives)
{
    bool has_sizes = false;
    ARRAY_EACH (row, &collectives->rows)
        has_sizes |= !isnan(row->size_bytes);
    struct sentence out = {0};
    sentence_add(&out, "Collectives take %s a step", show_ns(collectives->time_ns).text);
    if (!isnan(collectives->exposed_ns))
        sentence_add(&out, ", and for %s of that no kernel computes",
                     show_ns(collectives->exposed_ns).text);
    sentence_add(&out, ".");
    say_wait(&out, collectives, has_sizes);
    if (!has_sizes)
        sentence_add(&out, " The profile does not give their sizes.");
    return out.text;
}

size_t collectives_known_columns(const struct collectives *collectives, size_t row_count,
                                 struct column columns[SHOWN_COLLECTIVE_COLUMNS])
{
    size_t count = 0;
    for (size_t i = 0; i < SHOWN_COLLECTIVE_COLUMNS; i++)
        if (column_is_ever_known(&collective_columns[i], collectives->rows.items, row_count,
                                 sizeof(struct collective_row)))
            columns[count++] = collective_columns[i];
    return count;
}

void collectives_print(FILE *out, const struct collectives *collectives, bool all_rows)
{
    size_t count = collectives->rows.count,
           shown = all_rows || count < SHOWN_ROWS ? count : SHOWN_ROWS;
    if (!count)
        return;
    fputs("\nCommunication\n", out);
    text_print_paragraph(out, "  ", collectives_describe(collectives));
    struct column columns[SHOWN_COLLECTIVE_COLUMNS];
    size_t column_count = collectives_known_columns(collectives, shown, columns);
    table_print(out, FORMAT_TEXT, columns, column_count, collectives->rows.items, shown,
                sizeof(struct collective_row));
    if (shown < count)
        fprintf(out, "    %zu more (--top 0 shows all).\n", count - shown);
}
