#include "base/rank_list.h"

#include <stdlib.h>

#include "base/array.h"

enum { TEXT_LIMIT = 2000 };

bool rank_list_add(rank_list *list, int rank)
{
    if (!ARRAY_MAKE_ROOM(list))
        return false;
    list->items[list->count++] = rank;
    return true;
}

static int compare_ranks(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

void rank_list_format(rank_list *list, buffer *out)
{
    int *ranks = list->items;
    if (list->count > 1)
        qsort(ranks, list->count, sizeof *ranks, compare_ranks);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || ranks[kept - 1] != ranks[i])
            ranks[kept++] = ranks[i];
    list->count = kept;
    for (size_t first = 0, last; first < kept; first = last + 1) {
        if (out->length > TEXT_LIMIT) {
            buffer_puts(out, ",...");
            break;
        }
        for (last = first; last + 1 < kept && ranks[last + 1] == ranks[last] + 1;)
            last++;
        buffer_printf(out, first > 0 ? ",%d" : "%d", ranks[first]);
        if (last > first)
            buffer_printf(out, "-%d", ranks[last]);
    }
}

void rank_list_free(rank_list *list)
{
    free(list->items);
    *list = (rank_list){0};
}
