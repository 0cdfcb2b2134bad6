#include "tests/support/support.h"

#include "schema/operand.h"
#include "schema/util/memory.h"

#include <inttypes.h>

enum { ROUNDS = 5000 };

/* Dimensions of every magnitude, so that about half of the products overflow. */
static struct shape random_shape(unsigned short seed[3])
{
    struct shape shape = {.rank = (int)(nrand48(seed) % (SHAPE_MAX_RANK + 1))};
    int bits = 1 + (int)(nrand48(seed) % 31);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = 1 + (nrand48(seed) >> (31 - bits));
    return shape;
}

TEST_CASE(random_shapes_survive_every_spelling)
{
    static const char *const spellings[][3] = {
        {"[", ",", "]"}, {"(", ", ", ")"}, {"", ",", ""}, {"", ".0,", ""}, {" [ ", " , ", " ] "}};
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < ROUNDS; round++) {
        const char *const *marks = spellings[round % COUNT_OF(spellings)];
        struct shape shape = random_shape(seed), parsed;
        const char *text = marks[0];
        for (int i = 0; i < shape.rank; i++)
            text = format("%s%s%" PRId64, text, i ? marks[1] : "", shape.dims[i]);
        assert_true(shape_parse(format("%s%s", text, marks[2]), &parsed));
        assert_true(shape_equal(&shape, &parsed));
        char written[SHAPE_TEXT_BYTES];
        assert_true(shape_parse(shape_format(&shape, written), &parsed));
        assert_true(shape_equal(&shape, &parsed));
    }
}

TEST_CASE(a_size_is_exact_or_unknown_and_never_negative)
{
    unsigned short seed[3] = {4, 5, 6};
    int unknown_count = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct operand operand = {.dtype = 1 + round % (DTYPE_COUNT - 1),
                                  .shape = random_shape(seed)};
        long double bits = dtype_bits(operand.dtype);
        for (int i = 0; i < operand.shape.rank; i++)
            bits *= operand.shape.dims[i];
        unknown_count += bits > INT64_MAX;
        assert_int_equal(operand_bytes(&operand),
                         bits > INT64_MAX ? UNKNOWN : (int64_t)ceill(bits / 8));
    }
    assert_in_range(unknown_count, ROUNDS / 4, ROUNDS * 3 / 4);
}

TEST_CASE(refuses_what_is_no_shape)
{
    static const char *const texts[] = {"x",
                                        "[1,,2]",
                                        "[1 2]",
                                        "[1.5]",
                                        "[1.05]",
                                        "[[1],[2]]",
                                        "[9223372036854775808]",
                                        "1,1,1,1,1,1,1,1,1,1,1,1,1"};
    struct shape shape;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (shape_parse(texts[i], &shape))
            fail_msg("accepted \"%s\"", texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_shapes_survive_every_spelling),
        TEST(a_size_is_exact_or_unknown_and_never_negative),
        TEST(refuses_what_is_no_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
