/* The linker sends the library's allocations here (--wrap), so that a test can fail them. */
#include <errno.h>
#include <stdatomic.h>

#include "support/testing.h"

static atomic_long countdown; /* the allocation that takes it from 1 to 0 fails */

static bool should_fail(void)
{
    bool fails = atomic_load(&countdown) > 0 && atomic_fetch_sub(&countdown, 1) == 1;
    if (fails)
        errno = ENOMEM;
    return fails;
}

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return should_fail() ? NULL : __real_##name arguments;                                     \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t length), (text, length))

void fail_each_allocation(firstfault_status (*operation)(void *context), void *context)
{
    for (long nth = 1;; nth++) {
        atomic_store(&countdown, nth);
        firstfault_status status = operation(context);
        bool one_failed = atomic_exchange(&countdown, 0) <= 0;
        if (!one_failed) {
            assert_int_equal(status, FIRSTFAULT_OK);
            assert_true(nth > 1); /* an operation that never allocates proves nothing here */
            return;
        }
        if (status != FIRSTFAULT_OK && status != FIRSTFAULT_ERR_MEMORY)
            fail_msg("failing allocation %ld gave status %d", nth, status);
    }
}
