#include "supervise/caught.h"

#include <string.h>

enum { ENOUGH_TO_KNOW_IT_BY = 32 };

/* A step that was under way when the traceback was printed may still finish. */
static const double STEP_LAG = 0.5;

/* Where "SomeError" starts in the finding's line, if that is a Python exception which a job can
 * survive. */
static const char *exception_in(const finding *logged, size_t *length)
{
    static const char name[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.";
    const char *text = logged->text;
    if (logged->role != ROLE_CAUSE || logged->line < 0 || text == NULL || logged->sticky ||
        logged->strength == STRENGTH_DECISIVE)
        return NULL;
    size_t word = strspn(text, name);
    bool is_named = (word >= 5 && memcmp(text + word - 5, "Error", 5) == 0) ||
                    (word >= 9 && memcmp(text + word - 9, "Exception", 9) == 0);
    *length = strnlen(text, ENOUGH_TO_KNOW_IT_BY);
    return is_named && (text[word] == ':' || text[word] == '\0') ? text : NULL;
}

bool caught_as_records_show(const finding *logged, const rank_table *ranks)
{
    size_t length;
    const char *text = exception_in(logged, &length);
    bool its_rank_has_a_record = logged->rank < 0;
    for (size_t i = 0; text != NULL && i < ranks->count; i++) {
        const rank_record *record = &ranks->items[i];
        its_rank_has_a_record |= record->rank == logged->rank;
        if (rank_is_worker(record) && record->traceback != NULL &&
            memmem(record->traceback, strlen(record->traceback), text, length) != NULL)
            return false;
    }
    return text != NULL && its_rank_has_a_record;
}

bool caught_before_the_hang(const finding *logged, const relay_tail tails[2],
                            const rank_table *ranks)
{
    size_t length;
    const char *text = exception_in(logged, &length);
    for (const relay_tail *tail = tails; text != NULL && tail < tails + 2; tail++) {
        bool is_recent = memmem(tail->bytes, tail->length, text, length) != NULL;
        for (size_t i = 0; is_recent && i < ranks->count; i++)
            is_recent = !(ranks->items[i].stepped_at > tail->written_at + STEP_LAG);
        if (is_recent)
            return false;
    }
    return text != NULL;
}
