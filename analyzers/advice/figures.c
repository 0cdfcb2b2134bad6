#include "analyzers/advice/figures.h"

#include "schema/util/sentence.h"
#include "schema/util/units.h"

#include <string.h>

static struct figure *find(const struct figures *figures, const char *name, size_t length)
{
    ARRAY_EACH (figure, &figures->list)
        if (strlen(figure->name) == length && memcmp(figure->name, name, length) == 0)
            return figure;
    return NULL;
}

void figures_add(struct figures *figures, const struct named_value *values)
{
    for (; values->column; values++) {
        const char *text = values->type == SQL_TEXT ? values->text : NULL;
        double value = values->type == SQL_TEXT   ? NAN
                       : values->type == SQL_REAL ? values->real
                                                  : known_to_real(values->integer);
        if (!text && !isfinite(value))
            continue;
        struct figure *figure = find(figures, values->column, strlen(values->column));
        figure = figure ? figure : ARRAY_PUSH(&figures->list);
        free(figure->text);
        *figure = (struct figure){values->column, value, text_copy(text)};
    }
}

void figures_free(struct figures *figures)
{
    ARRAY_EACH (figure, &figures->list)
        free(figure->text);
    free(figures->list.items);
}

static void say_figure(struct sentence *out, const struct figure *figure, bool has_decimal)
{
    const char *unit = strrchr(figure->name, '_');
    unit = unit ? unit + 1 : figure->name;
    if (figure->text)
        sentence_add(out, "%s", figure->text);
    else if (strcmp(unit, "bytes") == 0)
        sentence_add(out, "%s", show_bytes(figure->value).text);
    else if (strstr(figure->name, "bytes_per_s"))
        sentence_add(out, "%s/s", show_bytes(figure->value).text);
    else if (strcmp(unit, "ns") == 0)
        sentence_add(out, "%s", show_ns(figure->value).text);
    else
        sentence_add(out, "%.*f%s", has_decimal || strcmp(unit, "ratio") == 0, figure->value,
                     strcmp(unit, "percent") == 0 ? "%" : "");
}

/* `field` is what follows a '{'. False if the figure is missing. */
static bool say_field(struct sentence *out, const struct figures *figures, const char *field)
{
    bool is_flag = *field == '?';
    field += is_flag;
    size_t length = strcspn(field, ":.}");
    const struct figure *figure = find(figures, field, length);
    if (is_flag)
        return figure && figure->value != 0;
    if (!figure) {
        sentence_add(out, UNKNOWN_TEXT);
        return false;
    }
    say_figure(out, figure, field[length] == '.');
    const char *noun = field + length + 1;
    if (field[length] == ':')
        sentence_add(out, " %.*s%s", (int)strcspn(noun, "}"), noun,
                     plural(known_from_real(figure->value)));
    return true;
}

char *figures_format(const struct figures *figures, const char *pattern)
{
    struct sentence out = {text_copy("")};
    size_t clause_start = 0;
    bool is_complete = true;
    while (*pattern) {
        size_t length = strcspn(pattern, "{[|]");
        if (length) {
            sentence_add(&out, "%.*s", (int)length, pattern);
        } else if (*pattern == '{') {
            is_complete &= say_field(&out, figures, pattern + 1);
            length = strcspn(pattern, "}") + 1;
        } else {
            clause_start = *pattern == '[' ? strlen(out.text) : clause_start;
            if (*pattern != '[' && !is_complete)
                out.text[clause_start] = '\0';
            length = *pattern == '|' && is_complete ? strcspn(pattern, "]") : 1;
            is_complete = true;
        }
        pattern += length;
    }
    return out.text;
}
