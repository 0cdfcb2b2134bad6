#include "cli/tui/views/memory_map.h"

#include "cli/tui/views/views.h"
#include "schema/facts.h"

#include <string.h>

/* A map has four columns of boxes. A link's arrow is on its row, and its label on the row above. */
enum {
    COLUMNS = 4,
    LEAST_GAP_CELLS = 12,
    MOST_GAP_CELLS = 30,
    LIST_CELLS = 38,
    NO_FIGURE = PATH_FIGURE_COUNT
};

struct box {
    const char *lines[3];
    int column;
    int top_row, bottom_row;
    enum { GAUGES_NONE, GAUGES_L2, GAUGES_SMS } gauges;
};

struct link {
    const char *label;
    int from_column, to_column;
    int row;
    int figure;
    enum style style;
    bool goes_both_ways;
};

/* What a map is drawn of. */
struct drawn {
    const struct summary *summary;
    const struct path_figures *figures;
};

struct map {
    int box_cells[COLUMNS];
    int rows;
    struct box boxes[7]; /* both end with a zeroed row */
    struct link links[10];
    void (*draw_caption)(const struct path_figures *figures, struct area *area);
};

static void draw_gpu_caption(const struct path_figures *figures, struct area *area)
{
    struct area line = take_top(area, 1);
    draw_cut(&line, STYLE_FAINT,
             "A link's % is of its peak. Weights and activations are tensor sizes.");
    line = take_top(area, 1);
    double coverage = path_metrics_coverage(figures);
    if (coverage < PATH_WHOLE_COVERAGE)
        draw_format(&line, STYLE_FAINT, "L2 and SMs cover %.0f%% of the time. ", 100 * coverage);
    if (figures->values[PATH_ON_DEVICE] > 0)
        draw_format(&line, STYLE_FAINT, "%s is copied or filled within the device.",
                    show_bytes(figures->values[PATH_ON_DEVICE]).text);
}

static void draw_ascend_caption(const struct path_figures *figures, struct area *area)
{
    struct area line = take_top(area, 1);
    draw_text(&line, STYLE_FAINT, "GM bytes include L2 hits.");
    if (isnan(figures->values[PATH_GM_TO_L1]) && isnan(figures->values[PATH_GM_TO_UB]))
        draw_text(&line, STYLE_FAINT, " Paths need --aic-metrics=MemoryAccess.");
    line = take_top(area, 1);
    bool is_first = true;
    for (int i = 0; i < PIPE_COUNT; i++) {
        struct pipe_row pipe = path_pipe(figures, i);
        if (isnan(pipe.busy_percent))
            continue;
        draw_text(&line, STYLE_FAINT, is_first ? "Busy" : "");
        is_first = false;
        draw_format(&line, STYLE_PLAIN, " %s ", pipe.pipe);
        draw_format(&line, STYLE_STRONG, "%.0f%%", pipe.busy_percent);
    }
}

static const struct map gpu_map = {
    .box_cells = {8, 8, 9, 9},
    .rows = 11,
    .boxes = {{{"Host"}, 0, 0, 6},
              {{"Other", "GPUs"}, 0, 7, 10},
              {{"DRAM"}, 1, 0, 10},
              {{"L2"}, 2, 0, 10, GAUGES_L2},
              {{"SMs"}, 3, 0, 10, GAUGES_SMS}},
    .links = {{"to GPU", 0, 1, 2, PATH_TO_DEVICE},
              {"to host", 1, 0, 5, PATH_TO_HOST},
              {"exchanged", 0, 1, 9, PATH_TO_PEERS, .goes_both_ways = true},
              {"read", 1, 2, 2, PATH_READ, STYLE_READ},
              {"write", 2, 1, 5, PATH_WRITE, STYLE_WRITE},
              {"requests", 2, 3, 2, PATH_L2_REQUESTS, .goes_both_ways = true},
              {"weights", 2, 3, 6, PATH_WEIGHTS},
              {"activations", 2, 3, 9, PATH_ACTIVATIONS, .goes_both_ways = true}},
    .draw_caption = draw_gpu_caption,
};

static const struct map ascend_map = {
    .box_cells = {6, 10, 6, 11},
    .rows = 13,
    .boxes = {{{"GM"}, 0, 0, 12},
              {{"L2"}, 1, 0, 12, GAUGES_L2},
              {{"L1"}, 2, 0, 4},
              {{"L0A L0B", "Cube", "L0C"}, 3, 0, 7},
              {{"UB"}, 2, 8, 12},
              {{"Vector"}, 3, 8, 12}},
    .links = {{"read", 0, 1, 4, PATH_READ, STYLE_READ},
              {"write", 1, 0, 8, PATH_WRITE, STYLE_WRITE},
              {"MTE2", 1, 2, 1, PATH_GM_TO_L1, STYLE_READ},
              {"MTE1", 2, 3, 1, NO_FIGURE},
              {"FixPipe", 3, 2, 3, PATH_L0C_TO_L1},
              {"FixPipe", 3, 1, 6, PATH_L0C_TO_GM, STYLE_WRITE},
              {"MTE2", 1, 2, 9, PATH_GM_TO_UB, STYLE_READ},
              {"MTE3", 2, 1, 11, PATH_UB_TO_GM, STYLE_WRITE},
              {"", 2, 3, 10, NO_FIGURE, .goes_both_ways = true}},
    .draw_caption = draw_ascend_caption,
};

static int line_count(const struct box *box)
{
    int count = 1;
    while (count < (int)COUNT_OF(box->lines) && box->lines[count])
        count++;
    return count;
}

/* A figure in a box, above its label. */
struct gauge {
    struct shown value;
    const char *label;
};

enum { MOST_GAUGES = 3 };

static int read_gauges(const struct box *box, struct drawn drawn, struct gauge gauges[MOST_GAUGES])
{
    const struct path_figures *figures = drawn.figures;
    bool is_l2 = box->gauges == GAUGES_L2;
    const struct {
        bool is_shown;
        enum quantity as;
        double value;
        const char *label;
    } all[] = {
        {is_l2, AS_BYTES, path_value(figures, PATH_L2_BYTES), "through"},
        {is_l2, AS_PERCENT, path_percent_of_peak(figures, PATH_L2_BYTES, drawn.summary), "of peak"},
        {is_l2, AS_PERCENT, 100 * path_l2_hit_rate(figures), "hits"},
        {!is_l2, AS_PERCENT, path_pipe(figures, PATH_SM_NS - PATH_MTE2_NS).busy_percent, "active"},
        {!is_l2, AS_PERCENT, path_pipe(figures, PATH_TENSOR_NS - PATH_MTE2_NS).busy_percent,
         "tensor"},
        {!is_l2, AS_PERCENT, path_pipe(figures, PATH_ISSUE_NS - PATH_MTE2_NS).busy_percent,
         "issue"},
    };
    int count = 0;
    for (size_t i = 0; box->gauges != GAUGES_NONE && i < COUNT_OF(all); i++)
        if (all[i].is_shown && !isnan(all[i].value))
            gauges[count++] = (struct gauge){show(all[i].as, all[i].value), all[i].label};
    return count;
}

static void draw_map_box(const struct box *box, struct drawn drawn, struct area column)
{
    take_top(&column, box->top_row);
    struct area inside =
        draw_box(take_top(&column, box->bottom_row - box->top_row + 1), STYLE_FAINT);
    struct gauge gauges[MOST_GAUGES];
    int count = line_count(box), gauge_count = read_gauges(box, drawn, gauges);
    take_top(&inside, (inside.height - count - 2 * gauge_count) / 2);
    for (int i = 0; i < count; i++)
        draw_centred(take_top(&inside, 1), STYLE_TITLE, box->lines[i]);
    for (int i = 0; i < gauge_count; i++) {
        draw_centred(take_top(&inside, 1), STYLE_STRONG, gauges[i].value.text);
        draw_centred(take_top(&inside, 1), STYLE_PLAIN, gauges[i].label);
    }
}

/* With its share of the peak, where that is known. The caller frees it. */
static char *label_link(const struct link *link, struct drawn drawn)
{
    double percent = link->figure == NO_FIGURE
                         ? NAN
                         : path_percent_of_peak(drawn.figures, link->figure, drawn.summary);
    return isnan(percent) ? text_copy(link->label) : text_format("%s %.0f%%", link->label, percent);
}

static struct shown show_link(const struct link *link, const struct path_figures *figures)
{
    double bytes = path_value(figures, link->figure);
    bool is_copy = link->figure >= PATH_TO_DEVICE && link->figure <= PATH_TO_PEERS;
    if (is_copy && bytes == 0)
        return (struct shown){"none seen"};
    return show_with_basis(AS_BYTES, bytes, path_basis(figures, link->figure));
}

static void draw_link(const struct link *link, struct drawn drawn, struct area gap)
{
    const struct path_figures *figures = drawn.figures;
    char *label = label_link(link, drawn);
    bool is_used = link->figure != NO_FIGURE && path_value(figures, link->figure) > 0;
    enum style style = is_used ? link->style : STYLE_FAINT;
    draw_centred(area_at(gap, 0, link->row - 1), is_used ? STYLE_PLAIN : STYLE_FAINT,
                 (int)strlen(label) <= gap.width ? label : link->label);
    free(label);

    struct area arrow = area_at(gap, 0, link->row);
    draw_fill(arrow, style, GLYPH_HORIZONTAL);
    if (link->goes_both_ways || link->from_column > link->to_column)
        draw_glyph(arrow, 0, 0, style, GLYPH_ARROW_LEFT);
    if (link->from_column < link->to_column)
        draw_glyph(arrow, arrow.width - 1, 0, style, GLYPH_ARROW_RIGHT);
    if (link->figure == NO_FIGURE)
        return;
    char *text = text_format(" %s ", show_link(link, figures).text);
    draw_centred(arrow, is_used ? STYLE_STRONG : STYLE_FAINT, text);
    free(text);
}

/* Where only the sum of reads and writes is known, one link carries it and the other is left out.
 */
static struct map merge_read_and_write(struct map map)
{
    struct link *kept = map.links;
    for (struct link *link = map.links; link->label; link++) {
        if (link->figure == PATH_READ)
            *kept++ = (struct link){"read + write",
                                    link->from_column,
                                    link->to_column,
                                    link->row,
                                    PATH_UNSPLIT,
                                    STYLE_READ,
                                    true};
        else if (link->figure != PATH_WRITE)
            *kept++ = *link;
    }
    *kept = (struct link){0};
    return map;
}

static void draw_picture(const struct map *map, struct drawn drawn, struct area area, int gap_cells)
{
    struct area columns[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) {
        columns[i] = take_left(&area, map->box_cells[i]);
        take_left(&area, gap_cells);
    }
    for (const struct box *box = map->boxes; box->lines[0]; box++)
        draw_map_box(box, drawn, columns[box->column]);
    for (const struct link *link = map->links; link->label; link++) {
        struct area gap = columns[MIN(link->from_column, link->to_column)];
        gap.x += gap.width;
        gap.width = columns[MAX(link->from_column, link->to_column)].x - gap.x;
        draw_link(link, drawn, gap);
    }
}

/* The last line of the box that a link meets there. */
static const char *box_name(const struct map *map, int column, int row)
{
    const struct box *box = map->boxes;
    while (box->column != column || row > box->bottom_row)
        box++;
    return box->lines[line_count(box) - 1];
}

/* For a screen that is too narrow for the picture. */
static void draw_list(const struct map *map, struct drawn drawn, struct area *area)
{
    const struct path_figures *figures = drawn.figures;
    for (const struct link *link = map->links; link->label; link++) {
        if (link->figure == NO_FIGURE || !(path_value(figures, link->figure) > 0))
            continue;
        struct area line = take_top(area, 1);
        line.width = MIN(line.width, LIST_CELLS);
        draw_right(&line, STYLE_STRONG, show_link(link, figures).text);
        draw_format(&line, STYLE_TITLE, "%s %s %s ", box_name(map, link->from_column, link->row),
                    glyph(GLYPH_ARROW_RIGHT), box_name(map, link->to_column, link->row));
        char *label = label_link(link, drawn);
        draw_cut(&line, STYLE_PLAIN, label);
        free(label);
    }
}

void draw_memory_map(const struct summary *summary, const struct path_figures *figures,
                     struct area *area)
{
    const struct map *map =
        strcmp(summary->level, level_name(LEVEL_GM)) == 0 ? &ascend_map : &gpu_map;
    struct map merged = merge_read_and_write(*map);
    map = is_unsplit(&figures->row) ? &merged : map;
    int spare_cells = area->width;
    for (int i = 0; i < COLUMNS; i++)
        spare_cells -= map->box_cells[i];
    int gap_cells = MIN(spare_cells / (COLUMNS - 1), MOST_GAP_CELLS);
    if (gap_cells < LEAST_GAP_CELLS)
        draw_list(map, (struct drawn){summary, figures}, area);
    else
        draw_picture(map, (struct drawn){summary, figures}, take_top(area, map->rows), gap_cells);
    map->draw_caption(figures, area);
}
