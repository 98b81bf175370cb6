#include "monitor_hook.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "output.h"

static const double GRACE = 0.5;

void monitor_hook_add(monitor_hook *hook, const char *verdict)
{
    if (hook->command != NULL && !string_list_add(&hook->verdicts, verdict))
        cli_complain("cannot run the --on-fault command: out of memory");
}

static bool still_runs(monitor_hook *hook)
{
    if (hook->child.pid == 0)
        return false;
    if (child_wait(&hook->child, 0)) {
        int status = hook->child.status;
        if (status > 0)
            cli_complain("the --on-fault command ended with status %d",
                         WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        return false;
    }
    if (clock_monotonic() < hook->deadline)
        return true;
    cli_complain("stopping the --on-fault command, which has run for %g s", hook->timeout);
    child_stop(&hook->child, GRACE);
    hook->child = CHILD_NONE;
    return false;
}

bool monitor_hook_tend(monitor_hook *hook)
{
    while (!still_runs(hook)) {
        if (hook->started == hook->verdicts.count) {
            string_list_free(&hook->verdicts);
            hook->started = 0;
            return false;
        }
        child_plan plan = {.argv = (const char *[]){"/bin/sh", "-c", hook->command, NULL},
                           .input = hook->verdicts.items[hook->started++],
                           .shares_stderr = true};
        firstfault_error err;
        if (child_start(&plan, &hook->child, &err) == FIRSTFAULT_OK)
            child_hang_up(&hook->child);
        else
            cli_complain("--on-fault: %s", err.message);
        hook->deadline = clock_monotonic() + hook->timeout;
    }
    return true;
}

void monitor_hook_free(monitor_hook *hook)
{
    if (hook->child.pid != 0)
        child_stop(&hook->child, GRACE);
    string_list_free(&hook->verdicts);
}
