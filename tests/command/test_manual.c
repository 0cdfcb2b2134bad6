/* The manual keeps up with the command table and the views. */
#include "cli/command.h"
#include "tests/support/sample.h"
#include "tests/support/support.h"

#include <regex.h>
#include <string.h>

/* Whether a line of `text` has the macro and, further on, the word. */
static bool marks(const char *text, const char *macro, const char *word)
{
    regex_t pattern;
    assert_int_equal(regcomp(&pattern, format("^\\.(.* )?%s (.* )?%s( |$)", macro, word),
                             REG_EXTENDED | REG_NEWLINE | REG_NOSUB),
                     0);
    bool found = regexec(&pattern, text, 0, NULL, 0) == 0;
    regfree(&pattern);
    return found;
}

/* Prints what the manual lacks, so that one run shows every gap. Gives 1 for a gap. */
static int gap_unless(bool documented, const char *owner, const char *name)
{
    if (!documented)
        print_error("the manual lacks %s of %s\n", name, owner);
    return !documented;
}

static int gaps_in_options(const struct command *command)
{
    const char *page = read_file(format("man/memprof-%s.1", command->name));
    const char *overview = read_file("man/memprof.1");
    int gaps = gap_unless(marks(overview, "Xr", format("memprof-%s", command->name)), "memprof",
                          command->name);
    const struct option_spec *spec;
    for (size_t i = 0; (spec = command_option(command, i)); i++) {
        const char *flag = format("-%s", spec->name);
        gaps += gap_unless(marks(page, "It Fl", flag) || marks(overview, "It Fl", flag),
                           command->name, spec->name);
    }
    return gaps;
}

TEST_CASE(every_command_has_a_page_that_explains_its_options)
{
    int gaps = 0;
    for (size_t i = 0; i < command_count; i++)
        gaps += gaps_in_options(commands[i]);
    assert_int_equal(gaps, 0);
}

/* From the line `heading` to the next heading. Empty where no page has such a line. */
static const char *section(const char *pages, const char *heading)
{
    return shell_ok("awk '/^\\.S[hs] / { inside = $0 == \"%s\" } inside' %s", heading, pages);
}

static const char *view_section(const char *view, int name_length)
{
    return section("man/*.7", format(".Ss %.*s", name_length, view));
}

/* A column is explained under its view, under a view that this refers to ("as in tasks"), or among
 * those that mean the same everywhere. */
static int gaps_in_columns(const char *view)
{
    static const char reference[] = "\n.Sy ";
    const char *own = view_section(view, (int)strlen(view));
    const char *text = format("%s%s", own, section("man/memprof-views.7", ".Sh DESCRIPTION"));
    for (const char *other = own; (other = strstr(other, reference));) {
        other += strlen(reference);
        text = format("%s%s", text, view_section(other, (int)strcspn(other, " \n")));
    }
    int gaps = gap_unless(own[0], "the views", view);
    char *columns = text_copy(sql_text("SELECT name FROM pragma_table_info('%s')", view));
    for (char *rest = columns; rest;) {
        const char *column = strsep(&rest, "\n");
        gaps += gap_unless(marks(text, "Va", column), view, column);
    }
    free(columns);
    return gaps;
}

TEST_CASE(every_column_of_every_view_is_explained)
{
    sample_session("any", 1);
    char *views = text_copy(sql_text("SELECT name FROM sqlite_master WHERE type = 'view'"));
    int gaps = 0;
    for (char *rest = views; rest;)
        gaps += gaps_in_columns(strsep(&rest, "\n"));
    free(views);
    assert_int_equal(gaps, 0);
}

TEST_CASE(every_page_that_is_referred_to_exists)
{
    shell_ok("cd man; ls $(sed -n 's/.*Xr \\(memprof[a-z-]*\\) \\([0-9]\\).*/\\1.\\2/p' *)");
}

TEST_CASE(the_first_page_refers_to_all_the_others)
{
    assert_string_equal(shell_ok("cd man; for page in memprof-*; do"
                                 " grep -q \"Xr ${page%%.*} ${page#*.}\" memprof.1 || echo $page;"
                                 " done"),
                        "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_command_has_a_page_that_explains_its_options),
        TEST(every_column_of_every_view_is_explained),
        TEST(every_page_that_is_referred_to_exists),
        TEST(the_first_page_refers_to_all_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
