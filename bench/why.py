"""`firstfault why` beside ripgrep on a large log, and its memory and time on awkward ones.

Each log ends in one real fault, which the verdict must name before its time counts.
"""

from __future__ import annotations

import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

MB = 1_000_000
MEMORY_TARGET = 64
WORDS = (
    "error|exception|traceback|timeout|fatal|abort|killed|segfault|xid|out of memory|failed|warn"
)
FAULT = b"[rank5]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
PEER_LOST = (
    "[rank{}]: RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] "
    "Connection closed by peer [10.0.0.7]:{}\n"
)


def healthy_lines(seed: int = 0) -> Iterator[str]:
    """Megatron's progress lines among NCCL's INFO lines."""
    draw = random.Random(seed)
    for step in range(1, 10**9):
        yield (
            f" [2025-03-04 11:{step // 60 % 60:02}:{step % 60:02}] iteration {step:8}/  500000 | "
            f"consumed samples: {step * 1024:12} | elapsed time per iteration (ms): "
            f"{draw.uniform(900, 1100):.1f} | learning rate: 3.000000E-04 "
            f"| global batch size:  1024 | lm loss: {draw.uniform(1, 3):.6E} | loss scale: 1.0 "
            f"| grad norm: {draw.random():.3f} "
            "| number of skipped iterations:   0 | number of nan iterations:   0 |\n"
        )
        gpu, node, channel = draw.randrange(8), draw.randrange(64), draw.randrange(32)
        start = f"gpu-{node:03}:{4000 + gpu}:{4100 + gpu} [{gpu}] NCCL INFO "
        rank = node * 8 + gpu
        link = f"{rank}[{gpu}] -> {rank + 8}[{gpu}]"
        yield f"{start}Channel {channel:02}/0 : {link} [send] via NET/IB/{gpu}/GDRDMA\n"
        yield (
            f"{start}AllReduce: opCount {step:x} sendbuff 0x7f{draw.getrandbits(40):010x} recvbuff "
            f"0x7f{draw.getrandbits(40):010x} count 2621440 datatype 9 op 0 root 0 comm 0x55d0c3a0 "
            "[nranks=512] stream 0x55d0b910\n"
        )
        if step % 16 == 0:
            yield f"{start}Connected all rings, use ring PXN 0 GDR 1\n"
            yield f"{start}comm 0x55d0c3a0 rank {rank} nranks 512 cudaDev {gpu} - Init COMPLETE\n"


def healthy_bytes(size: int) -> bytes:
    text = bytearray()
    lines = healthy_lines()
    while len(text) < size:
        text += next(lines).encode()
    return bytes(text)


@dataclass
class Run:
    seconds: float
    mebibytes: float
    output: bytes


def measure(command: list[str], feed: Iterable[bytes] = ()) -> Run:
    """GNU time reports the peak: a child of Python would start with Python's own."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        timed = ["time", "--format=%M", "--quiet", f"--output={peak.name}", *command]
        with subprocess.Popen(timed, stdin=subprocess.PIPE, stdout=output) as process:
            assert process.stdin is not None
            process.stdin.writelines(feed)
        seconds = time.perf_counter() - start
        output.seek(0)
        return Run(seconds, int(peak.read()) / 1024, output.read())


def why(path: Path | str, feed: Iterable[bytes] = ()) -> Run:
    run = measure(["firstfault", "why", "--json", str(path)], feed)
    verdict = json.loads(run.output)
    assert (verdict["cause"], verdict["rank"]) == ("gpu.oom", 5), verdict
    return run


def best(runs: Iterable[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)


def row(name: str, run: Run, target: str) -> None:
    print(f"{name:34}{run.seconds:9.3f} s{run.mebibytes:8.1f} MiB   {target}")


def race(log: Path) -> None:
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    rounds = [(why(log), measure(["rg", "--no-unicode", "-ic", WORDS, str(log)])) for _ in range(7)]
    os.sched_setaffinity(0, cpus)
    ours, theirs = best(pair[0] for pair in rounds), best(pair[1] for pair in rounds)
    speed = log.stat().st_size / ours.seconds / 1e9
    row("400 MB, one core", ours, f"{speed:.2f} GB/s (target 1)")
    row("  rg with a dozen words", theirs, f"{theirs.seconds / ours.seconds:.2f}x ours (target 1)")


def main() -> None:
    for tool in ("firstfault", "rg", "time"):
        if shutil.which(tool) is None:
            raise SystemExit(f"{tool} is not on PATH")
    block = healthy_bytes(4 * MB)
    limit = f"(target {MEMORY_TARGET} MiB)"
    print("firstfault why")
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "train.log")
        with log.open("wb") as file:
            file.writelines([*repeat(block, 100), FAULT])
        race(log)
        log.write_bytes(block[: block.index(b"\n", 10_000) + 1] + FAULT)
        row("10 kB", best(why(log) for _ in range(20)), "(target 0.020 s)")
        row("4 GB from a pipe", why("-", chain(repeat(block, 1000), [FAULT])), limit)
        one_line = block.replace(b"\n", b" ")
        row("one line of 200 MB", why("-", [*repeat(one_line, 50), FAULT]), limit)
        errors = "".join(PEER_LOST.format(6 + i % 4096, i) for i in range(10_000)).encode()
        row("a million error lines", why("-", [*repeat(errors, 100), FAULT]), limit)
        log.unlink()
        start = block[: block.index(b"\n", 4000) + 1]
        for rank in range(16_384):
            end = FAULT if rank == 5 else PEER_LOST.format(rank, 5000).encode()
            Path(scratch, f"rank{rank}.log").write_bytes(start + end)
        row("16,384 files", why(scratch), "(target: seconds)")


if __name__ == "__main__":
    main()
