"""`firstfault run --watch`: the gate, with no change to the job's code."""

from __future__ import annotations

import sys
from collections.abc import Callable


def install(trace_until: int | None, on_step: Callable[[int], None] | None) -> None:
    """Watch every model that this process goes on to train. Call it once torch is imported.

    Args:
        trace_until: The last step to trace, counting from 0, or None to trace none.
        on_step: Called with the number of each step as it ends.
    """
    try:
        from firstfault._torch import job
        from firstfault._torch.discovery import Discovery

        job.supervision.traced = () if trace_until is None else range(trace_until + 1)
        job.supervision.on_step = on_step
        Discovery()
    except Exception as error:
        print(f"firstfault: this process is not watched: {error!r}", file=sys.stderr)
