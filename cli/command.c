#include "cli/command.h"

#include "cli/suggest.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

/* getopt_long() returns this plus the option's index, clear of its own codes. */
enum { FIRST_OPTION_CODE = 256, OPERAND_CODE = 1 };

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
    for (const struct option_spec *spec; (spec = command_option(command, table.count));) {
        struct option row = {spec->name, spec->value_name ? required_argument : no_argument, NULL,
                             FIRST_OPTION_CODE + (int)table.count};
        *ARRAY_PUSH(&table) = row;
    }
    *ARRAY_PUSH(&table) = (struct option){0};
    return table.items;
}

static bool take_option(struct invocation *invocation, const char *name, const char *value,
                        struct error *error)
{
    const char *choices = command_find_option(invocation->command, name)->value_name;
    if (value && choices && strchr(choices, '|') && choice_index(choices, value) < 0)
        return FAIL(error, "--%s takes %s, not '%s'", name, choices, value);
    *ARRAY_PUSH(&invocation->options) = (struct given_option){name, value};
    return true;
}

/* `typed` is "--name" or "--name=value". */
static bool refuse_option(const struct command *command, const char *typed, struct error *error)
{
    ARRAY(const char *) names = {0};
    for (const struct option_spec *spec; (spec = command_option(command, names.count));)
        *ARRAY_PUSH(&names) = spec->name;
    char *name = text_format("%.*s", (int)strcspn(typed + 2, "="), typed + 2);
    const char *meant = suggest_name(name, names.items, names.count);
    if (meant)
        error_set(error, "unknown option '--%s' (did you mean '--%s'?)", name, meant);
    else
        error_set(error, "unknown option '--%s'", name);
    free(name);
    free(names.items);
    return false;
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
        else if (optopt >= FIRST_OPTION_CODE)
            ok = FAIL(error, "--%s takes no value", table[optopt - FIRST_OPTION_CODE].name);
        else if (optopt)
            ok = FAIL(error, "unknown option '-%c'", optopt);
        else if (strchr(arguments[optind - 1], '\n')) /* SQL that starts with a comment */
            *ARRAY_PUSH(&invocation->operands) = arguments[optind - 1];
        else
            ok = refuse_option(command, arguments[optind - 1], error);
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
    return text ? choice_index(command_find_option(invocation->command, name)->value_name, text)
                : otherwise;
}
