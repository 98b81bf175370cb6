/* The prefilter against a plain search. */
#include <stdlib.h>
#include <strings.h>

#include "base/array.h"
#include "rules/prefilter.h"
#include "rules/prefilter_sieve.h"
#include "support/testing.h"

enum { ANCHORS = 40, LONGEST = 14, MAX_TEXT = 900 };

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

/* Few letters make near misses common. '@' and '`', and '[' and '{', differ as cases do. */
static void fill(char *text, size_t length)
{
    static const char alphabet[] = "aAbB@`[{ \xC3";
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[next_random() % (sizeof alphabet - 1)];
}

static bool count_it(void *context, const anchor *found, size_t offset)
{
    unsigned char(*seen)[MAX_TEXT] = context;
    seen[found->owner][offset]++;
    return true;
}

static size_t compare_on_a_text(const prefilter *filter, const anchor *anchors, size_t length)
{
    char *text = malloc(length + (length == 0)); /* exact, so that a read past it is caught */
    assert_non_null(text);
    fill(text, length);
    for (int i = 0; i < 6 && length >= LONGEST; i++) {
        const anchor *item = &anchors[next_random() % ANCHORS];
        size_t room = length - item->length;
        memcpy(text + (i == 0   ? 0
                       : i == 1 ? room
                                : next_random() % (room + 1)),
               item->text, item->length);
    }
    unsigned char seen[ANCHORS][MAX_TEXT] = {{0}};
    prefilter_scan(filter, text, length, count_it, seen);
    size_t found = 0;
    for (const anchor *item = anchors; item < anchors + ANCHORS; item++) {
        for (size_t at = 0; at < length; at++) {
            bool there = item->length <= length - at &&
                         strncasecmp(text + at, item->text, item->length) == 0;
            if (seen[item->owner][at] != there)
                fail_msg("an anchor of %zu bytes at %zu of %zu", item->length, at, length);
            found += there;
        }
    }
    free(text);
    return found;
}

static void reports_each_occurrence_once_and_nothing_else(void **unused)
{
    (void)unused;
    size_t found = 0;
    for (size_t length = 0; length < MAX_TEXT; length++) {
        char texts[ANCHORS][LONGEST];
        anchor anchors[ANCHORS];
        for (size_t i = 0; i < ANCHORS; i++) {
            fill(texts[i], LONGEST);
            anchors[i] =
                (anchor){texts[i], ANCHOR_MIN_LENGTH + i % (LONGEST - ANCHOR_MIN_LENGTH + 1), i};
        }
        prefilter *filter = prefilter_create(anchors, ANCHORS);
        assert_non_null(filter);
        found += compare_on_a_text(filter, anchors, length);
        prefilter_destroy(filter);
    }
    assert_true(found > MAX_TEXT);
}

static void the_fastest_kernel_agrees_with_the_portable_one(void **unused)
{
    (void)unused;
    static sieve table;
    for (size_t i = 0; i < COUNT_OF(table.words); i++)
        table.words[i] = next_random() ^ next_random() << 16;
    char bytes[SIEVE_BYTES + 1];
    for (int round = 0; round < 1000; round++) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)next_random();
        uint64_t wanted = 0;
        for (size_t i = 0; i < SIEVE_GRAMS; i++)
            wanted |= (uint64_t)sieve_has(&table, gram_at(bytes + 1 + i * GRAM_BYTES)) << i;
        assert_int_equal(sieve_portable(&table, bytes + 1), wanted);
        assert_int_equal(sieve_best()(&table, bytes + 1), wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_each_occurrence_once_and_nothing_else),
        cmocka_unit_test(the_fastest_kernel_agrees_with_the_portable_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
