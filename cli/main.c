#include "cli/command.h"
#include "cli/help.h"
#include "cli/message.h"

#include <errno.h>
#include <locale.h>
#include <string.h>

static void exit_out_of_memory(void)
{
    message("out of memory");
    exit(EXIT_FAILURE);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < command_count; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];

    const struct command *meant = help_suggest_command(name);
    if (meant)
        message("unknown command '%s'; did you mean '%s'?", name, meant->name);
    else
        message("unknown command '%s'; `memprof --help` lists them", name);
    return NULL;
}

static int run_command(const struct command *command, int count, char **arguments)
{
    struct error error = {0};
    struct invocation invocation;
    int status = EXIT_SUCCESS;
    if (!invocation_parse(command, count, arguments, &invocation, &error)) {
        message("%s; see `memprof %s --help`", error.message, command->name);
        status = EXIT_USAGE;
    } else if (option_given(&invocation, "help")) {
        help_print_command(stdout, command);
    } else {
        status = command->run(&invocation, &error);
        if (status != EXIT_SUCCESS && error.message[0])
            message("%s", error.message);
    }
    invocation_free(&invocation);
    return status;
}

static int dispatch(int count, char **arguments)
{
    if (count == 0) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *first = arguments[0];
    if (strcmp(first, "--version") == 0) {
        puts("memprof " MEMPROF_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    if (wants_help && count == 1) {
        help_print_overview(stdout);
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(arguments[wants_help]);
    if (!command)
        return EXIT_USAGE;
    if (!wants_help)
        return run_command(command, count, arguments);
    help_print_command(stdout, command);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    /* Only character widths follow the locale. Numbers are read and written the same everywhere. */
    setlocale(LC_CTYPE, "");
    memory_on_exhaustion(exit_out_of_memory);

    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        message("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
