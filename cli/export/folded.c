#include "cli/export/export.h"

#include "analyzers/results/lineage.h"
#include "analyzers/results/sites.h"
#include "cli/output/text.h"

#include <inttypes.h>
#include <string.h>

/* The format has no escapes, so a semicolon in a name becomes a comma. */
static void print_frame(FILE *out, const char *name, char terminator)
{
    char *frame = text_safe(name);
    for (char *semicolon = frame; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ',';
    fprintf(out, "%s%c", frame, terminator);
    free(frame);
}

static void print_stack(FILE *out, struct lineage *lineage, const struct stack_row *row)
{
    struct layer_chain chain = lineage_chain(lineage, row->layer);
    const char *parent = "";
    for (size_t i = 0; i < chain.depth; i++) {
        const char *path = lineage_path(lineage, chain.ids[i]);
        print_frame(out, name_below(path, parent), ';');
        parent = path;
    }
    if (row->op)
        print_frame(out, row->op, ';');
    print_frame(out, row->figures.name, ' ');
    fprintf(out, "%.0f\n", round(row->figures.bytes));
}

bool export_folded(FILE *out, sqlite3 *db, const struct report *report, struct error *error)
{
    const struct summary *summary = &report->summary;
    if (isnan(summary->kind->bytes))
        return FAIL(error,
                    "session %" PRId64 " has no bytes to weigh stacks by; --to perfetto "
                    "shows its times",
                    summary->id);
    struct lineage lineage;
    bool ok = lineage_load(db, summary->id, &lineage, error);
    struct query stacks = select_stacks(&(struct selection){db, summary});
    for (struct stack_row row; ok && query_read_next(&stacks, &row, NULL);) {
        add_split_bytes(&row.figures);
        if (row.figures.bytes >= 0.5)
            print_stack(out, &lineage, &row);
    }
    lineage_free(&lineage);
    return query_end(&stacks, error) && ok;
}
