"""How long the checks of a node take, and the comparison of 1,024 nodes' records.

No peer makes these checks, so each time stands beside that of the plain way to its raw material.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from gpu.fake_nvml import FakeNvml

NODES = 1024
ODD_NODE = "node-700"
JOB = {
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "29731",
    "RANK": "0",
    "LOCAL_RANK": "0",
    "WORLD_SIZE": "8",
    "NCCL_DEBUG": "WARN",
    "NCCL_CROSS_NIC": "1",
    "NCCL_SOCKET_IFNAM": "eth0",
    "TORCH_NCCL_ASYNC_ERROR_HANDLING": "1",
}
ASK_TORCH = "import torch; print(torch.__version__, torch.version.cuda)"
LOAD_RECORDS = """
import json, pathlib, sys
[json.loads(path.read_bytes()) for path in pathlib.Path(sys.argv[1]).iterdir()]
"""


def answer(command: Sequence[str], env: dict[str, str]) -> Any:
    return json.loads(subprocess.run(command, env=env, capture_output=True, check=False).stdout)


def median_seconds(command: Sequence[str], env: dict[str, str], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, env=env, capture_output=True, check=False)
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def write_records(record: Any, folder: Path) -> None:
    folder.mkdir()
    driver = record["node"]["facts"]["driver"]
    for number in range(NODES):
        name = record["node"]["name"] = f"node-{number}"
        record["node"]["facts"].update(
            rank=str(number), driver="535.54.03" if name == ODD_NODE else driver
        )
        (folder / f"{name}.doctor.json").write_text(json.dumps(record, indent=2))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        env = FakeNvml(scratch, gpus=8).environ(**JOB)
        full = ["firstfault", "doctor", "--json", "--python", sys.executable]
        quick = [*full, "--quick"]
        nodes = os.path.join(scratch, "nodes")
        compare = ["firstfault", "why", "--json", nodes]

        record = answer(quick, env)
        assert record["cause"] == "none", record["summary"]
        assert record["node"]["facts"]["gpus"] == "8"
        assert record["node"]["facts"]["framework"].startswith("PyTorch")
        assert any("did you mean" in item["summary"] for item in record["findings"])
        write_records(answer(full, env), Path(nodes))
        assert answer(compare, env)["host"] == ODD_NODE

        importing = median_seconds([sys.executable, "-c", ASK_TORCH], env, 3)
        loading = median_seconds([sys.executable, "-c", LOAD_RECORDS, nodes], env, 5)
        rows = [
            (
                "quick checks, 8 fake GPUs",
                median_seconds(quick, env, 21),
                0.2,
                importing,
                "import torch",
            ),
            ("all checks", median_seconds(full, env, 21), None, importing, "import torch"),
            (
                f"compare {NODES:,} records",
                median_seconds(compare, env, 5),
                2,
                loading,
                "json.loads alone",
            ),
        ]
    print(f"{'':28}{'ms':>8}{'target':>8}  ratio to the plain way")
    for name, seconds, target, plain, plain_name in rows:
        goal = f"{target * 1e3:.0f}" if target else ""
        missed = "  MISSED" if target and seconds >= target else ""
        print(
            f"{name:28}{seconds * 1e3:8.1f}{goal:>8}  {seconds / plain:.3f} x {plain_name}{missed}"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
