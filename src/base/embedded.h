/* A file compiled into the library by firstfault_embed() in cmake/embed.cmake. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name; /* without its folder; NULL ends a table */
    const char *text; /* followed by a NUL */
    size_t length;
} embedded_file;
