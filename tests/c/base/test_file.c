#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "support/testing.h"

static void a_replaced_file_leaves_nothing_beside_it(void **unused)
{
    (void)unused;
    scratch_file("rank10", "", 0);
    scratch_file("rank2", "old", 3);
    const char *path = scratch_file("rank2", "new", 3);
    buffer text = {0};
    assert_int_equal(file_read(path, 3, &text, NULL), FIRSTFAULT_OK);
    assert_string_equal(text.data, "new");
    string_list names = {0};
    assert_int_equal(file_list_folder(scratch_folder(), &names, NULL), FIRSTFAULT_OK);
    assert_int_equal(names.count, 2);
    assert_string_equal(names.items[0], "rank2");
    string_list_free(&names);
    buffer_free(&text);
}

static void reading_stops_at_the_limit_and_names_what_is_missing(void **unused)
{
    (void)unused;
    buffer text = {0};
    firstfault_error err;
    assert_int_equal(file_read("/dev/zero", 100000, &text, &err), FIRSTFAULT_ERR_LIMIT);
    assert_int_equal(file_read("/no/such\n", 1, &text, &err), FIRSTFAULT_ERR_SYSTEM);
    assert_string_equal(err.message, "cannot open /no/such : No such file or directory");
    buffer_free(&text);
}

static firstfault_status copy_and_list(void *path)
{
    buffer text = {0};
    string_list names = {0};
    firstfault_status status = file_read(path, 100, &text, NULL);
    if (status == FIRSTFAULT_OK)
        status = file_write_atomic(path, text.data, text.length, 0600, NULL);
    if (status == FIRSTFAULT_OK)
        status = file_list_folder(scratch_folder(), &names, NULL);
    string_list_free(&names);
    buffer_free(&text);
    return status;
}

static void every_allocation_may_fail(void **unused)
{
    (void)unused;
    fail_each_allocation(copy_and_list, (void *)scratch_file("copied", "text", 4));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replaced_file_leaves_nothing_beside_it),
        cmocka_unit_test(reading_stops_at_the_limit_and_names_what_is_missing),
        cmocka_unit_test(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
