/* Counts lines at the speed of memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int64_t newlines_in(const char *bytes, size_t length);
