/* Fixed and growing arrays. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Makes room for `needed` items. `items_address` is the address of the array's pointer.
 * Returns false, leaving the array as it was, when out of memory. */
bool array_reserve(void *items_address, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for one more item in a struct with `items`, `count` and `capacity`. */
#define ARRAY_MAKE_ROOM(list)                                                                      \
    array_reserve(&(list)->items, &(list)->capacity, (list)->count + 1, sizeof *(list)->items)

/* Owned strings. Zero-initialise it. */
typedef struct {
    char **items;
    size_t count, capacity;
} string_list;

/* Appends a copy of `text`. Returns false when out of memory. */
bool string_list_add(string_list *list, const char *text);
bool string_list_has(const string_list *list, const char *text);
void string_list_free(string_list *list);
