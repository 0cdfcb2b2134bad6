/* Tab in a real bash and a real zsh. */
#include "schema/util/memory.h"
#include "tests/support/sample.h"
#include "tests/support/tmux.h"

/* Typed text, and the line that Tab makes of it. */
static const char *const completions[][2] = {
    {"rep", "report"},
    {"help imp", "help import"},
    {"help cook", "help cookbook"},
    {"report --ph", "report --phase"},
    {"report --by k", "report --by kernel"},
    {"report --format=j", "report --format=json"},
    {"report --top 3 res", "report --top 3 resnet"},
    {"diff resnet batch=1", "diff resnet batch=16"},
    {"rm two", "rm two\\ words"},
    {"rm two\\ w", "rm two\\ words"},
    {"rm x", "rm x\\$\\(touch\\ ran\\)"},
    {"report --db other.db e", "report --db other.db elsewhere"},
    {"list --db oth", "list --db other.db"},
    {"list --db=oth", "list --db=other.db"},
    {"import tra", "import trace.json"},
    {"record --all -- mktem", "record --all -- mktemp"},
    {"record -- python --top tra", "record -- python --top trace.json"},
};

static void assert_completes(const char *shell_command, const char *setup)
{
    sample_session("elsewhere", 1);
    shell_ok("cd $SCRATCH; mv test.db other.db; touch trace.json");
    const char *names[] = {"resnet", "batch=16", "two words", "x$(touch ran)"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        sample_session(names[i], 1);

    tmux_start(120, 24, format("HOME=$SCRATCH %s", shell_command));
    type(format("%s; cd $SCRATCH; PS1=ready'> '; clear", setup));
    press("Enter");
    expect("ready>");
    for (size_t i = 0; i < COUNT_OF(completions); i++) {
        type(format("memprof %s", completions[i][0]));
        press("Tab");
        expect(format("ready> memprof %s\n", completions[i][1]));
        press("C-u");
        expect("ready>\n");
    }
    assert_lacks(shell_ok("ls $SCRATCH"), "ran");
}

TEST_CASE(bash_completes)
{
    /* Or bash would write its history as it ends, while the scratch folder is being removed. */
    assert_completes("bash --norc", "unset HISTFILE; . cli/completion/memprof.bash");
}

TEST_CASE(zsh_completes)
{
    if (shell("command -v zsh").status != 0)
        skip_because("zsh is not installed");
    shell_ok("install -D cli/completion/memprof.zsh $SCRATCH/functions/_memprof");
    assert_completes(
        "zsh -f",
        "fpath=($SCRATCH/functions $fpath); autoload compinit; compinit -u -D; bindkey -e");
}

TEST_CASE(offers_no_name_that_could_drive_the_terminal)
{
    sample_session("plain", 1);
    sample_session("title\033]0;x\a", 1);
    sample_session("two\nlines", 1);
    assert_string_equal(shell_ok("memprof --complete report ''"), "words\nplain\t\n");
}

TEST_CASE(is_silent_without_a_database_and_makes_none)
{
    assert_string_equal(shell_ok("memprof --complete rm '' 2>&1; ls $SCRATCH"), "words\n");
    scratch_file("test.db", "not a database, but long enough to be looked into\n");
    assert_string_equal(shell_ok("memprof --complete rm '' 2>&1"), "words\n");
    assert_string_equal(shell_ok("memprof --complete unknown '' 2>&1"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(bash_completes),
        TERMINAL_TEST(zsh_completes),
        TEST(offers_no_name_that_could_drive_the_terminal),
        TEST(is_silent_without_a_database_and_makes_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
