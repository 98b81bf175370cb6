/* Waiting for a child and ending it. child_start.c starts it. */
#include "base/child.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

static const double FIRST_NAP = 100e-6, LONGEST_NAP = 0.02, STOP_GRACE = 0.2;

static bool reap(child_process *child)
{
    if (child->pid == 0)
        return true;
    int status;
    pid_t reaped = waitpid(child->pid, &status, WNOHANG);
    if (reaped == 0)
        return false;
    child->status = reaped > 0 ? status : -1;
    child->pid = 0;
    return true;
}

/* Polls, because SIGCHLD belongs to the program and older kernels have no pidfd. */
bool child_wait(child_process *child, double seconds)
{
    double deadline = clock_monotonic() + seconds, nap = FIRST_NAP;
    while (!reap(child)) {
        double left = deadline - clock_monotonic();
        if (left <= 0)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = (long)(fmin(nap, left) * 1e9)}, NULL);
        nap = fmin(2 * nap, LONGEST_NAP);
    }
    return true;
}

void child_signal(child_process *child, int number)
{
    if (!reap(child) && kill(-child->pid, number) != 0)
        kill(child->pid, number);
}

void child_hang_up(child_process *child)
{
    if (child->channel < 0)
        return;
    shutdown(child->channel, SHUT_RDWR); /* a fork of the caller may hold a copy */
    close(child->channel);
    child->channel = -1;
}

bool child_stop(child_process *child, double grace)
{
    child_hang_up(child);
    child_signal(child, SIGTERM);
    if (child_wait(child, grace))
        return true;
    child_signal(child, SIGKILL);
    return child_wait(child, grace);
}

/* Reads until the channel closes, the child ends, the deadline passes or there is too much. */
static void collect(child_process *child, double deadline, size_t most, buffer *output)
{
    bool ended = false;
    while (output->length <= most && !output->failed) {
        char block[4096];
        ssize_t length = read(child->channel, block, sizeof block);
        if (length > 0) {
            buffer_append(output, block, (size_t)length);
            continue;
        }
        double left = deadline - clock_monotonic();
        if (length == 0 || ended || left <= 0 || (errno != EAGAIN && errno != EINTR))
            return;
        /* A process that it left behind may keep the channel open. */
        struct pollfd readable = {.fd = child->channel, .events = POLLIN};
        ended = poll(&readable, 1, (int)ceil(fmin(left, 0.1) * 1000)) == 0 && reap(child);
    }
}

firstfault_status child_run(const child_plan *plan, double seconds, size_t limit, buffer *output,
                            int *wait_status, firstfault_error *err)
{
    double deadline = clock_monotonic() + seconds;
    child_process child;
    firstfault_status status = child_start(plan, &child, err);
    if (status != FIRSTFAULT_OK)
        return status;
    shutdown(child.channel, SHUT_WR);

    const char *name = plan->argv != NULL ? plan->argv[0] : "a child process";
    size_t most = limit > SIZE_MAX - output->length ? SIZE_MAX : output->length + limit;
    collect(&child, deadline, most, output);
    if (output->failed)
        status = error_no_memory(err);
    else if (output->length > most)
        status = error_set(err, FIRSTFAULT_ERR_LIMIT, NULL, "%s wrote over %zu bytes", name, limit);
    else if (!child_wait(&child, deadline - clock_monotonic()))
        status = error_set(err, FIRSTFAULT_ERR_TIMEOUT, NULL, "%s did not finish in %g s", name,
                           seconds);
    else if (wait_status != NULL)
        *wait_status = child.status;
    child_stop(&child, STOP_GRACE);
    return status;
}
