#include "cli/help.h"

#include <string.h>
#include <sys/param.h>

enum { LONGEST_TYPO = 31, MOST_TYPO_EDITS = 2 };

void help_print_overview(FILE *out)
{
    fputs("memprof finds the layers of a model that move the most bytes to and from an\n"
          "accelerator's memory, and the change that would cut them.\n\n"
          "Usage: memprof COMMAND [OPTIONS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < command_count; i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  memprof record -- python train.py\n"
          "  memprof import worker0_ascend_pt/\n"
          "  memprof report\n\n"
          "`memprof COMMAND --help` lists a command's options.\n",
          out);
}

static void print_options(FILE *out, const struct option_spec *specs)
{
    for (const struct option_spec *spec = specs; spec && spec->name; spec++) {
        char *usage = text_format("--%s %s", spec->name, spec->value_name ? spec->value_name : "");
        if (strlen(usage) > 22)
            fprintf(out, "  %s\n  %-22s %s\n", usage, "", spec->help);
        else
            fprintf(out, "  %-22s %s\n", usage, spec->help);
        free(usage);
    }
}

void help_print_command(FILE *out, const struct command *command)
{
    fprintf(out, "memprof %s: %s\n\nUsage: memprof %s [OPTIONS] %s\n\nOptions:\n", command->name,
            command->summary, command->name, command->operands ? command->operands : "");
    print_options(out, command->options);
    print_options(out, common_options);
    fputs("\nExamples:\n", out);
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        fprintf(out, "  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}

/* Levenshtein's. `typed` is at most LONGEST_TYPO long. */
static size_t edit_distance(const char *name, const char *typed)
{
    size_t row[LONGEST_TYPO + 1], length = strlen(typed);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*name != typed[j - 1]);
            size_t inserted_or_deleted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, inserted_or_deleted);
        }
    }
    return row[length];
}

const struct command *help_suggest_command(const char *typed)
{
    if (strlen(typed) > LONGEST_TYPO)
        return NULL;
    const struct command *nearest = NULL;
    size_t fewest_edits = MIN(MOST_TYPO_EDITS + 1, strlen(typed));
    for (size_t i = 0; i < command_count; i++) {
        size_t edits = edit_distance(commands[i]->name, typed);
        if (edits < fewest_edits) {
            fewest_edits = edits;
            nearest = commands[i];
        }
    }
    return nearest;
}
