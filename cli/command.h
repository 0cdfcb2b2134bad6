/* A command describes itself once; parsing, help and completion all read that description. */
#pragma once

#include "schema/util/error.h"
#include "schema/util/memory.h"

#include <stdint.h>

enum { EXIT_USAGE = 2 };

struct option_spec {
    const char *name;       /* without the dashes */
    const char *value_name; /* "N", or the choices as "a|b|c"; NULL for a flag */
    const char *help;
};

#define FORMAT_OPTION                                                                              \
    {                                                                                              \
        "format", "text|csv|json", "how to print the result (default: text)"                       \
    }

struct invocation;

struct command {
    const char *name;
    const char *operands; /* for the usage line: "[SESSION]". Completion goes by its words. */
    const char *summary;
    const char *examples;              /* one on each line */
    const struct option_spec *options; /* ends with a zeroed row; --db and --help are implied */
    int min_operands;
    int max_operands;  /* -1 for any number */
    bool runs_program; /* what follows "--" is a program, not operands */
    /* Returns the exit status. A message left in `error` is printed. */
    int (*run)(const struct invocation *invocation, struct error *error);
};

struct given_option {
    const char *name;
    const char *value;
};

struct invocation {
    const struct command *command;
    ARRAY(struct given_option) options;
    ARRAY(const char *) operands;
    char **program; /* ends with NULL; NULL unless the command runs a program */
};

/* In the order that help lists them. */
extern const struct command *const commands[];
extern const size_t command_count;

/* NULL where there is none of that name. */
const struct command *command_find(const char *name);
const struct option_spec *command_find_option(const struct command *command, const char *name);

/* The command's own options and then the common ones, or NULL past the last. */
const struct option_spec *command_option(const struct command *command, size_t index);

/* `arguments[0]` is the command's name. A value outside an option's choices is refused here. */
bool invocation_parse(const struct command *command, int count, char **arguments,
                      struct invocation *invocation, struct error *error);
void invocation_free(struct invocation *invocation);

/* NULL where there are not that many. */
const char *invocation_operand(const struct invocation *invocation, size_t index);

/* The last value given, or NULL. */
const char *option_text(const struct invocation *invocation, const char *name);
bool option_given(const struct invocation *invocation, const char *name);

/* These leave `*value` alone where the option was not given. */
bool option_integer(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
                    int64_t *value, struct error *error);
bool option_real(const struct invocation *invocation, const char *name, double min, double max,
                 double *value, struct error *error);

/* The place of the given value among the option's choices, or `otherwise`. */
int option_choice(const struct invocation *invocation, const char *name, int otherwise);
