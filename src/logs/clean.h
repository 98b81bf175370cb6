/* One stored line, reduced to the text that its writer meant. */
#pragma once

#include "logs/stamp.h"

#include <stddef.h>

/* Longer lines are read in overlapping pieces. */
enum { LINE_LIMIT = 8192 };

typedef struct {
    /* NUL-terminated. A '\n' parts what a terminal would have shown as separate lines. */
    char text[LINE_LIMIT + 1];
    log_stamp stamp; /* from Docker's JSON */
} clean_line;

/* Unwraps a JSON log record, drops colour codes and NULs, and parts the line at carriage returns
 * and NUL holes. Reads at most LINE_LIMIT bytes. */
void clean_line_from(const char *bytes, size_t length, clean_line *out);

/* What a process printed straight after an unfinished progress bar in `text`, or NULL. */
const char *clean_find_after_bar(const char *text);
