/* A user's rule file: parse it, check it, and match its rules against its own lines. */
#include <stdlib.h>
#include <string.h>

#include "rules/rule.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void match_each_line(const rule_set *set, const char *text, size_t size)
{
    rule_matcher *matcher = NULL;
    if (rule_matcher_create(set, &matcher, NULL) != FIRSTFAULT_OK)
        return;
    for (size_t start = 0; start < size;) {
        const char *end = memchr(text + start, '\n', size - start);
        rule_line line = {.text = text + start,
                          .length = end != NULL ? (size_t)(end - text) - start : size - start,
                          .context = text,
                          .context_length = start};
        const rule_match *match = NULL;
        if (rules_match(matcher, &line, &match, NULL) == FIRSTFAULT_OK && match != NULL) {
            rules_describe(matcher, NULL);
            if (rules_find(set, line.text, line.length) == line.length)
                abort(); /* the prefilter would have passed over a line that matches */
        }
        start += line.length + 1;
    }
    rule_matcher_destroy(matcher);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    rule_set *set = calloc(1, sizeof *set);
    firstfault_error err = {0};
    if (set != NULL && rule_file_parse(set, "fuzz.yaml", text, size, &err) == FIRSTFAULT_OK &&
        rules_index(set, &err) == FIRSTFAULT_OK &&
        rules_check(set, set->rules.count, &err) == FIRSTFAULT_OK)
        match_each_line(set, text, size);
    rules_destroy(set);
    return 0;
}
