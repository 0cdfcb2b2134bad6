#include "cli/completion/complete.h"

#include "analyzers/results/sessions.h"
#include "cli/database.h"
#include "cli/manual.h"
#include "cli/output/text.h"
#include "cli/try/remedies.h"

#include <string.h>

/* Offers `prefix` and `name` as one word, if that continues what was typed. */
static void offer(const char *typed, const char *prefix, const char *name, const char *description)
{
    char *word = text_format("%s%s", prefix, name);
    if (text_starts_with(word, typed))
        printf("%s\t%s\n", word, description);
    free(word);
}

static void offer_commands(const char *typed)
{
    puts("words");
    for (size_t i = 0; i < command_count; i++)
        offer(typed, "", commands[i]->name, commands[i]->summary);
}

static void offer_topics(const char *typed)
{
    text_list topics = manual_topics();
    ARRAY_EACH (topic, &topics)
        offer(typed, "", *topic, "manual page");
    text_list_free(&topics);
}

static void offer_options(const struct command *command, const char *typed)
{
    puts("words");
    const struct option_spec *spec;
    for (size_t i = 0; (spec = command_option(command, i)); i++)
        offer(typed, "--", spec->name, spec->help);
}

/* The last of a list with commas. */
static void offer_remedies(const char *prefix, const char *typed)
{
    const char *comma = strrchr(typed, ',');
    char *before = comma ? text_format("%.*s", (int)(comma + 1 - typed), typed) : text_copy(prefix);
    for (size_t i = 0; i < try_remedy_count; i++)
        offer(typed, before, try_remedies[i], "");
    free(before);
}

/* `prefix` is "--name=" where the value is in the option's own word. */
static void offer_values(const struct option_spec *spec, const char *prefix, const char *typed)
{
    bool is_path = !strcmp(spec->value_name, "FILE") || !strcmp(spec->value_name, "FOLDER");
    puts(is_path ? "files" : "words");
    if (text_is(spec->value_name, REMEDY_LIST))
        offer_remedies(prefix, typed);
    if (!strchr(spec->value_name, '|'))
        return;
    char *choices = text_format("%s", spec->value_name);
    for (char *rest = choices; rest;)
        offer(typed, prefix, strsep(&rest, "|"), "");
    free(choices);
}

/* Leaves out a name that is unfit for a terminal. A database that cannot be read has no names. */
static void offer_sessions(const char *path, const char *typed)
{
    puts("words");
    struct error ignored;
    sqlite3 *db;
    if (!store_connect(path, SQLITE_OPEN_READONLY, &db, &ignored))
        return;
    sqlite3_busy_timeout(db, 0); /* a shell must not wait for an import */
    struct query names = select_session_names(db);
    for (struct session_match session; query_read_next(&names, &session, NULL);) {
        char *safe = text_safe(session.name);
        if (strcmp(safe, session.name) == 0)
            offer(typed, "", safe, "");
        free(safe);
    }
    query_end(&names, &ignored);
    sqlite3_close(db);
}

/* The option that `word` names, if it takes a value. */
static const struct option_spec *option_with_value(const struct command *command, const char *word)
{
    if (!text_starts_with(word, "--"))
        return NULL;
    char *name = text_format("%.*s", (int)strcspn(word + 2, "="), word + 2);
    const struct option_spec *spec = command_find_option(command, name);
    free(name);
    return spec && spec->value_name ? spec : NULL;
}

static void offer_operands(const struct invocation *so_far, const char *typed)
{
    const struct command *command = so_far->command;
    const char *usage = command->operands ? command->operands : "";
    bool has_room =
        command->max_operands < 0 || (int)so_far->operands.count < command->max_operands;
    if (has_room && (strstr(usage, "SESSION") || strstr(usage, "BEFORE")))
        offer_sessions(database_path(so_far), typed);
    else if (has_room && strstr(usage, "PATH"))
        puts("files");
    else if (command->runs_program && command->max_operands == 0)
        puts("programs");
    else
        offer_options(command, typed);
}

static void offer_arguments(const struct invocation *so_far, const char *before, const char *typed)
{
    const struct command *command = so_far->command;
    const struct option_spec *spec;
    if (so_far->program && so_far->program[0]) {
        puts("files");
    } else if (command->runs_program && strcmp(before, "--") == 0) {
        puts("programs");
    } else if (!strchr(before, '=') && (spec = option_with_value(command, before))) {
        offer_values(spec, "", typed);
    } else if (strchr(typed, '=') && (spec = option_with_value(command, typed))) {
        char *prefix = text_format("--%s=", spec->name);
        offer_values(spec, prefix, typed);
        free(prefix);
    } else if (typed[0] == '-') {
        offer_options(command, typed);
    } else {
        offer_operands(so_far, typed);
    }
}

void complete_last_word(int count, char **words)
{
    const char *typed = words[--count];
    words[count] = NULL;
    if (count == 0 || (count == 1 && strcmp(words[0], "help") == 0)) {
        offer_commands(typed);
        if (count == 1)
            offer_topics(typed);
        return;
    }
    const struct command *command = command_find(words[0]);
    if (!command)
        return;
    /* An unfinished line seldom parses, but what comes before the fault is taken. */
    struct error ignored;
    struct invocation so_far;
    invocation_parse(command, count, words, &so_far, &ignored);
    offer_arguments(&so_far, words[count - 1], typed);
    invocation_free(&so_far);
}
