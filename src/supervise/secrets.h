/* The credentials in a job's command line and environment, known by their values, so that they are
 * masked wherever they turn up: an error message may quote one with nothing to mark it. */
#pragma once

#include "base/array.h"
#include "verdict/finding.h"

/* Appends the values. `words` ends with NULL, and is a command line or an environment. */
void secrets_collect(char *const *words, string_list *secrets);

/* Whether `word` is an option such as --token, whose value is the next word. */
bool secrets_is_option(const char *word);

/* Overwrites each with '*'. */
void secrets_mask(const string_list *secrets, char *text);
void secrets_mask_findings(const string_list *secrets, finding_list *findings);
