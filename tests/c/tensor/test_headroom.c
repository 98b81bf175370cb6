#include "support/testing.h"

#include <float.h>

#include "base/array.h"
#include "tensor/headroom.h"

#define HALF float_format_of(FIRSTFAULT_F16)

static headroom_row row_of(const char *module, headroom_kind kind, float first, float second)
{
    const float values[] = {first, second};
    firstfault_array array = {values, FIRSTFAULT_F32, 1, &(int64_t){2}};
    tensor_layout layout;
    assert_int_equal(layout_init(&layout, &array, NULL), FIRSTFAULT_OK);
    return (headroom_row){module, "output", kind, false, array.dtype, headroom_measure(&layout)};
}

static void each_row_gets_the_status_that_fits(void **unused)
{
    (void)unused;
    static const struct {
        const char *name;
        float value;
        bool is_extra_output;
        headroom_status want;
    } rows[] = {
        {"an ordinary value", 100, false, HEADROOM_OK},
        {"a value that still rounds down to 65504", 65519.99F, false, HEADROOM_TIGHT},
        {"the tie that rounds up", 65520, false, HEADROOM_OVERFLOW},
        {"the tie that rounds to zero", 0x1p-25F, false, HEADROOM_UNDERFLOW},
        {"a minority of subnormals", 0x1.1p-25F, false, HEADROOM_OK},
        {"a mask of finfo.min", -FLT_MAX, false, HEADROOM_MASK},
        {"a mask of -1e9, which does overflow", -1e9F, true, HEADROOM_OVERFLOW},
        {"-inf passed along", -INFINITY, true, HEADROOM_MASK},
        {"-inf as the result", -INFINITY, false, HEADROOM_NONFINITE},
        {"NaN passed along", NAN, true, HEADROOM_NONFINITE},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        headroom_row row = row_of("", HEADROOM_ACTIVATION, 1, rows[i].value);
        row.is_extra_output = rows[i].is_extra_output;
        headroom_status got = headroom_assess(&row, HALF).status;
        if (got != rows[i].want)
            fail_msg("%s: got %s", rows[i].name, headroom_status_name(got));
    }
}

static void write_example(buffer *out, size_t most_rows)
{
    const headroom_row rows[] = {
        row_of("calm", HEADROOM_ACTIVATION, 0, 1),
        row_of("calm", HEADROOM_ACTIVATION_GRADIENT, 1e-9F, 1),
        row_of("hot\033[2J", HEADROOM_ACTIVATION, 1, 1e5F),
        row_of("", HEADROOM_ACTIVATION, 1, 1e5F),
    };
    headroom_write(out, rows, COUNT_OF(rows), HALF, most_rows);
}

static void a_short_report_leads_with_the_answer_and_drops_repeats(void **unused)
{
    (void)unused;
    buffer out = {0};
    write_example(&out, 3);
    assert_string_equal(
        buffer_text(&out),
        "Headroom in float16\n\n"
        "2 tensors would overflow float16, first `hot?[2J output`, which reaches 1.00e+05 where "
        "float16 ends\nat 6.55e+04. Use bfloat16, or keep those modules in float32.\n"
        "Underflow would affect 1 tensor, most of all `calm output.grad`: 50.0% flushed to zero. "
        "The\ngradients have room for a loss scale 2^15 times as large.\n\n"
        "module and tensor  stored as       abs max  headroom overflow   zero flushed subnormal\n"
        "calm output        float32        1.00e+00    65504x        -  50.0%       -         -\n"
        "calm output.grad   float32        1.00e+00    65504x        -      -   50.0%         -"
        "  underflow\n"
        "hot?[2J output     float32        1.00e+05     0.66x    50.0%      -       -         -"
        "  overflow\n"
        "These are the 3 of 4 tensors nearest to a limit, without repeats.\n");
    buffer_free(&out);
}

static firstfault_status write_a_report(void *unused)
{
    (void)unused;
    buffer out = {0};
    write_example(&out, 10);
    firstfault_status status = buffer_status(&out, NULL);
    buffer_free(&out);
    return status;
}

static void any_allocation_may_fail(void **unused)
{
    (void)unused;
    fail_each_allocation(write_a_report, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_gets_the_status_that_fits),
        cmocka_unit_test(a_short_report_leads_with_the_answer_and_drops_repeats),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
