"""Name the first fault of a training job. Importing this package imports no framework."""

from __future__ import annotations

import importlib
from typing import Any

from firstfault._core import version as __version__

_HOMES = {
    "Verdict": "_verdict",
    "stats": "_stats",
    "Stats": "_stats",
    "watch": "_watch",
    "Watch": "_watch",
    "NonFiniteError": "_errors",
    "DebugUnderflowOverflow": "_debug_utils",
    "DebugOption": "_debug_utils",
    "detect_overflow": "_debug_utils",
    "get_abs_min_max": "_debug_utils",
    "classify": "_classify",
    "handle_gpu_errors": "_classify",
    "retry_operation": "_retry",
    "shrink_on_oom": "_retry",
    "doctor": "_doctor",
    "check_nccl_version": "_doctor",
}

__all__ = ["__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'firstfault' has no attribute {name!r}")
    return getattr(importlib.import_module(f"firstfault.{_HOMES[name]}"), name)
