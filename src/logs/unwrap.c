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
 bool untagged = prefix.body == opening || prefix.before_host == opening;
 prefix.host = NULL;
 prefix_complete(&prefix);
    const char *error = strstr(opening, "Error: ");
    bool exception = error != NULL && is_upper(opening[0]) && error > opening + 1 &&
                     strcspn(opening, " :") == (size_t)(error - opening) + strlen("Error");
    return untagged && prefix.host == NULL && prefix.stamp.kind == STAMP_NONE && !exception && !text_starts_with(opening, "Traceback") &&
           !text_starts_with(opening, "  File \"");
}

/* Wrapped text has no line wider than the wrap, and lines of just that width that go on. Progress
 * lines can all have one width too, but they end alike. */
size_t unwrap_detect(const char *bytes, size_t length)
{
    const char *end = bytes + (length < SAMPLE_BYTES ? length : SAMPLE_BYTES), *previous = NULL;
    const char *first_ending = NULL;
    size_t widest = 0, previous_length = 0;
    bool varied = false;
    for (const char *line = bytes; line < end && widest <= WIDEST;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t size = (size_t)((newline != NULL ? newline : end) - line);
        size_t width = size >= widest ? unwrap_width(line, size) : 0;
        if (width > widest) {
            widest = width;
            first_ending = NULL;
            varied = false;
        } else if (previous != NULL && !varied && unwrap_continues(previous, previous_length, line, size)) {
            const char *ending = previous + previous_length - ALIKE;
            first_ending = first_ending != NULL ? first_ending : ending;
            varied = !starts_alike(ending, first_ending, ALIKE);
        }
        previous = width == widest && width >= NARROWEST ? line : NULL;
        previous_length = size;
        line += size + (newline != NULL);
    }
    bool usual = widest == 80 || widest == 100 || widest == 120 || widest == 132;
    return widest <= WIDEST && (varied || (usual && first_ending != NULL)) ? widest : 0;
}
