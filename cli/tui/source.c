#include "cli/tui/source.h"

#include "cli/tui/views/views.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_FILE_BYTES = 8 << 20 };

/* The file's absolute path, which no editor takes for an option; NULL unless it is a regular file
 * with something in it. The caller frees it. */
static char *find_file(const char *place, long *line)
{
    const char *colon = strrchr(place, ':');
    *line = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (*line < 1 || *line > INT_MAX)
        return NULL;
    char *name = text_format("%.*s", (int)(colon - place), place);
    char *path = realpath(name, NULL);
    free(name);
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        status.st_size <= LARGEST_FILE_BYTES)
        return path;
    free(path);
    return NULL;
}

static void draw_line(struct area row, long number, char *text, bool is_chosen)
{
    text[strcspn(text, "\r\n")] = '\0';
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    draw_format(&row, STYLE_FAINT, "%c%5ld ", is_chosen ? '>' : ' ', number);
    draw_cut(&row, is_chosen ? STYLE_CODE : STYLE_FAINT, text);
}

static void draw_lines(struct area area, const char *path, long first, long chosen)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *text = NULL;
    size_t capacity = 0;
    for (long number = 1; area.height > 0 && getline(&text, &capacity, file) >= 0; number++)
        if (number >= first)
            draw_line(take_top(&area, 1), number, text, number == chosen);
    free(text);
    fclose(file);
}

/* Draws the place and, where the file is on this machine, as many lines around it as fit. */
static void draw_source(struct area area, const char *place, bool is_function)
{
    long line;
    char *path = find_file(place, &line);
    struct area title = take_top(&area, 1);
    draw_text(&title, STYLE_PLAIN, is_function ? "In the function at " : "At ");
    draw_tail(&title, STYLE_STRONG, place);
    if (path)
        draw_lines(area, path, is_function ? line : line - (area.height - 1) / 2, line);
    else
        draw_item(&title, STYLE_FAINT, "file not found");
    free(path);
}

void draw_sources(struct area area, const char *place, const char *library_place, const char *kind)
{
    bool is_function = kind && strcmp(kind, "function") == 0;
    if (library_place && place && strcmp(place, library_place) != 0)
        draw_source(take_bottom(&area, area.height / 2), library_place, is_function);
    if (place)
        draw_source(area, place, is_function);
}

/* The shell's words that give an editor the file "$1" at line "$2". */
static const char *place_arguments(const char *editor)
{
    static const struct {
        const char *program, *arguments;
    } editors[] = {
        {"code", "--goto \"$1:$2\""},   {"codium", "--goto \"$1:$2\""},
        {"cursor", "--goto \"$1:$2\""}, {"subl", "\"$1:$2\""},
        {"zed", "\"$1:$2\""},
    };
    char *command = text_format("%.*s", (int)strcspn(editor, " "), editor);
    const char *arguments = "\"+$2\" \"$1\"";
    for (size_t i = 0; i < COUNT_OF(editors); i++)
        if (strcmp(basename(command), editors[i].program) == 0)
            arguments = editors[i].arguments;
    free(command);
    return arguments;
}

static const char *chosen_editor(void)
{
    const char *visual = getenv("VISUAL"), *editor = getenv("EDITOR");
    return visual && *visual ? visual : editor && *editor ? editor : "vi";
}

/* Runs $VISUAL, $EDITOR or vi at the place, and waits for it. Where that cannot be done, as for
 * NULL, a notice says why. */
static void source_open(struct app *app, const char *place)
{
    if (!place) {
        app_notify(app, "No source line is known; a trace needs with_stack=True");
        return;
    }
    long line;
    char *path = find_file(place, &line);
    if (!path) {
        app_notify(app, "Cannot find %s%s", place,
                   place[0] == '/' ? " on this machine"
                                   : "; start memprof in the program's folder");
        return;
    }
    /* The variable is the user's own, and may hold options, so it alone is shell code. */
    const char *editor = chosen_editor();
    char *script = text_format("%s %s", editor, place_arguments(editor));
    char *number = text_format("%ld", line);
    if (!terminal_run((char *[]){"/bin/sh", "-c", script, "sh", path, number, NULL}))
        app_notify(app, "'%s' failed; set VISUAL or EDITOR to your editor", editor);
    free(number);
    free(script);
    free(path);
}

bool source_act(struct app *app, struct request request, const char *place,
                const char *library_place)
{
    if (request.action == ACTION_EDIT)
        source_open(app, request.index && library_place ? library_place : place);
    return request.action == ACTION_EDIT;
}
