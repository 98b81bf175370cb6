/* Whether an attempt got further than the one before it, with no help from the job. */
#pragma once

#include "supervise/attempt.h"

/* Where an attempt ended. Zero-initialise it. */
typedef struct {
    int64_t steps;        /* of the rank that made most, counted from the attempt's start */
    int64_t printed_step; /* the last that the job printed with a loss or other reading, or 0 */
    double saved_at;      /* its last checkpoint, in Unix seconds, or 0 */
    char location[256];
    relay_tail tail;
} headway_mark;

headway_mark headway_of(const run_options *options, const attempt *ended);

/* Whether both attempts ended at the same point of the job. */
bool headway_is_same_point(const headway_mark *before, const headway_mark *now);
