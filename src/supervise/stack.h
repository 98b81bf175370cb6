/* Python stacks as text, from a traceback or from faulthandler. */
#pragma once

#include <stdbool.h>

enum { STACK_LOCATION_BYTES = 256 };

typedef enum { STACK_INNERMOST_LAST, STACK_INNERMOST_FIRST } stack_order;

/* Writes the innermost line of the user's own code, as "train.py:41 in forward", or failing that
 * the innermost line of all. Returns `out`, or NULL when `text` has no frame. */
const char *stack_location(const char *text, stack_order order, char out[STACK_LOCATION_BYTES]);

/* These take faulthandler's text. */

/* Cuts a dump of all threads down to one: the one that crashed, or else the main thread. */
char *stack_pick_thread(char *text, bool crashed);
bool stack_waits_for_peers(const char *text);
bool stack_is_in_debugger(const char *text);
