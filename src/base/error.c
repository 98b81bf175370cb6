#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void error_describe(firstfault_error *err, firstfault_status status, const char *hint,
                    const char *fmt, ...)
{
    if (err == NULL)
        return;
    char raw[sizeof err->message]; /* an argument may be err->message itself */
    va_list args;
    va_start(args, fmt);
    vsnprintf(raw, sizeof raw, fmt, args);
    va_end(args);
    err->status = status;
    err->hint = hint;
    text_clean(err->message, sizeof err->message, raw, strlen(raw));
}

void error_describe_errno(firstfault_error *err, const char *fmt, ...)
{
    int code = errno;
    char what[sizeof err->message - 100]; /* leaves room for the reason after a long path */
    va_list args;
    va_start(args, fmt);
    vsnprintf(what, sizeof what, fmt, args);
    va_end(args);
    char reason[96];
    error_describe(err, FIRSTFAULT_ERR_SYSTEM, NULL, "%s: %s", what,
                   strerror_r(code, reason, sizeof reason));
    errno = code;
}
