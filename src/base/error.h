/* Filling in a firstfault_error. The function that detects an error describes it, once. */
#pragma once

#include "firstfault.h"

/* Describes a failure in `err`, which may be NULL. The message is made safe to print. */
__attribute__((format(printf, 4, 5))) void error_describe(firstfault_error *err,
                                                          firstfault_status status,
                                                          const char *hint, const char *fmt, ...);

/* The same for a failed system call: appends ": " and the text of errno, which it preserves. */
__attribute__((format(printf, 2, 3))) void error_describe_errno(firstfault_error *err,
                                                                const char *fmt, ...);

/* These yield the status, for `return error_set(...)`. They are macros so that the compiler and
 * the static analyser can see that it is not FIRSTFAULT_OK. */
#define error_set(err, status, hint, ...) (error_describe(err, status, hint, __VA_ARGS__), (status))
#define error_from_errno(err, ...) (error_describe_errno(err, __VA_ARGS__), FIRSTFAULT_ERR_SYSTEM)
#define error_no_memory(err) error_set(err, FIRSTFAULT_ERR_MEMORY, NULL, "out of memory")
