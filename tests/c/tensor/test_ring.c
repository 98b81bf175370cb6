#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tensor/ring.h"

static bool add_frame(frame_ring *ring, int number)
{
    char title[32];
    int length = snprintf(title, sizeof title, "frame %d", number);
    return ring_add_line(ring, title, (size_t)length, NULL) &&
           ring_add_line(ring, "x", 1, &(value_range){0, 1500}) && ring_close_frame(ring);
}

static void assert_holds(const frame_ring *ring, int first, int end)
{
    assert_int_equal(ring->kept, end - first);
    for (int number = first; number < end; number++) {
        char want[64];
        snprintf(want, sizeof want, "frame %d\n0.00e+00 1.50e+03 x", number);
        buffer text = {0};
        ring_write_frame(&text, ring_frame_at(ring, (size_t)(number - first)));
        assert_string_equal(buffer_text(&text), want);
        buffer_free(&text);
    }
}

static void the_newest_frames_are_kept_wherever_it_was_cleared(void **unused)
{
    (void)unused;
    for (int limit = 0; limit < 5; limit++)
        for (int cleared_at = 0; cleared_at < 12; cleared_at++) {
            frame_ring ring = {.limit = (size_t)limit};
            for (int number = 0, first = 0; number < 20; number++) {
                if (number == cleared_at) {
                    ring_clear(&ring);
                    first = number;
                }
                assert_true(add_frame(&ring, number));
                first += number + 1 - first > limit;
                assert_holds(&ring, first, number + 1);
            }
            ring_free(&ring);
        }
}

static void assert_range(firstfault_stats stats, const char *want)
{
    buffer text = {0};
    value_range_write(&text, value_range_of(&stats));
    assert_string_equal(buffer_text(&text), want);
    buffer_free(&text);
}

static void ranges_print_as_in_transformers(void **unused)
{
    (void)unused;
    assert_range((firstfault_stats){1, 2, .nans = 1, .pos_infs = 1}, "     nan      nan ");
    assert_range((firstfault_stats){1, 2, .neg_infs = 1}, "1.00e+00      inf ");
    assert_range((firstfault_stats){NAN, NAN, .pos_infs = 1}, "     inf      inf ");
    assert_range((firstfault_stats){1e-300, 9.999}, "1.00e-300 1.00e+01 ");
}

static firstfault_status fill_a_ring(void *unused)
{
    (void)unused;
    frame_ring ring = {.limit = 3};
    bool ok = true;
    for (int number = 0; ok && number < 6; number++)
        ok = add_frame(&ring, number);
    ring_free(&ring);
    return ok ? FIRSTFAULT_OK : FIRSTFAULT_ERR_MEMORY;
}

static void any_allocation_may_fail(void **unused)
{
    (void)unused;
    fail_each_allocation(fill_a_ring, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_frames_are_kept_wherever_it_was_cleared),
        cmocka_unit_test(ranges_print_as_in_transformers),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
