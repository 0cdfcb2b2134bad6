#include "tests/support/support.h"

#include "collectors/input/number.h"
#include "schema/util/memory.h"

#include <inttypes.h>

static int64_t scaled(const char *text, char decimal_mark, int power)
{
    struct number number;
    assert_true(number_parse(text, decimal_mark, &number));
    return number_scaled(number, power);
}

TEST_CASE(reads_every_grouping)
{
    const char *spellings[] = {"25170176",    "25,170,176",           "25 170 176",
                               "2,51,70,176", "25\u202f170\u202f176", "25'170'176"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_int_equal(scaled(spellings[i], '.', 0), 25170176);
    assert_int_equal(scaled("25.170.176,5", ',', 1), 251701765);
}

TEST_CASE(keeps_all_19_digits_of_a_time)
{
    assert_int_equal(scaled("1736413971558972.913", '.', 3), 1736413971558972913);
    assert_int_equal(scaled("1736413971558972.9130000001", '.', 3), 1736413971558972913);
}

TEST_CASE(rounds_to_the_nearest)
{
    assert_int_equal(scaled("496.8508", '.', 3), 496851);
    assert_int_equal(scaled("-2.5", '.', 0), -3);
    assert_int_equal(scaled("4,4e-1", ',', 0), 0);
    assert_int_equal(scaled("1e-400", '.', 0), 0);
}

TEST_CASE(what_does_not_fit_is_unknown)
{
    assert_false(is_known(scaled("9223372036854775807000", '.', 0)));
    assert_false(is_known(scaled("1e300", '.', 0)));
}

TEST_CASE(refuses_what_is_no_number)
{
    const char *texts[] = {"",      "-",         ".",    "1,23", "1,2345", "0,123",     "1234,567",
                           "1.2.3", "1,234 567", "12ab", "1e",   "0x10",   "1e99999999"};
    struct number number;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (number_parse(texts[i], '.', &number))
            fail_msg("accepted \"%s\"", texts[i]);
}

TEST_CASE(tells_a_shortened_number)
{
    struct number number;
    assert_true(number_parse("1.73641E+15", '.', &number) && number_is_rounded(number));
    assert_true(number_parse("0e336", '.', &number) && number_real(number) == 0);
    assert_true(number_parse("1.25E+02", '.', &number) && !number_is_rounded(number));
}

static const char *spell(int64_t whole, const char *group_mark)
{
    if (whole < 1000)
        return format("%" PRId64, whole);
    return format("%s%s%03" PRId64, spell(whole / 1000, group_mark), group_mark, whole % 1000);
}

TEST_CASE(random_numbers_survive_every_locale)
{
    static const char *const locales[][2] = {
        {"", "."}, {",", "."}, {".", ","}, {"\u00a0", ","}, {"'", "."}};
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < 2000; round++) {
        int64_t value = (nrand48(seed) << 31 | nrand48(seed)) >> nrand48(seed) % 62;
        const char *const *marks = locales[round % COUNT_OF(locales)];
        const char *text =
            format("%s%s%03" PRId64, spell(value / 1000, marks[0]), marks[1], value % 1000);
        assert_int_equal(scaled(text, *marks[1], 3), value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(reads_every_grouping),
        TEST(keeps_all_19_digits_of_a_time),
        TEST(rounds_to_the_nearest),
        TEST(what_does_not_fit_is_unknown),
        TEST(refuses_what_is_no_number),
        TEST(tells_a_shortened_number),
        TEST(random_numbers_survive_every_locale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
