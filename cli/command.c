#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

const struct option_spec common_options[] = {
    {"db", "FILE", "the database (default: $MEMPROF_DB, else ./memprof.db)"},
    {"help", NULL, "show this help"},
    {0}};

/* getopt_long() returns this plus the option's index, clear of its own codes. */
enum { FIRST_OPTION_CODE = 256, OPERAND_CODE = 1 };

static const struct option_spec *find_spec(const struct command *command, const char *name)
{
    const struct option_spec *lists[] = {command->options, common_options};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct option_spec *spec = lists[i]; spec && spec->name; spec++)
            if (strcmp(spec->name, name) == 0)
                return spec;
    return NULL;
}

static int choice_index(const char *choices, const char *value)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(value) && strncasecmp(choices, value, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static struct option *getopt_table(const struct command *command)
{
    ARRAY(struct option) table = {0};
    const struct option_spec *lists[] = {command->options, common_options};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct option_spec *spec = lists[i]; spec && spec->name; spec++) {
            struct option row = {spec->name, spec->value_name ? required_argument : no_argument,
                                 NULL, FIRST_OPTION_CODE + (int)table.count};
            *ARRAY_PUSH(&table) = row;
        }
    }
    *ARRAY_PUSH(&table) = (struct option){0};
    return table.items;
}

static bool take_option(struct invocation *invocation, const char *name, const char *value,
                        struct error *error)
{
    const char *choices = find_spec(invocation->command, name)->value_name;
    if (value && choices && strchr(choices, '|') && choice_index(choices, value) < 0)
        return FAIL(error, "--%s takes %s, not '%s'", name, choices, value);
    *ARRAY_PUSH(&invocation->options) = (struct given_option){name, value};
    return true;
}

/* Leaves optind at the first argument that it did not take. */
static bool take_options(struct invocation *invocation, int count, char **arguments,
                         struct error *error)
{
    const struct command *command = invocation->command;
    struct option *table = getopt_table(command);
    /* Where no operand may come first, the program starts at the first word, "--" or not. */
    const char *mode = command->runs_program && command->max_operands == 0 ? "+:h" : "-:h";
    bool ok = true;
    optind = 0;
    for (int code; ok && (code = getopt_long(count, arguments, mode, table, NULL)) != -1;) {
        if (code >= FIRST_OPTION_CODE)
            ok = take_option(invocation, table[code - FIRST_OPTION_CODE].name, optarg, error);
        else if (code == 'h')
            ok = take_option(invocation, "help", NULL, error);
        else if (code == OPERAND_CODE)
            *ARRAY_PUSH(&invocation->operands) = optarg;
        else if (code == ':')
            ok = FAIL(error, "%s needs a value", arguments[optind - 1]);
        else if (optopt > 0 && optopt < FIRST_OPTION_CODE)
            ok = FAIL(error, "unknown option '-%c'", optopt);
        else
            ok = FAIL(error, "unknown option '%s'", arguments[optind - 1]);
    }
    free(table);
    return ok;
}

bool invocation_parse(const struct command *command, int count, char **arguments,
                      struct invocation *invocation, struct error *error)
{
    *invocation = (struct invocation){.command = command};
    if (!take_options(invocation, count, arguments, error))
        return false;
    if (command->runs_program)
        invocation->program = arguments + optind;
    else
        while (optind < count)
            *ARRAY_PUSH(&invocation->operands) = arguments[optind++];
    if (option_given(invocation, "help"))
        return true;

    int operand_count = (int)invocation->operands.count;
    if (operand_count < command->min_operands || (invocation->program && !invocation->program[0]))
        return FAIL(error, "%s needs %s", command->name, command->operands);
    if (command->max_operands >= 0 && operand_count > command->max_operands)
        return FAIL(error, "unexpected argument '%s'",
                    invocation_operand(invocation, command->max_operands));
    return true;
}

void invocation_free(struct invocation *invocation)
{
    free(invocation->options.items);
    free(invocation->operands.items);
}

const char *invocation_operand(const struct invocation *invocation, size_t index)
{
    return index < invocation->operands.count ? invocation->operands.items[index] : NULL;
}

static const struct given_option *last_given(const struct invocation *invocation, const char *name)
{
    const struct given_option *last = NULL;
    ARRAY_EACH (option, &invocation->options)
        if (strcmp(option->name, name) == 0)
            last = option;
    return last;
}

const char *option_text(const struct invocation *invocation, const char *name)
{
    const struct given_option *option = last_given(invocation, name);
    return option ? option->value : NULL;
}

bool option_given(const struct invocation *invocation, const char *name)
{
    return last_given(invocation, name) != NULL;
}

bool option_integer(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
                    int64_t *value, struct error *error)
{
    const char *text = option_text(invocation, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < min || number > max)
        return FAIL(error, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                    name, min, max, text);
    *value = number;
    return true;
}

bool option_real(const struct invocation *invocation, const char *name, double min, double max,
                 double *value, struct error *error)
{
    const char *text = option_text(invocation, name);
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= min && number <= max))
        return FAIL(error, "--%s takes a number from %g to %g, not '%s'", name, min, max, text);
    *value = number;
    return true;
}

int option_choice(const struct invocation *invocation, const char *name, int otherwise)
{
    const char *text = option_text(invocation, name);
    return text ? choice_index(find_spec(invocation->command, name)->value_name, text) : otherwise;
}
