"""Name the first fault of a training job. Importing this package imports no framework."""

from firstfault import _core, gpu_monitor
from firstfault._classify import classify, handle_gpu_errors
from firstfault._debug_utils import (
    DebugOption,
    DebugUnderflowOverflow,
    detect_overflow,
    get_abs_min_max,
)
from firstfault._doctor import check_nccl_version, doctor
from firstfault._errors import NonFiniteError
from firstfault._headroom import HeadroomReport, HeadroomRow
from firstfault._retry import retry_operation, shrink_on_oom
from firstfault._stats import Stats, stats
from firstfault._verdict import Verdict
from firstfault._watch import Watch, watch

__version__: str = _core.version

__all__ = [
    "DebugOption",
    "DebugUnderflowOverflow",
    "HeadroomReport",
    "HeadroomRow",
    "NonFiniteError",
    "Stats",
    "Verdict",
    "Watch",
    "check_nccl_version",
    "classify",
    "detect_overflow",
    "doctor",
    "get_abs_min_max",
    "gpu_monitor",
    "handle_gpu_errors",
    "retry_operation",
    "shrink_on_oom",
    "stats",
    "watch",
]
