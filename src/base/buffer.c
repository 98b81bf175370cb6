#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

static bool make_room(buffer *out, size_t extra)
{
    if (!out->failed && !array_reserve(&out->data, &out->capacity, out->length + extra + 1, 1))
        out->failed = true;
    return !out->failed;
}

void buffer_append(buffer *out, const void *bytes, size_t length)
{
    if (!make_room(out, length))
        return;
    if (length > 0)
        memcpy(out->data + out->length, bytes, length);
    out->length += length;
    out->data[out->length] = '\0';
}

void buffer_puts(buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

void buffer_vprintf(buffer *out, const char *fmt, va_list args)
{
    va_list measuring;
    va_copy(measuring, args);
    int length = vsnprintf(NULL, 0, fmt, measuring);
    va_end(measuring);
    out->failed |= length < 0;
    if (make_room(out, (size_t)length))
        out->length += (size_t)vsnprintf(out->data + out->length, (size_t)length + 1, fmt, args);
}

void buffer_printf(buffer *out, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    buffer_vprintf(out, fmt, args);
    va_end(args);
}

const char *buffer_text(const buffer *in)
{
    return in->data != NULL ? in->data : "";
}

firstfault_status buffer_status(const buffer *in, firstfault_error *err)
{
    return in->failed ? error_no_memory(err) : FIRSTFAULT_OK;
}

char *buffer_take(buffer *in)
{
    buffer_append(in, "", 0);
    char *text = in->failed ? NULL : in->data;
    if (text != NULL)
        in->data = NULL;
    buffer_free(in);
    return text;
}

void buffer_truncate(buffer *in, size_t length)
{
    if (length < in->length) {
        in->length = length;
        in->data[length] = '\0';
    }
}

void buffer_free(buffer *in)
{
    free(in->data);
    *in = (buffer){0};
}
