"""firstfault.stats beside a plain vectorised read, torch.aminmax and transformers' two helpers.

The contenders take turns on one tensor, and each is credited with its best time.
"""

from __future__ import annotations

import ctypes
import math
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from transformers import debug_utils

import firstfault
from firstfault import _core

MIB = 1 << 20
TARGET = 0.90
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
CASES = [  # name, bytes, threads, rounds, whether the target applies
    ("256 MiB, 1 thread", 256 * MIB, 1, 30, True),
    ("256 MiB, 2 threads", 256 * MIB, 2, 30, False),
    ("4 MiB (L3), 1 thread", 4 * MIB, 1, 300, False),
    ("256 KiB (L2), 1 thread", MIB // 4, 1, 3000, False),
]


def load_plain_read() -> Callable[[int, int, int], int]:
    program = shutil.which("firstfault")
    library = Path(program or ".").with_name("plain_read.so")
    if not library.exists():
        raise SystemExit("plain_read.so is not beside the CLI: run this through `make bench`")
    function = ctypes.CDLL(str(library)).plain_read
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint]
    function.restype = ctypes.c_uint64
    return function


def make_tensor(size: int, dtype: torch.dtype) -> torch.Tensor:
    """Normal values with some zeros. The extremes come last, so a short read misses them."""
    tile = torch.randn(1 << 16, generator=torch.Generator().manual_seed(0)).to(dtype)
    tile[::100] = 0
    tensor = tile.repeat(size // tile.nbytes) if size >= tile.nbytes else tile
    tensor[-1] = -1000
    return tensor


def best_times(contenders: list[Callable[[], object]], rounds: int) -> list[float]:
    best = [math.inf] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def compare(tensor: torch.Tensor, threads: int, rounds: int) -> list[float]:
    """Return the times of the plain read, firstfault, torch.aminmax and transformers."""
    plain_read = load_plain_read()
    address, size = tensor.data_ptr(), tensor.nbytes
    torch.set_num_threads(threads)

    found = firstfault.stats(tensor, max_threads=threads)
    assert (found.abs_max, found.zeros) == (1000, tensor.numel() - tensor.count_nonzero())
    words = tensor.view(torch.int64).numpy().view(np.uint64)
    assert plain_read(address, size, threads) == np.bitwise_or.reduce(words)

    def helpers() -> None:
        debug_utils.get_abs_min_max(tensor, "x")
        debug_utils.detect_overflow(tensor, "x")

    # PyTorch's idle threads spin for a while, so its contenders have rounds of their own.
    ours = [
        lambda: plain_read(address, size, threads),
        lambda: firstfault.stats(tensor, max_threads=threads),
    ]
    return [
        *best_times(ours, rounds),
        *best_times([lambda: torch.aminmax(tensor)], rounds // 3),
        *best_times([helpers], max(rounds // 30, 2)),
    ]


def main() -> None:
    print(f"Statistics kernel ({_core.kernel}): speed as a share of a plain read's")
    print(f"{'':29}{'read GB/s':>10}{'firstfault':>12}{'aminmax':>9}{'transformers':>14}  target")
    for case, size, threads, rounds, has_target in CASES:
        for name, dtype in DTYPES.items():
            read, *others = compare(make_tensor(size, dtype), threads, rounds)
            ours, aminmax, helpers = (read / each for each in others)
            verdict = f"  {TARGET:.0%}: {'met' if ours >= TARGET else 'MISSED'}" * has_target
            print(
                f"{case:24}{name:5}{size / read / 1e9:10.1f}"
                f"{ours:12.0%}{aminmax:9.0%}{helpers:14.1%}{verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
