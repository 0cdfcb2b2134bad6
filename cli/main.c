#include "cli/command.h"
#include "cli/completion/complete.h"
#include "cli/help.h"
#include "cli/message.h"
#include "cli/suggest.h"

#include <errno.h>
#include <locale.h>
#include <string.h>

static void exit_out_of_memory(void)
{
    message("out of memory");
    exit(EXIT_FAILURE);
}

static int refuse_command(const char *typed)
{
    ARRAY(const char *) names = {0};
    for (size_t i = 0; i < command_count; i++)
        *ARRAY_PUSH(&names) = commands[i]->name;
    const char *meant = suggest_name(typed, names.items, names.count);
    free(names.items);

    if (meant)
        message("unknown command '%s'; did you mean '%s'?", typed, meant);
    else if (typed[0] == '-')
        message("the command comes before '%s'; `memprof --help` lists the commands", typed);
    else
        message("unknown command '%s'; `memprof --help` lists them", typed);
    return EXIT_USAGE;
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
    if (strcmp(first, "--complete") == 0 && count > 1) {
        complete_last_word(count - 1, arguments + 1);
        return EXIT_SUCCESS;
    }
    bool wants_help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    if (wants_help && count == 1) {
        help_print_overview(stdout);
        return EXIT_SUCCESS;
    }
    const struct command *command = command_find(arguments[wants_help]);
    if (!command)
        return refuse_command(arguments[wants_help]);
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
