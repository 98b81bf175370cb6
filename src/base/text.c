#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>

/* Returns the length of the UTF-8 sequence at `bytes`, or 0 when it is not a valid one. */
static size_t decode(const unsigned char *bytes, size_t available, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = bytes[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (length == 0 || length > available)
        return 0;
    *code = lead & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fu);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool steers_a_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t text_clean(char *out, size_t capacity, const char *text, size_t length)
{
    size_t used = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t taken = decode((const unsigned char *)text + at, length - at, &code);
        bool keep = taken != 0 && !steers_a_terminal(code);
        if (used + (keep ? taken : 1) >= capacity)
            break;
        if (keep) {
            memmove(out + used, text + at, taken);
            used += taken;
        } else {
            bool blank = taken == 1 && (code == '\t' || code == '\n' || code == '\r');
            out[used++] = blank ? ' ' : '?';
        }
        at += taken != 0 ? taken : 1;
    }
    out[used] = '\0';
    return used;
}

char *text_clean_copy(const char *text, size_t length)
{
    char *copy = malloc(length + 1);
    if (copy != NULL)
        text_clean(copy, length + 1, text, length);
    return copy;
}
