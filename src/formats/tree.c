#include "formats/tree.h"

#include <string.h>

tree_node *tree_make(pool *memory, tree_kind kind)
{
    tree_node *node = pool_take(memory, 1, sizeof *node);
    if (node != NULL)
        node->kind = kind;
    return node;
}

tree_node *tree_make_text(pool *memory, tree_kind kind, const char *text, size_t length)
{
    memory->over_limit = length > UINT32_MAX;
    tree_node *node = memory->over_limit ? NULL : tree_make(memory, kind);
    if (node != NULL) {
        node->text = text;
        node->count = (uint32_t)length;
    }
    return node;
}

bool tree_append(pool *memory, tree_node *parent, tree_node *const *items, size_t count)
{
    size_t needed = parent->count + count;
    if (needed > parent->capacity) {
        size_t doubled = (size_t)parent->capacity * 2;
        size_t capacity = needed > doubled ? needed : doubled;
        memory->over_limit = capacity > UINT32_MAX;
        tree_node **grown = memory->over_limit ? NULL : pool_take(memory, capacity, sizeof(void *));
        if (grown == NULL)
            return false;
        for (size_t i = 0; i < parent->count; i++)
            grown[i] = parent->items[i];
        parent->items = grown;
        parent->capacity = (uint32_t)capacity;
    }
    for (size_t i = 0; i < count; i++)
        parent->items[parent->count++] = items[i];
    return true;
}

size_t tree_length(const tree_node *node)
{
    return tree_has_kind(node, TREE_LIST)  ? node->count
           : tree_has_kind(node, TREE_MAP) ? node->count / 2
                                           : 0;
}

tree_node *tree_item(const tree_node *list, size_t index)
{
    return tree_has_kind(list, TREE_LIST) && index < list->count ? list->items[index] : NULL;
}

tree_node *tree_key(const tree_node *map, size_t index)
{
    return tree_has_kind(map, TREE_MAP) && index < map->count / 2 ? map->items[2 * index] : NULL;
}

tree_node *tree_value(const tree_node *map, size_t index)
{
    return tree_key(map, index) != NULL ? map->items[2 * index + 1] : NULL;
}

static bool holds(const tree_node *node, const char *text, size_t length)
{
    return (tree_has_kind(node, TREE_TEXT) || tree_has_kind(node, TREE_GLOBAL)) &&
           node->count == length && memcmp(node->text, text, length) == 0;
}

tree_node *tree_get(const tree_node *map, const char *key)
{
    /* Only records are read by key. Without a bound, a huge map that a pickle shares among many
     * records would take quadratic time. */
    enum { MOST_FIELDS = 64 };
    size_t length = strlen(key), pairs = tree_has_kind(map, TREE_MAP) ? map->count / 2 : 0;
    for (size_t i = 0; i < pairs && i < MOST_FIELDS; i++)
        if (holds(map->items[2 * i], key, length))
            return map->items[2 * i + 1];
    return NULL;
}

int64_t tree_count(const tree_node *node)
{
    return tree_has_kind(node, TREE_INTEGER) && node->integer >= 0 ? node->integer : -1;
}

bool tree_is_true(const tree_node *node)
{
    return tree_has_kind(node, TREE_FLAG) && node->integer != 0;
}

bool tree_equals(const tree_node *node, const char *text)
{
    return holds(node, text, strlen(text));
}

char *tree_copy_text(const tree_node *node, char *out, size_t capacity)
{
    size_t length = 0;
    if (tree_has_kind(node, TREE_TEXT) || tree_has_kind(node, TREE_GLOBAL)) {
        length = node->count < capacity ? node->count : capacity - 1;
        memcpy(out, node->text, length);
    }
    out[length] = '\0';
    return out;
}
