#include "rules/rules.h"

/* The linker sends the library's calls here, so that the built-in rules are loaded only once. */
__typeof__(rules_load) __real_rules_load, __wrap_rules_load;
__typeof__(rules_destroy) __wrap_rules_destroy;

firstfault_status __wrap_rules_load(const char *const *files, size_t file_count, rule_set **out,
                                    firstfault_error *err)
{
    static rule_set *rules;
    firstfault_status status =
        rules ? FIRSTFAULT_OK : __real_rules_load(files, file_count, &rules, err);
    *out = rules;
    return status;
}

void __wrap_rules_destroy(rule_set *rules)
{
    (void)rules;
}
