/* Independent tasks shared among threads. */
#pragma once

#include <stddef.h>

enum { PARALLEL_MAX_WORKERS = 64 };

/* The CPUs that this process may run on, from 1 to PARALLEL_MAX_WORKERS. */
unsigned parallel_cpu_count(void);

/* `worker` is below the `workers` given to parallel_for, so it can index per-thread state. */
typedef void parallel_task(void *context, size_t index, unsigned worker);

/* Runs `task` for each index below `count`, handing the indices out in order, and returns when all
 * are done. The caller is worker 0, so a thread that cannot be started only costs time. */
void parallel_for(size_t count, unsigned workers, parallel_task *task, void *context);
