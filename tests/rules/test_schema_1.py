from pathlib import Path

import pytest

RULES = Path(__file__).with_name("schema-1.yaml")
QUOTA = "project speech is over its allocation at step 7 on rank 2\n"
LOST = "in launch_kernel\nthe context was lost\n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (QUOTA, {"rank": 2, "step": 7, "summary": "project speech is {full}"}),
        (QUOTA, {"cause": "host.disk-full", "advice": ["Run `storage-request speech`."]}),
        ("DRILL " + QUOTA, {"cause": "none"}),
        ("soft limit: " + QUOTA, {"cause": "none"}),
        (LOST, {"confidence": "low", "sticky": True, "candidates": ["gpu.thermal", "gpu.lost"]}),
        ("the context was lost\n", {"cause": "none"}),
        ("a fan has stopped\n" + LOST, {"cause": "gpu.thermal"}),
        ("partner hung up\n", {"cause": "collective.peer-lost", "confidence": "low"}),
        ("gpuwatch: code 48\n", {"cause": "gpu.ecc"}),
        ("mount-probe: Stale file handle\n", {"cause": "none"}),
        (QUOTA + "site epilog says well done\n", {"cause": "none"}),
    ],
)
def test_a_rule_file_of_schema_1_means_what_it_did(verdict_of, log, expected):
    verdict = verdict_of("why", "--rules", RULES, "-", input=log)
    assert {key: verdict[key] for key in expected} == expected
