/* A set of ranks, written as "0-3,7". */
#pragma once

#include "base/buffer.h"

/* Zero-initialise it. */
typedef struct {
    int *items;
    size_t count, capacity;
} rank_list;

/* Returns false when out of memory. */
bool rank_list_add(rank_list *list, int rank);

/* Sorts the list, drops repeats and appends it. A very long one ends in ",...". */
void rank_list_format(rank_list *list, buffer *out);

void rank_list_free(rank_list *list);
