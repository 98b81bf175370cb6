/* Fitting clean UTF-8 text to a number of columns. A character counts as one column. */
#pragma once

#include "base/buffer.h"

size_t wrap_width(const char *text);

/* Continues the current line of `out` with `text`, broken at spaces to fit `width`, and ends the
 * line. Later lines are indented by `indent`. A word or a `quoted command` stays whole if a
 * line can hold it. */
void wrap_paragraph(buffer *out, const char *text, size_t indent, size_t width);

/* Appends `text`, with "..." in place of its middle if it takes more than `columns`. */
void wrap_shorten(buffer *out, const char *text, size_t columns);

/* The same with "..." in place of its end, which suits a sentence better than a path. */
void wrap_cut(buffer *out, const char *text, size_t columns);
