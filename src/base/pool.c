#include "base/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { BLOCK_BYTES = 60 << 10, ALIGNMENT = 8 };

struct pool_block {
    pool_block *previous;
    uint64_t bytes[];
};

static char *add_block(pool *from, size_t size)
{
    from->over_limit = size > from->limit - from->reserved;
    pool_block *block = from->over_limit ? NULL : calloc(1, sizeof *block + size);
    if (block == NULL)
        return NULL;
    block->previous = from->blocks;
    from->blocks = block;
    from->reserved += size;
    return (char *)block->bytes;
}

void *pool_take(pool *from, size_t count, size_t item_size)
{
    if (count > from->limit / item_size) {
        from->over_limit = true;
        return NULL;
    }
    size_t size = (count * item_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > BLOCK_BYTES / 8)
        return add_block(from, size);
    if (from->next == NULL || size > from->room) {
        from->next = add_block(from, BLOCK_BYTES);
        from->room = BLOCK_BYTES;
        if (from->next == NULL)
            return NULL;
    }
    char *taken = from->next;
    from->next += size;
    from->room -= size;
    return taken;
}

char *pool_copy(pool *from, const void *bytes, size_t length)
{
    char *copy = pool_take(from, length + 1, 1);
    if (copy != NULL && length > 0)
        memcpy(copy, bytes, length);
    return copy;
}

void pool_describe_failure(const pool *from, const char *what, firstfault_error *err)
{
    if (from->over_limit)
        error_describe(err, FIRSTFAULT_ERR_LIMIT, NULL,
                       "%s needs more than the limit of %zu MiB of memory", what,
                       from->limit >> 20);
    else
        (void)error_no_memory(err);
}

void pool_free(pool *from)
{
    while (from->blocks != NULL) {
        pool_block *previous = from->blocks->previous;
        free(from->blocks);
        from->blocks = previous;
    }
    *from = (pool){.limit = from->limit};
}
