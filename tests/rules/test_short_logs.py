"""The ways in which each cause appears, across frameworks and years, and healthy lookalikes."""

from collections import defaultdict
from pathlib import Path

import pytest

PREFIXES = {
    "{traceback}": 'Traceback (most recent call last):\n  File "train.py", line 9, in main',
    "{nccl}": "gpu7:311:390 [1]",
    "{nccl-warn}": "gpu7:311:390 [1] init.cc:91 NCCL WARN",
    "{tensorflow}": "2020-03-01 10:00:01.123456: E tensorflow/stream_executor/cuda_driver.cc:313]",
    "{kernel}": "[ 9021.660412]",
}


def logs_by_cause():
    text = Path(__file__).with_name("short_logs.txt").read_text(encoding="utf-8")
    for name, prefix in PREFIXES.items():
        text = text.replace(name, prefix)
    logs = defaultdict(list)
    for entry in text.split("\n== ")[1:]:
        cause, log = entry.split("\n", 1)
        logs[cause].append(log)
    return logs


LOGS = logs_by_cause()


@pytest.mark.parametrize("cause", LOGS)
def test_each_short_log_gets_its_cause(verdict_of, cause):
    said = {log: verdict_of("why", "-", input=log)["cause"] for log in LOGS[cause]}
    assert {log: other for log, other in said.items() if other != cause} == {}
