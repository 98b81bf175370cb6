"""examples/gpu_health.c, which uses only the public header and the shared library."""

import shutil
import subprocess

import pytest

from gpu.fake_nvml import CONSUMER, uuid

EXAMPLE = shutil.which("example_gpu_health")
pytestmark = pytest.mark.skipif(not EXAMPLE, reason="the examples are not built")


def test_it_prints_each_gpu(fake):
    shown = subprocess.check_output([EXAMPLE], env=fake(profile=CONSUMER).environ(), text=True)
    readings = "temperature=45 utilization=37 ecc_uncorrected=unknown"
    assert shown.splitlines() == [f"{uuid(gpu)} {readings}" for gpu in range(2)]


def test_it_stops_at_a_double_bit_error(fake):
    driver = fake()
    options = {"env": driver.environ(), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([EXAMPLE, "60"], **options) as example:
        example.stdout.readline()
        driver.double_bit_error(1)
        last_lines = example.stdout.read().splitlines()[-2:]
    assert example.returncode == 1
    assert last_lines == ["gpu.ecc: GPU 1: double-bit ECC error (Xid 48)", f"exclude {uuid(1)}"]
