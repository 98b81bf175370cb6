#include "rules/rule_pattern.h"

#include <stdatomic.h>

#include "base/error.h"

static firstfault_status compile(const rule_pattern *pattern, const char *file, pcre2_code **out,
                                 firstfault_error *err)
{
    /* A log is bytes, often not valid UTF-8. Alternatives may capture under the same name. */
    const uint32_t options = PCRE2_DUPNAMES | PCRE2_NEVER_UTF | PCRE2_MULTILINE;
    int problem = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern->source, PCRE2_ZERO_TERMINATED, options,
                                     &problem, &offset, NULL);
    if (code == NULL && problem == PCRE2_ERROR_HEAP_FAILED)
        return error_no_memory(err);
    if (code == NULL) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(problem, reason, sizeof reason);
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL,
                         "%s:%zu: bad regular expression at character %zu: %s", file, pattern->line,
                         offset, (const char *)reason);
    }
    uint32_t groups = 0;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
    if (groups > PATTERN_MAX_GROUPS) {
        pcre2_code_free(code);
        return error_set(err, FIRSTFAULT_ERR_LIMIT, "write (?:...) for a group that only groups",
                         "%s:%zu: more than %d capturing groups", file, pattern->line,
                         PATTERN_MAX_GROUPS);
    }
    /* Where executable memory is forbidden this fails, and the interpreter does the same work. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    *out = code;
    return FIRSTFAULT_OK;
}

firstfault_status rule_pattern_compile(rule_pattern *pattern, const char *file, pcre2_code **out,
                                       firstfault_error *err)
{
    pcre2_code *kept = atomic_load(&pattern->code);
    if (kept == NULL) {
        pcre2_code *made = NULL;
        firstfault_status status = compile(pattern, file, &made, err);
        if (status != FIRSTFAULT_OK)
            return status;
        if (atomic_compare_exchange_strong(&pattern->code, &kept, made))
            kept = made;
        else
            pcre2_code_free(made); /* another thread was quicker */
    }
    *out = kept;
    return FIRSTFAULT_OK;
}

void rule_pattern_free(rule_pattern *pattern)
{
    pcre2_code_free(atomic_exchange(&pattern->code, NULL));
}
