/* Pickles read as data. Nothing is imported or called: where Python would build an object, the tree
 * records what it would have called. Time is linear in the input, and nothing recurses. */
#pragma once

#include "formats/tree.h"

typedef struct {
    tree_node *root;
    size_t length;  /* the bytes that the pickle takes up; others may follow it */
    bool cut_short; /* set on failure too: more bytes might have made it whole */
} pickle_result;

/* Reads a pickle of protocol 1 to 5. FIRSTFAULT_ERR_UNSUPPORTED for what only a running Python
 * could supply: registered extensions, out-of-band buffers, and the text opcodes of protocol 0. */
firstfault_status pickle_read(pool *memory, const void *bytes, size_t length, pickle_result *out,
                              firstfault_error *err);

/* Whether the bytes begin as a pickle of protocol 2 to 5 does. */
static inline bool pickle_has_magic(const unsigned char *head, size_t length)
{
    return length >= 2 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5;
}
