/* The knowledge of `why`: rules that turn one line of a log into a finding, or into an event in
 * the job's life. docs/rules.md describes the files that they come from. */
#pragma once

#include "verdict/finding.h"

/* Never changes once loaded, so threads may share it. */
typedef struct rule_set rule_set;

/* Loads the user's `files`, which take precedence in the order given, and then the built-in rules.
 * `landmarks`, NULL or ending with NULL, are more texts of 5 to 200 bytes for rules_find to stop
 * at. They belong to no rule: they are for a reader that follows the structure of a log. */
firstfault_status rules_load(const char *const *files, size_t file_count,
                             const char *const *landmarks, rule_set **out, firstfault_error *err);

/* Accepts NULL. */
void rules_destroy(rule_set *rules);

/* An offset within the first line of `bytes` that holds an anchor or a landmark, in any case, or
 * `length` when no line does. No rule can match the lines before that one. */
size_t rules_find(const rule_set *rules, const char *bytes, size_t length);

/* One thread's working memory. It must not outlive its rules. */
typedef struct rule_matcher rule_matcher;

firstfault_status rule_matcher_create(const rule_set *rules, rule_matcher **out,
                                      firstfault_error *err);

/* Accepts NULL. */
void rule_matcher_destroy(rule_matcher *matcher);

/* Its strings last until the matcher's next line. */
typedef struct {
    /* Has the rule's id, cause, role, strength, flags, summary, advice and candidates, and the
     * rank, host, step and layer where the message itself gives them. The caller adds the text, the
     * place and what the line's prefix tells. */
    finding found;
    bool has_finding;  /* false for a rule that only marks an event */
    const char *event; /* what the line marks in the job's life, or NULL */
} rule_match;

/* Finds the first rule that matches `line`, which has no line end or colour codes, need not end
 * with a NUL, and may still have its prefixes. `*out` is NULL when there is none. */
firstfault_status rules_match(rule_matcher *matcher, const char *line, size_t length,
                              const rule_match **out, firstfault_error *err);

/* What the last match captured under `name`, or NULL. It points into the line. */
const char *rule_capture(const rule_matcher *matcher, const char *name, size_t *length);

/* The same as a decimal number, which may be negative. False when it is absent or no number. */
bool rule_capture_number(const rule_matcher *matcher, const char *name, int64_t *out);
