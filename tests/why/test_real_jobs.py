"""Logs of real runs of a small gloo job, each labelled with the fault that was caused in it."""

import csv
from pathlib import Path

import pytest

JOBS = Path(__file__).with_name("jobs")
LABELS = list(csv.DictReader((JOBS / "labels.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("label", LABELS, ids=lambda label: label["job"])
def test_names_the_fault_that_was_caused(verdict_of, label):
    verdict = verdict_of("why", JOBS / label["job"])
    assert verdict["cause"] in label["causes"].split(",")
    if label["rank"] != "-":
        assert verdict["rank"] == int(label["rank"])
