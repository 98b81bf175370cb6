/* Choosing the checkpoint that an attempt starts from. */
#pragma once

#include "supervise/attempt.h"

/* Zero-initialise it. */
typedef struct {
    char chosen[PATH_MAX]; /* "" for none */
    double chosen_at;      /* its time of modification, or 0 */
    size_t matches;
} rollback_choice;

/* When the newest match of --checkpoints was written, or 0. */
double rollback_newest(const run_options *options);

/* Finds the newest sound match of --checkpoints, passing over those in `refused`. Unless
 * `must_be_sound`, one that cannot be scanned will do when none is known to be sound. */
void rollback_choose(run_context *run, const string_list *refused, bool must_be_sound,
                     rollback_choice *out);

/* Names this version of a checkpoint, for `refused`: one written again gets another chance. */
const char *rollback_key(char key[PATH_MAX], const char *path, double modified);
