/* What every C test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "firstfault.h"

/* Runs `operation` again and again, failing its first allocation, then its second, and so on,
 * until a run meets no failure. Each run must return FIRSTFAULT_ERR_MEMORY or cope, and the last
 * must succeed. Under AddressSanitizer, a leak on any of those paths fails the program. */
void fail_each_allocation(firstfault_status (*operation)(void *context), void *context);

/* Writes a file that is removed when the program ends. Returns its path, which lives as long. */
const char *scratch_file(const char *name, const void *bytes, size_t length);

/* The folder that holds those files. */
const char *scratch_folder(void);
