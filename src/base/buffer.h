/* A growing run of bytes, always followed by a NUL. Zero-initialise it.
 * A failed allocation sets `failed` and later appends do nothing, so check once, at the end. */
#pragma once

#include <stdarg.h>

#include "firstfault.h"

typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} buffer;

void buffer_append(buffer *out, const void *bytes, size_t length);
void buffer_puts(buffer *out, const char *text);
__attribute__((format(printf, 2, 3))) void buffer_printf(buffer *out, const char *fmt, ...);
__attribute__((format(printf, 2, 0))) void buffer_vprintf(buffer *out, const char *fmt,
                                                          va_list args);

/* The contents as a string; "" while there are none. */
const char *buffer_text(const buffer *in);

/* FIRSTFAULT_ERR_MEMORY if any append failed. */
firstfault_status buffer_status(const buffer *in, firstfault_error *err);

/* Hands the string to the caller and empties the buffer. NULL if any append failed. */
char *buffer_take(buffer *in);

/* Drops everything past `length`, and keeps the memory. */
void buffer_truncate(buffer *in, size_t length);
void buffer_free(buffer *in);
