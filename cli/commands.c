#include "cli/commands.h"

#include <string.h>

const struct command *const commands[] = {
    &record_command, &import_command, &report_command, &advise_command, &try_command,
    &diff_command,   &sweep_command,  &sql_command,    &export_command, &top_command,
    &list_command,   &rm_command,     &doctor_command, &demo_command};

const size_t command_count = COUNT_OF(commands);

static const struct option_spec common_options[] = {
    {"db", "FILE", "the database (default: $MEMPROF_DB, else ./memprof.db)"},
    {"help", NULL, "show this help"}};

const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < command_count; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

const struct option_spec *command_option(const struct command *command, size_t index)
{
    for (const struct option_spec *spec = command->options; spec && spec->name; spec++)
        if (index-- == 0)
            return spec;
    return index < COUNT_OF(common_options) ? &common_options[index] : NULL;
}

const struct option_spec *command_find_option(const struct command *command, const char *name)
{
    const struct option_spec *spec;
    for (size_t i = 0; (spec = command_option(command, i)); i++)
        if (strcmp(spec->name, name) == 0)
            break;
    return spec;
}
