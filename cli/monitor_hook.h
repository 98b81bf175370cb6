/* `monitor --on-fault`: runs the user's command for each fault, one at a time, while the monitor
 * goes on. */
#pragma once

#include "base/array.h"
#include "base/child.h"

typedef struct {
    const char *command; /* NULL for none */
    double timeout;
    string_list verdicts;
    size_t started; /* how many of them have been handed over */
    child_process child;
    double deadline;
} monitor_hook;

/* Queues a run with `verdict` as its standard input. */
void monitor_hook_add(monitor_hook *hook, const char *verdict);

/* Starts, reaps or stops the command, as is due. Returns whether any run is still to end. */
bool monitor_hook_tend(monitor_hook *hook);

/* Ends a run that is under way, and drops the rest. */
void monitor_hook_free(monitor_hook *hook);
