#include "logs/unwrap.h"

#include "base/text.h"
#include "logs/cursor.h"
#include "logs/prefix.h"

enum { NARROWEST = 40, WIDEST = 320, SAMPLE_BYTES = 32 << 10, OPENING = 48, ALIKE = 6 };

size_t unwrap_width(const char *line, size_t length)
{
    size_t columns = 0;
    for (size_t i = 0; i < length; i++)
        columns += (line[i] & 0xc0) != 0x80 && line[i] != '\r';
    return columns;
}

bool unwrap_continues(const char *first, size_t first_length, const char *next, size_t length)
{
    char opening[OPENING + 1] = {0};
    memcpy(opening, next, length < OPENING ? length : OPENING);
    if (opening[0] == '\0' || opening[0] == '\r' ||
        (first_length >= ALIKE && starts_alike(opening, first, ALIKE)))
        return false;
    log_prefix prefix;
    prefix_parse(opening, &prefix);
    const char *error = strstr(opening, "Error: ");
    bool exception = error != NULL && is_upper(opening[0]) && error > opening + 1 &&
                     strcspn(opening, " :") == (size_t)(error - opening) + strlen("Error");
    return (prefix.body == opening || prefix.before_host == opening) && !exception &&
           stamp_find(opening).kind == STAMP_NONE && !text_starts_with(opening, "Traceback") &&
           !text_starts_with(opening, "  File \"");
}

/* Wrapped text has no line wider than the wrap, and several of just that width that go on. */
size_t unwrap_detect(const char *bytes, size_t length)
{
    const char *end = bytes + (length < SAMPLE_BYTES ? length : SAMPLE_BYTES), *previous = NULL;
    size_t widest = 0, previous_length = 0, continued = 0;
    for (const char *line = bytes; line < end && widest <= WIDEST;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t size = (size_t)((newline != NULL ? newline : end) - line);
        size_t width = size >= widest ? unwrap_width(line, size) : 0;
        continued += previous != NULL && unwrap_continues(previous, previous_length, line, size);
        if (width > widest) {
            widest = width;
            continued = 0;
        }
        previous = width == widest ? line : NULL;
        previous_length = size;
        line += size + (newline != NULL);
    }
    bool usual = widest == 80 || widest == 100 || widest == 120 || widest == 132;
    return widest >= NARROWEST && widest <= WIDEST && continued >= (usual ? 1U : 2U) ? widest : 0;
}
