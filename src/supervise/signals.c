#include "supervise/signals.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

static const int watched[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

/* Slurm and systemd signal one process after another, so the witness waits for its turn. */
enum { WITNESS_WAIT_MS = 100, WITNESS_DEADLINE_MS = 2000 };

bool signals_ask_for_the_end(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

static bool take_pending(int number, long milliseconds)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){.tv_nsec = milliseconds * 1000000}) > 0;
}

static _Noreturn void bear_witness(int channel)
{
    process_become_helper("ff-witness", channel);
    for (unsigned char number; recv(channel, &number, 1, 0) == 1;) {
        unsigned char seen = take_pending(number, WITNESS_WAIT_MS) ? number : 0;
        send(channel, &seen, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

firstfault_status signals_open(signal_relay *signals, firstfault_error *err)
{
    *signals = (signal_relay){.witness_channel = -1};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        struct sigaction now;
        /* A shell ignores SIGINT in a background command, whose own handler may still want it. */
        if (sigaction(watched[i], NULL, &now) == 0 &&
            (now.sa_handler != SIG_IGN || watched[i] != SIGHUP))
            sigaddset(&set, watched[i]);
    }
    signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->fd < 0)
        return error_from_errno(err, "cannot watch for signals");
    sigaddset(&set, SIGPIPE); /* these two come back from write() as errors */
    sigaddset(&set, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &set, &signals->original);
    signal(SIGCHLD, SIG_DFL); /* ignored, it would discard the job's exit status */

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        signals->witness = fork();
        if (signals->witness == 0)
            bear_witness(ends[1]);
        close(ends[1]);
        signals->witness_channel = ends[0];
    }
    return FIRSTFAULT_OK;
}

void signals_close(signal_relay *signals)
{
    if (signals->witness > 0 && kill(signals->witness, SIGKILL) == 0)
        waitpid(signals->witness, NULL, 0);
    if (signals->witness_channel >= 0)
        close(signals->witness_channel);
    close(signals->fd);
    free(signals->told.items);
}

static bool was_sent_to_the_group(const signal_relay *signals, int number)
{
    unsigned char byte = (unsigned char)number;
    struct pollfd answer = {signals->witness_channel, POLLIN};
    bool seen = send(answer.fd, &byte, 1, MSG_NOSIGNAL) == 1 &&
                poll(&answer, 1, WITNESS_DEADLINE_MS) == 1 && recv(answer.fd, &byte, 1, 0) == 1 &&
                byte == number;
    if (seen) /* timeout(1) signals its child and then the group */
        take_pending(number, 0);
    return seen;
}

static bool handles(const process_info *process, int number)
{
    /* A shell that waits for a command catches SIGINT only to act on it afterwards. */
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh"};
    for (size_t i = 0; number == SIGINT && i < COUNT_OF(shells); i++)
        if (strcmp(process->name, shells[i]) == 0)
            return false;
    return process->caught >> (number - 1) & 1;
}

static void remember(process_list *list, const process_info *process)
{
    if (ARRAY_MAKE_ROOM(list))
        list->items[list->count++] = *process;
}

/* A process with a handler answers for those below it. Any other cannot pass the signal on, so we
 * do. SIGUSR1 and SIGUSR2 are messages, which would only kill a wrapper script or torchrun on
 * their way to the ranks. */
static void forward(signal_relay *signals, const keeper *job, int number, bool group_has_it)
{
    process_list all = {0}, passed = {0};
    process_descendants(job->pid, &all);
    bool ends = signals_ask_for_the_end(number), delivered = false;
    for (size_t i = 0; i < all.count; i++) {
        const process_info *process = &all.items[i];
        bool has_it = group_has_it && process->group == getpgrp();
        bool is_due = process->pid == job->command ||
                      (job->exited && process->parent == job->pid) ||
                      process_find(&passed, process->parent) != NULL;
        if (is_due && !has_it && (ends || handles(process, number))) {
            kill(process->pid, number);
            has_it = true;
        }
        /* Under a broadcast, those outside the group may well have had it too. */
        if (is_due && !handles(process, number) && !(group_has_it && process->group == getpgrp()))
            remember(&passed, process);
        if (has_it && ends)
            remember(&signals->told, process);
        delivered |= has_it;
    }
    if (!delivered && !job->exited)
        kill(job->command, number);
    free(all.items);
    free(passed.items);
}

int signals_next(signal_relay *signals, const keeper *job)
{
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof info) != sizeof info)
        return 0;
    int number = (int)info.ssi_signo;
    if (number == SIGWINCH) /* the terminal tells the job itself */
        return number;
    signals->last = number;
    if (signals_ask_for_the_end(number)) {
        signals->ended_by = number;
        signals->ended_at = clock_unix();
    }
    bool group_has_it = was_sent_to_the_group(signals, number);
    if (job != NULL && job->channel >= 0)
        forward(signals, job, number, group_has_it);
    return number;
}

bool signals_pause(signal_relay *signals, double seconds)
{
    double end = clock_monotonic() + seconds;
    for (;;) {
        while (signals_next(signals, NULL) != 0)
            continue;
        double left = end - clock_monotonic();
        if (signals->ended_by != 0 || left <= 0)
            return signals->ended_by == 0;
        poll(&(struct pollfd){signals->fd, POLLIN}, 1, left > 60 ? 60000 : (int)(left * 1000) + 1);
    }
}
