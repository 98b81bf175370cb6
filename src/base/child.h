/* A child process for work that may hang or crash. Nothing here waits for it without a deadline.
 *
 * The child leads its own process group, inherits no descriptor and no signal handler, and is
 * killed when the thread that started it ends. Another part of the program may reap it. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Give either `argv` or `function`. The child's standard input and output are the other end of its
 * channel, and its standard error is /dev/null, unless `input` or `shares_stderr` say otherwise. */
typedef struct {
    /* A program, looked up on PATH. Starting it copies none of the caller's memory. */
    const char *const *argv;

    /* Runs in a fork, and returns the exit status. It must take no lock that another thread of the
     * caller may hold. */
    int (*function)(int channel, void *context);
    void *context;

    const char *input;  /* the whole of its standard input, up to 1 MiB */
    bool shares_stderr; /* all that it prints goes to the caller's standard error */
} child_plan;

typedef struct {
    pid_t pid;   /* 0 once it has ended */
    int channel; /* a non-blocking stream socket, or -1 */
    int status;  /* once it has ended, as from waitpid; -1 if it was reaped elsewhere */
} child_process;

#define CHILD_NONE ((child_process){.channel = -1, .status = -1})

firstfault_status child_start(const child_plan *plan, child_process *out, firstfault_error *err);

/* Whether it has ended, waiting for at most `seconds`, which may be 0. */
bool child_wait(child_process *child, double seconds);

/* Signals its process group, unless it has ended. */
void child_signal(child_process *child, int number);

/* Closes the channel, so that the child reads the end of its input. */
void child_hang_up(child_process *child);

/* Hangs up, sends SIGTERM, and after `grace` seconds SIGKILL. Returns false if it outlives that by
 * another `grace`, as a process does that is stuck in a driver. */
bool child_stop(child_process *child, double grace);

/* Runs a child to its end, and appends what it wrote to `output`. `wait_status` may be NULL.
 * Stops it with FIRSTFAULT_ERR_TIMEOUT after `seconds`, or FIRSTFAULT_ERR_LIMIT past `limit` bytes.
 * A child that fails or crashes is not an error here: look at `*wait_status`. */
firstfault_status child_run(const child_plan *plan, double seconds, size_t limit, buffer *output,
                            int *wait_status, firstfault_error *err);
