/* Input past the limits of memprof-import(1). Each would fill gigabytes if it were read whole, and
 * must be refused within a fraction of that. */
#include "tests/support/support.h"

/* AddressSanitizer reserves terabytes of addresses, so it has to keep the cap itself. */
#ifdef __SANITIZE_ADDRESS__
#define CAP_MEMORY "export ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=600;"
#else
#define CAP_MEMORY "ulimit -d 262144;"
#endif

#define EVENTS "{\"traceEvents\":["
#define ASCEND_EVENTS "[{\"ts\":\"1.5\",\"name\":"
#define ASCEND_HEADER "Name,Accelerator Core,Start Time(us),Duration(us)\n"

/* `start`, then 4 GB of `filler` over and over, as one gzipped file of a few MB. */
static void assert_refused(const char *start, const char *filler, const char *cause)
{
    shell_ok("gzip < %s > $SCRATCH/input; cd $SCRATCH;"
             "yes '%s' | tr -d '\\n' | tr '|' '\\n' | head -c 12000000 | gzip > part;"
             "cat $(yes part | head -333) >> input",
             scratch_file("start", start), filler);
    struct outcome outcome = shell(CAP_MEMORY "memprof import $SCRATCH/input");
    assert_contains(outcome.err, cause);
    assert_int_equal(outcome.status, 1);
}

TEST_CASE(refuses_deep_nesting)
{
    assert_refused(EVENTS, "[", "limit of 64 levels");
    assert_refused(ASCEND_EVENTS, "{\"a\":", "limit of 64 levels");
}

TEST_CASE(refuses_a_json_value_without_end)
{
    assert_refused(EVENTS "{\"name\":\"", "a", "limit of 16 MiB");
    assert_refused(EVENTS "{\"ts\":", "1", "limit of 16 MiB");
    assert_refused(EVENTS "{\"args\":[", "0,", "limit of 16 MiB");
    assert_refused(ASCEND_EVENTS "\"", "a", "limit of 16 MiB");
}

TEST_CASE(refuses_a_csv_row_without_end)
{
    assert_refused(ASCEND_HEADER, "a", "limit of 16 MiB");
    assert_refused(ASCEND_HEADER, ",", "limit of 16 MiB");
    assert_refused(ASCEND_HEADER "\"", "a|", "limit of 16 MiB");
}

TEST_CASE(refuses_a_file_that_expands_without_end)
{
    assert_refused(EVENTS, format("{},%60000s", ""), "limit of 500 times");
    assert_refused(ASCEND_HEADER, format("%60000s,,,|", ""), "limit of 500 times");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(refuses_deep_nesting),
        TEST(refuses_a_json_value_without_end),
        TEST(refuses_a_csv_row_without_end),
        TEST(refuses_a_file_that_expands_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
