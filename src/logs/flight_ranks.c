/* The ranks that a flight-recorder finding speaks of. */
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "logs/flight_job.h"

bool flight_ranks_add(flight_ranks *ranks, int rank)
{
    if (!ARRAY_MAKE_ROOM(ranks))
        return false;
    ranks->items[ranks->count++] = rank;
    return true;
}

/* Writes whole ranges while they fit, and returns how many ranks it wrote. */
static size_t write_ranges(const flight_ranks *ranks, char *out, size_t capacity)
{
    enum { LONGEST_RANGE = sizeof ",1048575-1048575" };
    size_t first = 0, used = 0;
    *out = '\0';
    while (first < ranks->count && used + LONGEST_RANGE <= capacity) {
        size_t last = first;
        while (last + 1 < ranks->count && ranks->items[last + 1] == ranks->items[last] + 1)
            last++;
        used += (size_t)snprintf(out + used, capacity - used, "%s%d", first > 0 ? "," : "",
                                 ranks->items[first]);
        if (last > first)
            used += (size_t)snprintf(out + used, capacity - used, "-%d", ranks->items[last]);
        first = last + 1;
    }
    return first;
}

flight_ranks_words flight_ranks_describe(const flight_ranks *ranks)
{
    flight_ranks_words words = {.verb_ending = ranks->count == 1 ? "s" : ""};
    char ranges[64], rest[40] = "";
    size_t written = write_ranges(ranks, ranges, sizeof ranges);
    if (written < ranks->count)
        snprintf(rest, sizeof rest, " and %zu more", ranks->count - written);
    snprintf(words.phrase, sizeof words.phrase, "rank%s %s%s", ranks->count == 1 ? "" : "s", ranges,
             rest);
    return words;
}

firstfault_status flight_blame(const flight_job *job, const flight_ranks *blamed, finding *item,
                               finding_list *out, firstfault_error *err)
{
    char ranges[4096];
    write_ranges(blamed, ranges, sizeof ranges);
    finding blaming = *item;
    if (blamed->count > 0) {
        const char *path = flight_job_path(job, blamed->items[0]);
        blaming.rank = blamed->items[0];
        blaming.ranks = blamed->count > 1 ? ranges : NULL;
        blaming.file = path != NULL ? path : item->file;
    }
    if (blaming.location != NULL && *blaming.location == '\0')
        blaming.location = NULL;
    return finding_list_add(out, &blaming, err);
}
