/* The quick checks of the node, before the first attempt. */
#pragma once

#include "supervise/attempt.h"

/* Says what matters, and keeps the rest in `run->preconditions`. Under --strict, `*refusal` is set
 * to the verdict if the job must not start. A check that cannot run never stops it. */
void preflight(run_context *run, firstfault_verdict **refusal);
