/* A rule's regular expression. It is compiled when a line first needs it, so that the hundreds
 * which no line needs cost nothing. Threads may share it. */
#pragma once

#include <pcre2.h>

#include "firstfault.h"

enum { PATTERN_MAX_GROUPS = 40 };

typedef struct {
    const char *source; /* NULL when the rule has none */
    size_t line;
    _Atomic(pcre2_code *) code;
} rule_pattern;

/* Gives the compiled form, which the pattern keeps. An error names `file` and the line. */
firstfault_status rule_pattern_compile(rule_pattern *pattern, const char *file, pcre2_code **out,
                                       firstfault_error *err);

void rule_pattern_free(rule_pattern *pattern);
