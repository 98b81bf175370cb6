"""The cost of `firstfault monitor` on 8 fake GPUs at one sample a second, and its delay."""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from gpu.fake_nvml import FakeNvml, uuid
from gpu.live import children_of

GPUS, SAMPLES, INTERVAL = 8, 10, 1.0
CPU_TARGET, MEMORY_TARGET = 0.005, 10

# The monitor's main readings, as a script of one's own would take them with NVIDIA's binding.
PYNVML_LOOP = """
import json, time
from pynvml import *
nvmlInit()
gpus = [nvmlDeviceGetHandleByIndex(i) for i in range(nvmlDeviceGetCount())]
while True:
    readings = [{
        "uuid": nvmlDeviceGetUUID(gpu),
        "utilization": nvmlDeviceGetUtilizationRates(gpu).gpu,
        "memory": nvmlDeviceGetMemoryInfo(gpu).used,
        "temperature": nvmlDeviceGetTemperature(gpu, 0),
        "power": nvmlDeviceGetPowerUsage(gpu),
        "throttle": nvmlDeviceGetCurrentClocksEventReasons(gpu),
        "ecc": [nvmlDeviceGetTotalEccErrors(gpu, a, b) for a in (0, 1) for b in (0, 1)],
        "rows": nvmlDeviceGetRemappedRows(gpu),
        "pcie": nvmlDeviceGetPcieReplayCounter(gpu),
    } for gpu in gpus]
    print(json.dumps({"type": "sample", "gpus": readings}), flush=True)
    time.sleep(1)
"""


def start(command: list[str], driver: FakeNvml) -> subprocess.Popen[str]:
    return subprocess.Popen(command, env=driver.environ(), stdout=subprocess.PIPE, text=True)


def next_record(process: subprocess.Popen[str], kind: str) -> dict[str, Any]:
    assert process.stdout is not None
    return next(record for record in map(json.loads, process.stdout) if record["type"] == kind)


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def cost(command: list[str], driver: FakeNvml) -> tuple[float, float]:
    """Return the share of a core and the peak MiB of the process and its children together."""
    with start(command, driver) as process:
        try:
            sample = next_record(process, "sample")
            assert [gpu["uuid"] for gpu in sample["gpus"]] == [uuid(i) for i in range(GPUS)]
            pids = [process.pid, *children_of(process.pid)]
            began, used = time.monotonic(), sum(map(cpu_seconds, pids))
            for _ in range(SAMPLES):
                next_record(process, "sample")
            share = (sum(map(cpu_seconds, pids)) - used) / (time.monotonic() - began)
            return share, sum(map(peak_mib, pids))
        finally:
            process.terminate()


def slowest_report(driver: FakeNvml, fail: Callable[[int], None]) -> float:
    """Fail each GPU in turn, at a random moment, and return the longest wait for its verdict."""
    moments, slowest = random.Random(0), 0.0
    with start(["firstfault", "monitor"], driver) as process:
        try:
            next_record(process, "sample")
            for gpu in range(GPUS):
                time.sleep(moments.uniform(0, INTERVAL))
                began = time.monotonic()
                fail(gpu)
                verdict = next_record(process, "verdict")
                slowest = max(slowest, time.monotonic() - began)
                assert (verdict["cause"], verdict["gpu"]) == ("gpu.ecc", uuid(gpu))
        finally:
            process.terminate()
    return slowest


def against(target: str, met: bool) -> str:
    return f"  {target}: {'met' if met else 'MISSED'}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        quiet, events, counters = (FakeNvml(folder, gpus=GPUS) for _ in range(3))
        share, mib = cost(["firstfault", "monitor", "--textfile", f"{folder}/gpu.prom"], quiet)
        their_share, their_mib = cost([sys.executable, "-c", PYNVML_LOOP], quiet)
        waits = {
            "Xid 48": slowest_report(events, lambda gpu: events.xid(gpu, 48)),
            "a counter": slowest_report(counters, lambda gpu: counters.set(gpu, ecc_uncorrected=1)),
        }
    print(f"Monitor: {GPUS} fake GPUs, one sample a second, JSON lines and a textfile")
    print(f"{'':32}{'firstfault':>11}{'pynvml loop':>13}  target")
    met = against(f"{CPU_TARGET:.1%}", share < CPU_TARGET)
    print(f"{'share of a core':32}{share:11.3%}{their_share:13.3%}{met}")
    met = against(f"{MEMORY_TARGET} MiB", mib < MEMORY_TARGET)
    print(f"{'peak MiB, with the sampler':32}{mib:11.1f}{their_mib:13.1f}{met}")
    for name, seconds in waits.items():
        met = against(f"{INTERVAL:g} s", seconds <= INTERVAL)
        print(f"{'slowest report of ' + name + ', s':32}{seconds:11.2f}{'':13}{met}")


if __name__ == "__main__":
    main()
