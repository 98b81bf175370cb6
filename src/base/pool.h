/* Many small allocations that are freed together, within a limit that hostile input cannot pass. */
#pragma once

#include "firstfault.h"

typedef struct pool_block pool_block;

/* Start from `(pool){.limit = bytes}`. */
typedef struct {
    size_t limit;
    size_t reserved;
    bool over_limit; /* why an allocation failed: the limit, not the system */
    pool_block *blocks;
    char *next;
    size_t room;
} pool;

/* Zeroed memory, aligned for a pointer or a double; NULL on failure. */
void *pool_take(pool *from, size_t count, size_t item_size);

/* A copy of `length` bytes, followed by a NUL; NULL on failure. */
char *pool_copy(pool *from, const void *bytes, size_t length);

/* Describes why an allocation for `what` failed: FIRSTFAULT_ERR_LIMIT or FIRSTFAULT_ERR_MEMORY. */
void pool_describe_failure(const pool *from, const char *what, firstfault_error *err);

static inline firstfault_status pool_failure(const pool *from, const char *what,
                                             firstfault_error *err)
{
    pool_describe_failure(from, what, err);
    return from->over_limit ? FIRSTFAULT_ERR_LIMIT : FIRSTFAULT_ERR_MEMORY;
}

/* Frees everything. The pool keeps its limit and can be used again. */
void pool_free(pool *from);
