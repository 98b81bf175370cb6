"""`firstfault run` beside torchrun's own restarts, on a real two-rank job.

The cost to a healthy minute is put together from its parts, because two runs of a minute differ by
more than 1% anyway. `--minute` times such runs as well.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

DRILL = Path(__file__).resolve().parent.parent / "tests/run/jobs/drill.py"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
JOB = [str(DRILL), "--dir=checkpoints", "--steps=8", "--fault-rank=1", "--once"]
# Without this, torchrun's own restarts do not recover.
ENV = {**os.environ, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", "OMP_NUM_THREADS": "1"}
MIB = 1 << 20
STEPS_A_MINUTE = 1200
STEPPER = """
import time, torch
optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
def once():
    start = time.perf_counter()
    optimizer.step()
    return time.perf_counter() - start
print(sorted(once() for _ in range(900))[450])
"""


def guard(*flags: str) -> list[str]:
    return ["firstfault", "run", "--dir=run", "--backoff=0", *flags, "--"]


@contextlib.contextmanager
def fresh_folder() -> Iterator[None]:
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / MIB


def with_helpers(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


class Timeline:
    """Runs a command to its end, and notes when each line came and the memory at step 6."""

    def __init__(self, command: list[str]) -> None:
        self.started = time.time()
        self.lines: list[tuple[float, str]] = []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, text=True, env=ENV, **pipes) as job:
            for line in job.stdout:
                self.lines.append((time.time(), line))
                if "rank=0 step=6" in line:
                    pids = with_helpers(job.pid) if command[0] == "firstfault" else [job.pid]
                    self.memory = sum(map(resident_mib, pids))
        self.ended, self.status = time.time(), job.returncode
        self.fault = os.stat("checkpoints/fired").st_mtime

    def first(self, text: str, after: float = 0) -> float:
        return next(when for when, line in self.lines if text in line and when > after)

    def first_restarted_step(self) -> float:
        return self.first(" loss=", self.first("resumed from"))

    def weights(self) -> str:
        return next(line for _, line in self.lines if line.startswith("done "))


def attempts() -> list[dict]:
    return json.loads(Path("run/report.json").read_text())["attempts"]


def row(name: str, ours: str, theirs: str = "", target: str = "") -> None:
    print(f"{name:44}{ours:>12}{theirs:>12}  {target}".rstrip(), flush=True)


def kill() -> float:
    """Returns how long the job takes to start."""
    with fresh_folder():
        theirs = Timeline([*TORCHRUN, "--max-restarts=1", *JOB, "--fault=kill"])
    with fresh_folder():
        ours = Timeline([*guard("--restarts=1"), *TORCHRUN, *JOB, "--fault=kill"])
        failed, second = attempts()
        records = Path("run/attempt-2/ranks").glob("*.jsonl")
        events = [json.loads(line) for path in records for line in path.read_text().splitlines()]
    assert (failed["cause"], failed["rank"], ours.weights()) == ("app.crash", 1, theirs.weights())
    verdict, step = ours.first("firstfault: app.crash"), ours.first_restarted_step()
    spawned = max(event["time"] for event in events if event["event"] == "start")
    joined = max(event["time"] for event in events if event["event"] == "rank")
    row("kill to verdict", f"{verdict - ours.fault:.2f} s")
    row("job's exit to verdict", f"{verdict - failed['ended']:.3f} s", "", "under 1 s")
    their_step = theirs.first_restarted_step() - theirs.fault
    row("kill to first restarted step", f"{step - ours.fault:.2f} s", f"{their_step:.2f} s")
    row("  torchrun notices and exits", f"{failed['ended'] - ours.fault:.2f} s")
    row("  firstfault judges and starts it again", f"{second['started'] - failed['ended']:.2f} s")
    row("  torchrun imports torch and starts ranks", f"{spawned - second['started']:.2f} s")
    row("  the ranks import torch and meet", f"{joined - spawned:.2f} s")
    row("  they resume and make a step", f"{step - joined:.2f} s")
    row(
        "resident memory, helpers included",
        f"{ours.memory:.1f} MiB",
        f"{theirs.memory:.0f} MiB",
        "at most 16 MiB",
    )
    return ours.first(" loss=") - ours.started


def hang(limit: int) -> None:
    with fresh_folder():
        theirs = Timeline([*TORCHRUN, *JOB, "--fault=hang", f"--timeout={limit}"])
    with fresh_folder():
        ours = Timeline([*guard(f"--hang-timeout={limit}"), *TORCHRUN, *JOB, "--fault=hang"])
        (failed,) = attempts()
    assert (failed["cause"], failed["rank"], theirs.status) == ("collective.timeout", 1, 1)
    times = (f"{each.ended - each.fault:.2f} s" for each in (ours, theirs))
    row(f"hang to end, with a limit of {limit} s", *times, "gloo's own default is 1800 s")


def best_seconds(command: list[str], rounds: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=ENV)
        return time.perf_counter() - start

    return min(once() for _ in range(rounds))


def relay() -> None:
    lines = (f"rank={i % 8} step={i} loss={1 / (i + 1):.4f} lr=3.0e-04\n" for i in range(400_000))
    with fresh_folder():
        size = Path("log").write_text("".join(lines)) * 16
        source = ["cat", *["log"] * 16]
        counted = subprocess.run(
            ["sh", "-c", '"$@" | wc -c', "sh", *guard(), *source], capture_output=True
        )
        assert int(counted.stdout) == size
        ours = size / best_seconds([*guard(), *source], 2) / 1e6
    row("relay, kept and diagnosed", f"{ours:.0f} MB/s", "", "at least 200 MB/s")


def idle_share() -> float:
    """The supervisor's share of one core while the job is quiet."""
    with subprocess.Popen([*guard(), "sh", "-c", "echo; sleep 3"], stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        stats = [Path(f"/proc/{pid}/schedstat") for pid in with_helpers(job.pid)]
        before = sum(int(path.read_text().split()[0]) for path in stats)
        time.sleep(2)
        return (sum(int(path.read_text().split()[0]) for path in stats) - before) / 2e9


def overhead() -> None:
    nothing, stepper = [sys.executable, "-c", "pass"], [sys.executable, "-c", STEPPER]
    with fresh_folder():
        fixed = best_seconds([*guard(), *nothing], 5) - best_seconds(nothing, 5)
        step = float(subprocess.check_output([*guard(), *stepper]))
        step -= float(subprocess.check_output(stepper))
        idle = idle_share()
    total = fixed + STEPS_A_MINUTE * max(step, 0) + 60 * idle
    row(f"added to a healthy minute of {STEPS_A_MINUTE} steps", f"{total / 60:.2%}", "", "under 1%")
    row("  checks, start and end", f"{fixed * 1e3:.0f} ms")
    row("  each step", f"{step * 1e6:.0f} us")
    row("  the supervisor's share of a core", f"{idle:.3%}")


def minute() -> None:
    job = [*TORCHRUN, str(DRILL), "--dir=checkpoints", "--steps=1000", "--save-every=100"]
    times = []
    for command in ([*guard(), *job], job):
        with fresh_folder():
            times.append(best_seconds(command, 1))
    row("a healthy run", *(f"{each:.2f} s" for each in times), f"{times[0] / times[1] - 1:+.2%}")


def main() -> None:
    if not shutil.which("firstfault"):
        raise SystemExit("firstfault is not on PATH: run this through `make bench`")
    row("", "firstfault", "torchrun", "target")
    start_seconds = kill()
    hang(int(start_seconds * 1.5) + 1)  # the job is silent while it starts
    relay()
    overhead()
    if "--minute" in sys.argv:
        minute()


if __name__ == "__main__":
    main()
