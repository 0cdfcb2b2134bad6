/* A shell script speaks for the Python module here, so every time and failure is as it says.
 * tests/torch/test_try.py has real programs. */
#include "tests/support/mock_gpus.h"
#include "tests/support/sample.h"
#include "tests/support/support.h"

#include <string.h>

static const char preamble[] =
    "remedies=${MEMPROF_TRIAL_REMEDIES:-baseline}\n"
    "echo \"$remedies\" >> $SCRATCH/runs\n"
    "run=$(grep -cx \"$remedies\" $SCRATCH/runs)\n"
    "say() (IFS=$(printf '\\t'); printf '%s\\n' \"$*\" >> $MEMPROF_TRIAL_RESULT)\n"
    "offer() { for id; do case $id in compile*|cuda*) group=compile;; tf32) group=precision;;"
    " *) group=-;; esac; say offer $id yes $group Helps.; done; }\n"
    "stop() { say end stopped; sleep 600; }\n"
    /* takes MILLISECONDS [VERDICT DIFFERENCE] */
    "takes() {\n"
    "  say time ${1}000000 1000 50\n"
    "  test $remedies$run = baseline1 || say outputs ${2:-same} \"${3-0}\" 0.01 Compared.\n"
    "  for id in $(echo $MEMPROF_TRIAL_REMEDIES | tr , ' '); do\n"
    "    say paste $id $PWD/net.py 7 \"    use('$id')\"; done\n"
    "  stop; }\n"
    "say phase timing 1\n"
    "echo chatter\n";

/* `cases` are those of a shell's `case` on the run's remedies. */
static const char *program(const char *cases)
{
    return format("sh %s", scratch_file("net.sh", format("%scase $remedies in\n%s\nesac\n",
                                                         preamble, cases)));
}

static const char *statuses(void)
{
    return sql_text("SELECT group_concat(remedy || ' ' || status, ', ') FROM trials");
}

static const char *runs(void)
{
    return shell_ok("xargs < $SCRATCH/runs");
}

static void assert_no_process_is_left(void)
{
    assert_string_equal(shell_ok("for pid in $(cat $SCRATCH/pids); do"
                                 " test ! -e /proc/$pid || echo $pid; done"),
                        "");
}

TEST_CASE(combines_the_winners_and_says_what_to_add)
{
    const char *command = program(
        "baseline) offer compile cuda_graphs no_grad channels_last fold_batch_norm tf32\n"
        "  say offer fused_optimizer no - 'It has no optimizer.'; say startup 1000000000;"
        "  say step 'one call of Net'; takes 100;;\n"
        "compile) takes 60;; cuda_graphs) takes 50;; no_grad) takes 70 same 1e-7;;\n"
        "channels_last) takes 130;; fold_batch_norm) takes 10 differs 0.5;;\n"
        "cuda_graphs,no_grad) say startup 31000000000; say caveat no_grad Beware.; takes 40;;");
    struct outcome outcome = shell("memprof try -- %s", command);
    assert_int_equal(outcome.status, 0);
    assert_string_equal(statuses(), "compile faster, cuda_graphs faster, no_grad faster, "
                                    "channels_last slower, fold_batch_norm changes_results, "
                                    "tf32 not_tried, cuda_graphs+no_grad faster");
    assert_string_equal(
        sql_text(
            "SELECT remedy, saved_ns, speedup, startup_ns, runs FROM trials WHERE recommended"),
        "cuda_graphs+no_grad|60000000|2.5|30000000000|3");
    assert_contains(outcome.out, "Recommended: cuda_graphs+no_grad, 2.50x as fast");
    assert_contains(outcome.out, "\nIn net.py, before line 7, add:\n"
                                 "    use('cuda_graphs')\n    use('no_grad')\n");
    assert_contains(outcome.out, "\n(combined)  ");
    assert_contains(outcome.out, "\n  (combined): cuda_graphs+no_grad.\n");
    assert_contains(outcome.out, "Beware.");
    assert_contains(outcome.out, "differs (5.0e-01)");
    assert_contains(outcome.err, "will run several times");
    assert_lacks(outcome.err, "chatter");
    assert_lacks(outcome.out, "chatter");

    shell_ok("memprof rm 1");
    assert_int_equal(sql_number("SELECT (SELECT count(*) FROM trial) + count(*) FROM trial_line"),
                     0);
}

TEST_CASE(gives_scripts_the_lines_and_the_figures)
{
    const char *command = program("baseline) say offer no_grad in_use - Already.; takes 100;;\n"
                                  "tf32) say memory 5000; takes 50 same 0.001;;");
    const char *json = shell_ok("memprof try --only tf32,no_grad --format json -- %s", command);
    assert_string_equal(json_at(json, "$.baseline.step_time_ns"), "100000000");
    assert_string_equal(json_at(json, "$.recommended.lines[0].before_line"), "7");
    assert_string_equal(json_at(json, "$.recommended.lines[0].text"), "    use('tf32')");
    assert_string_equal(json_at(json, "$.recommended.peak_memory_bytes"), "5000");
    assert_string_equal(json_at(json, "$.recommended.saved_bytes"), "NULL");
    assert_string_equal(json_at(json, "$.trials[1].status"), "not_applicable");
    assert_string_equal(json_at(json, "$.trials[1].reason"), "Already.");
    assert_lacks(runs(), "no_grad");
    assert_contains(shell_ok("memprof try --only tf32 --format csv -- %s", command),
                    "\n1,,2,tf32,,,faster,,3,50000000,");
}

TEST_CASE(does_not_take_luck_or_unchecked_outputs_for_a_gain)
{
    const char *command = program("baseline) takes 100;;\n"
                                  "compile) test $run = 1 && takes 75; takes 105;;\n"
                                  "no_grad) takes 20 unknown '';;\n"
                                  "tf32) test $run = 1 && takes 50; takes 50 differs inf;;");
    const char *out = shell_ok("memprof try --only compile,no_grad -- %s", command);
    assert_string_equal(statuses(), "compile no_change, no_grad faster");
    assert_contains(out, "Nothing to recommend");
    assert_contains(out, "use('no_grad')");
    assert_contains(shell_ok("memprof try --only tf32 -- %s", command), "changes results");
    assert_int_equal(sql_number("SELECT sum(recommended) FROM trials"), 0);
}

TEST_CASE(recommends_no_gain_that_a_check_could_miss)
{
    const char *out = shell_ok("memprof try --only compile,no_grad -- %s",
                               program("baseline) takes 100;; no_grad) takes 75;;\n"
                                       "compile) takes $((70 - run % 2 * 50));; *) exit 1;;"));
    assert_string_equal(sql_text("SELECT status, recommended, runs FROM trials WHERE id < 3"),
                        "no_change|0|5\nfaster|1|3");
    assert_contains(out, "compile: Probably a gain, but runs vary");
}

TEST_CASE(outvotes_a_stray_baseline)
{
    const char *out = shell_ok("memprof try --only compile -- %s",
                               program("baseline) test $run = 1 && takes 400; takes 100;;\n"
                                       "compile) takes 90;;"));
    assert_string_equal(sql_text("SELECT runs >= 4, step_time_ns FROM baselines"), "1|100000000");
    assert_contains(out, "widely");
}

TEST_CASE(falls_back_when_a_model_or_a_combination_fails)
{
    const char *out = shell_ok(
        "memprof try -- %s",
        program("baseline) test $run = 3 && exit 9\n"
                "  offer compile compile_blocks no_grad channels_last; takes 100;;\n"
                "compile) say failed recompiles Always.; stop;;\n"
                "compile_blocks) takes 50;; no_grad) takes 60;; channels_last) takes 70;;\n"
                "*channels_last) exit 1;; *) takes 30;;"));
    assert_string_equal(sql_text("SELECT remedy FROM trials WHERE recommended"),
                        "compile_blocks+no_grad");
    assert_contains(out, "The unchanged command failed");
}

TEST_CASE(names_each_failure_and_leaves_no_process)
{
    const char *command = program(
        "baseline) takes 100;;\n"
        "compile) printf '10%%\\r\\033[1mValueError\\033[0m: bad\\n'; exit 3;;\n"
        "cuda_graphs) kill -SEGV $$;;\n"
        "max_autotune) say failed out_of_memory 'It wanted 9 GB.'; exit 1;;\n"
        "channels_last) (setsid sh -c 'sleep 600 & echo $$ $! >> $SCRATCH/pids; wait' &)\n"
        "  trap '' TERM; sleep 600;;\n"
        "fold_batch_norm) ;;\n"
        "no_grad) setsid sleep 600 & echo $! >> $SCRATCH/pids; takes 50; touch $SCRATCH/on;;");
    struct outcome outcome = shell("memprof try --timeout 3 --only compile,cuda_graphs,"
                                   "max_autotune,channels_last,fold_batch_norm,no_grad -- %s",
                                   command);
    assert_string_equal(statuses(),
                        "compile crashed, cuda_graphs crashed, max_autotune out_of_memory, "
                        "channels_last hung, fold_batch_norm too_few_steps, no_grad faster");
    assert_contains(outcome.err, "  | ValueError: bad\n");
    assert_contains(outcome.out, "compile: ValueError: bad\n");
    assert_contains(outcome.out, "signal 11");
    assert_contains(outcome.out, "It wanted 9 GB.");
    assert_no_process_is_left();
    shell_ok("test ! -e $SCRATCH/on");
}

TEST_CASE(gives_up_a_baseline_that_only_prints)
{
    assert_contains(shell("memprof try --timeout 1 -- sh -c"
                          " 'for i in $(seq 1000); do echo retrying; sleep 0.02; done'")
                        .err,
                    "baseline: hung");
}

#define WAITS_IN_COMPILE                                                                           \
    "baseline) takes 100;; no_grad) takes 50;;\n"                                                  \
    "compile) say phase compiling 0; setsid sleep 600 & echo $$ $! > $SCRATCH/pids; wait;;"

static struct outcome try_until_signal(const char *signal)
{
    return shell("mkdir -p $SCRATCH/tmp; TMPDIR=$SCRATCH/tmp"
                 " memprof try --only no_grad,compile,tf32 -- %s &"
                 " until test -s $SCRATCH/pids; do sleep 0.02; done; kill -%s $!; wait $!",
                 program(WAITS_IN_COMPILE), signal);
}

TEST_CASE(prints_what_is_known_when_interrupted)
{
    struct outcome outcome = try_until_signal("TERM");
    assert_int_equal(outcome.status, 143);
    assert_string_equal(statuses(), "no_grad faster, compile interrupted, tf32 not_tried");
    assert_contains(outcome.out, "only once");
    assert_no_process_is_left();
    assert_string_equal(shell_ok("ls $SCRATCH/tmp"), "");
}

TEST_CASE(takes_the_program_along_when_killed)
{
    try_until_signal("KILL");
    shell_ok("for pid in $(cat $SCRATCH/pids); do"
             " timeout 60 sh -c \"while test -e /proc/$pid; do sleep 0.02; done\" || exit; done");
    assert_string_equal(sql_text("SELECT status FROM trials WHERE id = 1"), "faster");
}

TEST_CASE(keeps_to_the_budget)
{
    shell_ok("memprof try --budget 3 --only compile,no_grad -- %s", program(WAITS_IN_COMPILE));
    assert_string_equal(statuses(), "compile out_of_time, no_grad not_tried");
    assert_no_process_is_left();

    /* Only a pause between steady steps is known to be a hang. */
    shell_ok("memprof rm 1 && memprof try --budget 6 --only compile,tf32,no_grad -- %s",
             program("compile) say phase warmup 0; sleep 600;; tf32) sleep 600;; *) takes 9;;"));
    assert_string_equal(statuses(), "compile out_of_time, tf32 hung, no_grad no_change");
}

TEST_CASE(keeps_the_time_of_a_trial_whose_trace_the_budget_cuts_short)
{
    shell_ok("memprof try --budget 3 --only compile -- %s",
             program("compile) stop() { say phase tracing 9; while sleep 0.1; do say phase tracing"
                     " 9; done; }; takes 20;; *) takes 100;;"));
    assert_string_equal(sql_text("SELECT status, recommended, notes FROM trials"),
                        "faster|1|The budget ran out before its bytes were measured.");
}

TEST_CASE(forgets_a_first_baseline_whose_delays_do_not_recur)
{
    const char *text = shell_ok("memprof try --only compile -- %s",
                                program("compile) takes 50;; *) test $run = 1 && takes 900;"
                                        " test $run = 2 && say restart; takes 100;;"));
    assert_contains(text, "first run's time is left out");
    assert_true(sql_number("SELECT speedup_high FROM trials") < 2.5);
}

TEST_CASE(gives_every_run_the_same_input)
{
    const char *command = program("*) cksum >> $SCRATCH/seen; takes 100;;");
    shell_ok("seq 400000 > $SCRATCH/in; cksum < $SCRATCH/in > $SCRATCH/seen;"
             " memprof try --only compile -- %s < $SCRATCH/in &&"
             " seq 400000 | memprof try --only compile -- %s",
             command, command);
    assert_string_equal(shell_ok("uniq -c $SCRATCH/seen | awk '{print $1}'"), "7\n");
    shell_ok("yes | memprof try --only compile -- %s", program("*) read line; takes 100;;"));
}

TEST_CASE(lets_the_program_open_piped_input_by_name)
{
    shell_ok("echo line | memprof try --timeout 20 --only compile -- %s",
             program("*) cat; cat /dev/stdin; takes 100;;"));
}

TEST_CASE(compares_another_batch_by_the_sample)
{
    const char *out = shell_ok("memprof try --batch 4 -- %s {batch}",
                               program("baseline) takes ${1}0;; batch) takes 5$1 unknown '';;"));
    assert_string_equal(sql_text("SELECT batch, status, saved_ns, recommended FROM trials"),
                        "8|faster|11000000|0");
    assert_contains(out, "batch=8");
}

TEST_CASE(tries_the_heaviest_blocks_alone_and_then_together)
{
    shell_ok("memprof try --top 2 --layers 'h.*' -- %s",
             program("baseline) say block h.0 5; say block h.1 9; say block h.2 7; say block g 99;"
                     " offer compile_blocks no_grad; takes 100;;\n"
                     "*) takes $((100 - 30 * $(echo \"$MEMPROF_TRIAL_LAYERS\" | wc -l)));;"));
    assert_string_equal(sql_text("SELECT replace(layers, char(10), ' '), recommended FROM trials"),
                        "h.1|0\nh.2|0\nh.1 h.2|1");
}

TEST_CASE(stores_recorded_trials_as_sessions)
{
    /* The first run ends by itself, and the trial moves what the baseline does. */
    const char *command =
        program("baseline) test $run = 1 && say time 100000000 '' 9 &&"
                " say end finished && env -u MEMPROF_TRIAL program steps:2 && exit; esac\n"
                "test $MEMPROF_TRIAL_TRACE = 1 && env -u MEMPROF_TRIAL program steps:10\n"
                "case $remedies in\n"
                "baseline) takes 100;; compile) takes 50;; *) exit 1;;");
    const char *out = shell_ok("%s MEMPROF_RECORDER=cupti memprof try --only compile,no_grad -- %s",
                               mock_gpus(), command);
    assert_string_equal(sql_text("SELECT name FROM sessions"), "sh\nsh+compile");
    assert_string_equal(sql_text("SELECT session_id, baseline_id, basis FROM trials"),
                        "2|1|measured\nNULL|1|NULL");
    assert_near(sql_number("SELECT bytes FROM trials"),
                sql_number("SELECT total_bytes FROM step_kinds WHERE is_main"), 1);
    assert_contains(out, "`memprof diff 1 2`");
    shell_ok("memprof diff 1 2 && memprof rm 2");
    assert_string_equal(sql_text("SELECT session_id, status FROM trials WHERE id = 1"),
                        "NULL|faster");
    assert_string_equal(shell_ok("ls -A $SCRATCH/tmp"), "");
}

TEST_CASE(tries_all_that_apply_where_the_advice_names_none)
{
    const char *command =
        program("*) offer compile max_autotune; test $MEMPROF_TRIAL_TRACE = 1 &&"
                " env -u MEMPROF_TRIAL program $(yes steps:1 block:10 | head -10); takes 100;;");
    shell_ok("%s MEMPROF_RECORDER=cupti memprof try -- %s", mock_gpus(), command);
    assert_string_equal(sql_text("SELECT count(*) FROM actions WHERE remedy = 'compile'"), "0");
    assert_contains(statuses(), "compile no_change, max_autotune not_tried");
}

TEST_CASE(names_the_program_and_warns_if_it_does_not_repeat)
{
    const char *command = program("*) takes 100 differs 1.4;;");
    assert_contains(shell("memprof try --only compile -- %s -m pkg", command).err,
                    "Does it resume from a checkpoint");
    shell_ok("memprof try --only compile -- sh -c '%s -m launcher src/gan.py; true'", command);
    assert_string_equal(sql_text("SELECT name FROM sessions"), "pkg\ngan");
    assert_contains(shell("memprof advise").err, "FROM trials");
}

TEST_CASE(says_why_there_is_no_baseline)
{
    struct outcome outcome = shell("memprof try -- echo hello");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "only PyTorch programs");
    assert_contains(shell("memprof try -- ls /no/such").err, "fails without any change");
    assert_contains(shell("memprof try -- no-such-program").err, "cannot run no-such-program");
    assert_contains(shell("memprof try -- sh -c 'echo EOFError: EOF; exit 1'").err, "no terminal");
    assert_int_equal(sql_number("SELECT count(*) FROM sessions"), 0);
    assert_contains(
        shell("memprof try --only compile -- %s", program("*) test $run = 1 && takes 9; exit 1;;"))
            .err,
        "failed when it ran again");
}

TEST_CASE(completes_the_remedies_that_python_has)
{
    assert_string_equal(
        shell_ok("memprof --complete try --only '' | cut -sf1 | grep -vx batch | sort"),
        shell_ok("cd collectors/torch/memprof_torch/trial/remedies;"
                 " grep -l '^SUMMARY' *.py | cut -d. -f1 | sort"));
    assert_string_equal(shell_ok("memprof --complete try --only=no_"), "words\n--only=no_grad\t\n");
    assert_string_equal(shell_ok("memprof --complete try --only tf32,cu"),
                        "words\ntf32,cuda_graphs\t\n");
}

TEST_CASE(refuses_options_that_cannot_work)
{
    assert_contains(shell("memprof try --only compil -- true").err, "did you mean 'compile'");
    assert_contains(shell("memprof try --only weights_4_bit -- true").err, "--only takes compile,");
    assert_contains(shell("memprof try --only batch -- true").err, "put {batch}");
    assert_int_equal(shell("memprof try --only , -- true").status, 2);
    assert_int_equal(shell("memprof try --only no_grad --top 2 -- true").status, 2);
    assert_int_equal(shell("memprof try --batch 2 -- true").status, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(combines_the_winners_and_says_what_to_add),
        TEST(gives_scripts_the_lines_and_the_figures),
        TEST(does_not_take_luck_or_unchecked_outputs_for_a_gain),
        TEST(recommends_no_gain_that_a_check_could_miss),
        TEST(outvotes_a_stray_baseline),
        TEST(falls_back_when_a_model_or_a_combination_fails),
        TEST(names_each_failure_and_leaves_no_process),
        TEST(gives_up_a_baseline_that_only_prints),
        TEST(prints_what_is_known_when_interrupted),
        TEST(takes_the_program_along_when_killed),
        TEST(keeps_to_the_budget),
        TEST(keeps_the_time_of_a_trial_whose_trace_the_budget_cuts_short),
        TEST(forgets_a_first_baseline_whose_delays_do_not_recur),
        TEST(gives_every_run_the_same_input),
        TEST(lets_the_program_open_piped_input_by_name),
        TEST(compares_another_batch_by_the_sample),
        TEST(tries_the_heaviest_blocks_alone_and_then_together),
        TEST(stores_recorded_trials_as_sessions),
        TEST(tries_all_that_apply_where_the_advice_names_none),
        TEST(names_the_program_and_warns_if_it_does_not_repeat),
        TEST(says_why_there_is_no_baseline),
        TEST(completes_the_remedies_that_python_has),
        TEST(refuses_options_that_cannot_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
