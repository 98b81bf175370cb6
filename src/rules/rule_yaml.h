/* The little of YAML that a rule file uses, read one event at a time, with errors by line. */
#pragma once

#include <yaml.h>

#include "firstfault.h"

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    const char *name, *text;
    size_t length;
    const char *cursor; /* the character of `text` whose index is `cursor_index` */
    size_t cursor_index;
    firstfault_error *err;
} rule_yaml;

/* `name` and `text` must outlive the reader. Close it unless this fails. */
firstfault_status rule_yaml_open(rule_yaml *reader, const char *name, const char *text,
                                 size_t length, firstfault_error *err);
void rule_yaml_close(rule_yaml *reader);

/* Moves to the next event. */
firstfault_status rule_yaml_next(rule_yaml *reader);

/* Moves to the next event, which must be of this type; `wanted` says so in the user's words. */
firstfault_status rule_yaml_expect(rule_yaml *reader, yaml_event_type_t type, const char *wanted);

/* The current event's text, or NULL when it is no scalar. */
const char *rule_yaml_scalar(const rule_yaml *reader);

/* The line, counted from 1, on which the current event starts. */
size_t rule_yaml_line(const rule_yaml *reader);

/* Whether the current scalar has no quotes and ends at a " #" that looks like part of it, as in
 * "step #12". YAML takes that for a comment. */
bool rule_yaml_is_cut_by_comment(rule_yaml *reader);

/* Describes a mistake at `line`, and returns FIRSTFAULT_ERR_FORMAT. */
__attribute__((format(printf, 3, 4))) firstfault_status
rule_yaml_refuse(const rule_yaml *reader, size_t line, const char *fmt, ...);
