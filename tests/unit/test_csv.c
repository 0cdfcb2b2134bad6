#include "tests/support/support.h"

#include "collectors/input/csv.h"
#include "schema/util/memory.h"

#include <inttypes.h>

enum { NAME, TIME };

static const struct csv_column columns[] = {
    [NAME] = {{"Name", "Op Name"}, .required = true},
    [TIME] = {{"Time(us)"}, .required = true, .shows_locale = true},
};
static const struct csv_layout exported = {columns, COUNT_OF(columns)};
static const struct csv_layout printed = {columns, COUNT_OF(columns), .is_terminal_output = true};

static struct csv_damage damage;

/* Gives "name=nanoseconds " for each row, or the error. */
static const char *read_path(const char *path, const struct csv_layout *layout)
{
    const char *rows = "";
    struct error error;
    struct csv *csv = csv_open(path, layout, NULL);
    while (csv_next(csv)) {
        int64_t time_ns = number_scaled(csv_number(csv, TIME), 3);
        rows = format("%s%s=%s ", rows, csv_text(csv, NAME),
                      is_known(time_ns) ? format("%" PRId64, time_ns) : "?");
    }
    return csv_close(csv, &damage, &error) ? rows : format("%s", error.message);
}

static const char *read_text(const char *content, const struct csv_layout *layout)
{
    return read_path(scratch_file("file.csv", content), layout);
}

TEST_CASE(a_file_saved_again_reads_the_same)
{
    const char *files[] = {
        "Name,Time(us)\na,1.234\nb,0.5\nc,N/A\n",
        "\xef\xbb\xbf\"Name\",Time(us)\r\na,1.234\r\nb,0.5\r\nc,",
        "Name,Time(us)\ra,1.234\rb,0.5\rc,NA\r",
        "sep=;\nA 5\" title;\n\nTIME (US);op_name\n1,234;a\n;\n\n0,5;b\n;c\n",
        "Name\tTime(us)\t\na\t\"1.234\t\"\t\nName\tTime(us)\t\nb\t5E-01\t\nc\t\t\n",
        "Name,Time(us)\n a ,\"1,234\"\nb,\"0,5\"\nc,#N/A\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_string_equal(read_text(files[i], &exported), "a=1234 b=500 c=? ");
        assert_int_equal(damage.cut_off_line, 0);
    }
}

TEST_CASE(later_rows_settle_an_ambiguous_number)
{
    assert_string_equal(read_text("Name,Time(us)\na,89.728\nb,25.170.176\n", &printed),
                        "a=89728000 b=25170176000 ");
    assert_string_equal(read_text("Name,Time(us)\na,89.728\nb,1.5\n", &printed), "a=89728 b=1500 ");
}

TEST_CASE(each_column_may_have_its_own_mark)
{
    const struct csv_column two[] = {
        columns[NAME], columns[TIME], {{"Rate"}, .shows_locale = true}};
    assert_string_equal(read_text("Name;Time(us);Rate\na;10,500;0.5\nb;2,5;0.25\nc;1;0.75\n",
                                  &(struct csv_layout){two, COUNT_OF(two)}),
                        "a=10500 b=2500 c=1000 ");
}

TEST_CASE(an_unsettled_number_is_refused)
{
    assert_contains(read_text("Name,Time(us)\na,7\nb,89.728\n", &printed),
                    "line 3: \"89.728\" in column \"Time(us)\" is ambiguous");
    assert_contains(read_text("Name,Time(us)\nb,\"89,728\"\n", &exported), "is ambiguous");
    assert_string_equal(read_text("Name,Time(us)\nb,89.728\n", &exported), "b=89728 ");
}

TEST_CASE(a_whole_number_has_no_fraction)
{
    struct error error;
    struct csv *csv = csv_open(scratch_file("f", "Name,Time(us)\nb,89.728\n"), &printed, NULL);
    assert_true(csv_next(csv));
    assert_int_equal(number_scaled(csv_whole_number(csv, TIME), 0), 89728);
    assert_true(csv_close(csv, NULL, &error));
}

TEST_CASE(errors_count_lines_as_an_editor_does)
{
    assert_contains(
        read_text("title\r\nName,Time(us)\r\n\"a\r\nb\",1\r\n\r\nc,fast\r\n", &exported),
        "file.csv: line 6: \"fast\" in column \"Time(us)\" is not a number");
    assert_contains(read_text("Name,Size\na,1\n", &exported), "columns \"Name\", \"Time(us)\"");
}

TEST_CASE(a_cut_off_row_is_left_out)
{
    assert_string_equal(read_text("Name,Time(us)\na,1\nbb", &exported), "a=1000 ");
    assert_int_equal(damage.cut_off_line, 3);
    assert_string_equal(read_text("Name,Time(us)\na,1\nb,\"2", &exported), "a=1000 ");
    assert_int_equal(damage.cut_off_line, 3);

    shell_ok("cd $SCRATCH; printf 'Name,Time(us)\\na,1\\nb,2' | gzip | head -c -8 > cut.gz");
    assert_string_equal(read_path(scratch_path("cut.gz"), &exported), "a=1000 ");
    assert_int_equal(damage.cut_off_line, 3);
}

TEST_CASE(reports_lost_precision)
{
    read_text("Name,Time(us)\na,1\nb,1.73641E+15\n", &exported);
    assert_int_equal(damage.rounded_line, 3);
}

TEST_CASE(refuses_a_row_past_the_limit)
{
    shell_ok("cd $SCRATCH; { printf 'Name,Time(us)\\n\"'; yes abcdefghi | head -c 20M; } > long");
    assert_contains(read_path(scratch_path("long"), &exported), "line 2: the row is longer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_file_saved_again_reads_the_same), TEST(later_rows_settle_an_ambiguous_number),
        TEST(each_column_may_have_its_own_mark), TEST(an_unsettled_number_is_refused),
        TEST(a_whole_number_has_no_fraction),    TEST(errors_count_lines_as_an_editor_does),
        TEST(a_cut_off_row_is_left_out),         TEST(reports_lost_precision),
        TEST(refuses_a_row_past_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
