/* The text is probed at every fourth byte only. Wherever an anchor lies, one of four neighbouring
 * pieces ("grams") of it then starts at a probe, so all four are hashed into a table of bits. A set
 * bit leads to a chain of the anchors that have such a gram, and those are compared in full.
 *
 * Grams are 8 bytes, which ordinary text seldom shares with an anchor. An anchor too short to hold
 * four of them uses grams of 4 bytes. If it is too short even for those, its outer grams reach one
 * byte past it, and are entered with every value of that byte. */
#include "logs/prefilter.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum { STRIDE = 4, LONG_GRAM = 8, SHORT_GRAM = 4, TABLE_BITS = 19, CHAIN_BITS = 13 };
enum { CASE_BIT = 0x20 };

typedef struct {
    uint32_t hash;
    uint32_t next; /* one more than the index of the next in the chain; 0 ends it */
    uint16_t anchor;
    int16_t offset; /* where the gram starts in the anchor; -1 for just before it */
} gram;

struct prefilter {
    uint64_t bits[(1 << TABLE_BITS) / 64];
    uint32_t chains[1 << CHAIN_BITS];
    const anchor *anchors;
    struct {
        gram *items;
        size_t count, capacity;
    } grams;
};

typedef struct {
    uint32_t of_long, of_short;
} hashes;

/* One product gives both hashes, for its low half depends on the first four bytes alone. */
static inline hashes hash_grams(const char *bytes)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first bytes must be the low");
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    uint64_t product = (word | 0x2020202020202020U) * 0x9E3779B185EBCA87U;
    return (hashes){.of_long = (uint32_t)(product >> (64 - TABLE_BITS)),
                    .of_short = (uint32_t)product >> (32 - TABLE_BITS)};
}

static inline bool has_bit(const prefilter *filter, uint32_t hash)
{
    return (filter->bits[hash / 64] >> (hash % 64)) & 1;
}

static size_t gram_length(const anchor *item)
{
    return item->length >= LONG_GRAM + STRIDE - 1 ? LONG_GRAM : SHORT_GRAM;
}

static bool enter_gram(prefilter *filter, size_t index, int offset, const char *bytes)
{
    if (!ARRAY_MAKE_ROOM(&filter->grams))
        return false;
    hashes both = hash_grams(bytes);
    uint32_t hash =
        gram_length(&filter->anchors[index]) == LONG_GRAM ? both.of_long : both.of_short;
    uint32_t *chain = &filter->chains[hash % COUNT_OF(filter->chains)];
    filter->grams.items[filter->grams.count++] =
        (gram){.hash = hash, .next = *chain, .anchor = (uint16_t)index, .offset = (int16_t)offset};
    *chain = (uint32_t)filter->grams.count;
    filter->bits[hash / 64] |= UINT64_C(1) << (hash % 64);
    return true;
}

static bool enter_grams_at(prefilter *filter, size_t index, int offset)
{
    const anchor *item = &filter->anchors[index];
    char bytes[LONG_GRAM] = {0};
    int outside = -1;
    for (int i = 0; i < (int)gram_length(item); i++) {
        if (offset + i >= 0 && offset + i < (int)item->length)
            bytes[i] = item->text[offset + i];
        else
            outside = i;
    }
    if (outside < 0)
        return enter_gram(filter, index, offset, bytes);
    for (int value = 0; value <= UINT8_MAX; value++) {
        bytes[outside] = (char)value;
        if ((value & CASE_BIT) != 0 && !enter_gram(filter, index, offset, bytes))
            return false;
    }
    return true;
}

prefilter *prefilter_create(const anchor *anchors, size_t count)
{
    prefilter *filter = calloc(1, sizeof *filter);
    if (filter == NULL)
        return NULL;
    filter->anchors = anchors;
    for (size_t index = 0; index < count; index++) {
        /* The end of a message says more than its start, which it shares with healthy lines. */
        int first = (int)anchors[index].length - (int)gram_length(&anchors[index]) - (STRIDE - 1);
        first += first < 0;
        for (int offset = first; offset < first + STRIDE; offset++) {
            if (!enter_grams_at(filter, index, offset)) {
                prefilter_destroy(filter);
                return NULL;
            }
        }
    }
    return filter;
}

void prefilter_destroy(prefilter *filter)
{
    if (filter != NULL)
        free(filter->grams.items);
    free(filter);
}

typedef struct {
    const prefilter *filter;
    const char *bytes;
    size_t length;
    anchor_visitor *visit;
    void *context;
} scan;

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c | CASE_BIT : c;
}

static bool lies_at(const scan *in, const anchor *item, size_t start)
{
    if (start > in->length || item->length > in->length - start)
        return false;
    for (size_t i = 0; i < item->length; i++)
        if (lower(in->bytes[start + i]) != lower(item->text[i]))
            return false;
    return true;
}

/* Reports the anchors that have the gram at `probe`. Returns whether to go on. */
static bool follow_chain(const scan *in, size_t probe, uint32_t hash, size_t length)
{
    const prefilter *filter = in->filter;
    uint32_t link = filter->chains[hash % COUNT_OF(filter->chains)];
    while (link != 0) {
        const gram *entry = &filter->grams.items[link - 1];
        link = entry->next;
        if (entry->hash != hash)
            continue;
        const anchor *item = &filter->anchors[entry->anchor];
        size_t start = probe - (size_t)entry->offset; /* wraps past the length if it is negative */
        if (gram_length(item) == length && lies_at(in, item, start) &&
            !in->visit(in->context, item, start))
            return false;
    }
    return true;
}

static inline bool examine(const scan *in, size_t probe, hashes at)
{
    const prefilter *filter = in->filter;
    return (!has_bit(filter, at.of_long) || follow_chain(in, probe, at.of_long, LONG_GRAM)) &&
           (!has_bit(filter, at.of_short) || follow_chain(in, probe, at.of_short, SHORT_GRAM));
}

void prefilter_scan(const prefilter *filter, const char *bytes, size_t length,
                    anchor_visitor *visit, void *context)
{
    const scan in = {filter, bytes, length, visit, context};
    size_t probe = 0;
    for (; probe + LONG_GRAM <= length; probe += STRIDE)
        if (!examine(&in, probe, hash_grams(bytes + probe)))
            return;
    for (; probe < length; probe += STRIDE) {
        char tail[LONG_GRAM] = {0};
        memcpy(tail, bytes + probe, length - probe);
        if (!examine(&in, probe, hash_grams(tail)))
            return;
    }
}
