/* Summaries and advice with holes: "{name}" stands for a capture, "{{" and "}}" for a brace. */
#pragma once

#include "base/buffer.h"

enum { TEMPLATE_MAX_NAME = 32 };

/* The value called `name`, or NULL when there is none. */
typedef const char *template_values(void *context, const char *name, size_t *length);

/* Appends the template with its holes filled. If a value is missing or a brace stands alone, it
 * appends nothing and returns that place in the template; otherwise it returns NULL. */
const char *template_fill(const char *template, template_values *values, void *context,
                          buffer *out);
