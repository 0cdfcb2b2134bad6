#include "cli/try/output.h"

#include "cli/output/text.h"
#include "schema/util/memory.h"
#include "schema/util/sentence.h"

#include <regex.h>
#include <string.h>

/* Enough to reach a worker's traceback above the summary that torchrun prints. */
enum { MOST_LINES = 60, MOST_BYTES = 1 << 15, MOST_LINE_COLUMNS = 400 };

/* Drops colours and cursor movements, and what a progress bar has written over. */
static void strip_controls(char *line)
{
    char *end = line;
    for (const char *next = line; *next; next++) {
        if (next[0] == '\033' && next[1] == '[' && next[2 + strspn(next + 2, "0123456789;?")])
            next += 2 + strspn(next + 2, "0123456789;?");
        else if (*next == '\r')
            end = next[strspn(next, "\r")] ? line : end;
        else
            *end++ = (char)(*next == '\t' ? ' ' : *next);
    }
    *end = '\0';
}

char *output_last_lines(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    fseek(file, -MOST_BYTES, SEEK_END); /* a shorter file is read from its start */
    text_list lines = {0};
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        strip_controls(line);
        if (line[strspn(line, " ")])
            *ARRAY_PUSH(&lines) = text_elide(line, MOST_LINE_COLUMNS);
    }
    struct sentence last = {0};
    for (size_t i = lines.count > MOST_LINES ? lines.count - MOST_LINES : 0; i < lines.count; i++)
        sentence_list(&last, "\n", "%s", lines.items[i]);
    text_list_free(&lines);
    free(line);
    fclose(file);
    return last.text;
}

char *output_find_exception(const char *lines)
{
    regex_t pattern;
    if (regcomp(&pattern, "^(\\[rank[0-9]+\\]: )?([A-Za-z0-9_.]*(Error|Exception): [^ \n].*)$",
                REG_EXTENDED | REG_NEWLINE) != 0)
        memory_exhausted();
    char *last = NULL;
    for (regmatch_t found[3]; lines && regexec(&pattern, lines, COUNT_OF(found), found, 0) == 0;
         lines += found[0].rm_eo) {
        free(last);
        last = text_format("%.*s", (int)(found[2].rm_eo - found[2].rm_so), lines + found[2].rm_so);
    }
    regfree(&pattern);
    return last;
}

void output_print(const char *lines, size_t most_lines)
{
    size_t left = 1;
    for (const char *next = lines; next && *next; next++)
        left += *next == '\n';
    for (const char *line = lines; line && *line; left--) {
        int length = (int)strcspn(line, "\n");
        if (left <= most_lines)
            fprintf(stderr, "  | %.*s\n", length, line);
        line += length + (line[length] != '\0');
    }
}
