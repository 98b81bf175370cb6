"""`firstfault scan` beside loading a checkpoint in Python and calling isfinite.

The 2 GB file is in the page cache. Python is timed without its start-up and imports; the CLI is
timed as a whole process. Both may use every CPU, and each is credited with its best time.
"""

from __future__ import annotations

import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch

TARGET_RATIO, TARGET_MIB = 5, 128
FILE_BYTES, TENSORS, ROUNDS = 2_000_000_000, 120, 3
PLANTED = f"layer.{TENSORS - 1}.weight"

State = dict[str, torch.Tensor]
CASES = [  # file, dtype, how to save, how to load, whether the target applies
    (
        "f32.safetensors",
        torch.float32,
        safetensors.torch.save_file,
        safetensors.torch.load_file,
        True,
    ),
    (
        "bf16.safetensors",
        torch.bfloat16,
        safetensors.torch.save_file,
        safetensors.torch.load_file,
        True,
    ),
    ("f32.pt", torch.float32, torch.save, torch.load, False),
]


def make_state(dtype: torch.dtype) -> State:
    """The last value of one tensor is a NaN, so a short read misses it."""
    tile = (torch.randn(FILE_BYTES // TENSORS // dtype.itemsize) * 0.02).to(dtype)
    state = {f"layer.{n}.weight": tile.clone() for n in range(TENSORS)}
    state[PLANTED][-1] = math.nan
    return state


def with_python(path: Path, load: Callable[[Path], State]) -> list[str]:
    return [name for name, tensor in load(path).items() if not torch.isfinite(tensor).all()]


def with_firstfault(path: Path) -> list[str]:
    done = subprocess.run(["firstfault", "scan", "--json", path], capture_output=True, check=False)
    return [finding["layer"] for finding in json.loads(done.stdout)["findings"]]


def peak_mib(path: Path) -> float:
    """From /proc, since a child's rusage starts at the size of this large process."""
    peak = 0
    with subprocess.Popen(["firstfault", "scan", path], stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            if "VmHWM:" in status and "firstfault" in status.partition("\n")[0]:
                peak = int(status.split("VmHWM:")[1].split()[0])
    return peak / 1024


def timed(contender: Callable[..., list[str]], *args: object) -> float:
    start = time.perf_counter()
    found = contender(*args)
    seconds = time.perf_counter() - start
    if found != [PLANTED]:
        raise SystemExit(f"{contender.__name__} found {found}, not {PLANTED}")
    return seconds


def main() -> None:
    cpus = len(os.sched_getaffinity(0))
    torch.set_num_threads(cpus)
    print(f"2 GB in the page cache, {cpus} CPUs")
    print(f"{'file':18}{'scan':>9}{'Python':>9}{'ratio':>8}{'memory':>11}  target")
    for name, dtype, save, load, has_target in CASES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            save(make_state(dtype), path)
            ours = theirs = math.inf
            for _ in range(ROUNDS):
                ours = min(ours, timed(with_firstfault, path))
                theirs = min(theirs, timed(with_python, path, load))
            memory = peak_mib(path)
        met = "met" if theirs / ours >= TARGET_RATIO and memory <= TARGET_MIB else "MISSED"
        target = f"{TARGET_RATIO}x, {TARGET_MIB} MiB: {met}" if has_target else "none (CRCs too)"
        print(
            f"{name:18}{ours:8.2f}s{theirs:8.2f}s{theirs / ours:7.1f}x{memory:7.1f} MiB  {target}"
        )


if __name__ == "__main__":
    main()
