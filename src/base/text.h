/* Untrusted text made safe for a terminal, JSON or a metric label. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Copies `text` into `out` as one line of valid UTF-8, cut at a character to fit `capacity`.
 * Tabs and line ends become spaces; other controls, direction overrides and invalid bytes become
 * '?'. The result is never longer than the input. Returns its length. */
size_t text_clean(char *out, size_t capacity, const char *text, size_t length);

/* The same into a new string, or NULL when out of memory. */
char *text_clean_copy(const char *text, size_t length);

/* Overwrites, in place and with '*', what looks like a credential: the value of an option or
 * variable named like a token, key or password, a password in a URL, and well-known token forms. */
void text_redact(char *text);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}
