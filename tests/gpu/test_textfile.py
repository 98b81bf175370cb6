"""`monitor --textfile`."""

import os
import re
import shutil
import subprocess

import pytest

from gpu.fake_nvml import CONSUMER, H100, MIG, V100, uuid
from gpu.live import eventually


def values_of(path, gpu):
    pattern = rf'^(\w+)\{{gpu="{gpu}",.*\}} (\S+)$'
    return {name: float(value) for name, value in re.findall(pattern, path.read_text(), re.M)}


def test_names_and_units_are_dcgm_exporters(fake, check, tmp_path):
    driver, path = fake(), tmp_path / "gpu.prom"
    driver.set(1, remap_failed=1, ecc_corrected=6, ecc_uncorrected_lifetime=4, pcie_replays=8)
    check(driver, "--textfile", path)
    expected = {
        "DCGM_FI_DEV_GPU_TEMP": 45,
        "DCGM_FI_DEV_GPU_UTIL": 37,
        "DCGM_FI_DEV_FB_USED": 2048,
        "DCGM_FI_DEV_POWER_USAGE": 312.5,
        "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": 9_000_000_000,
        "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL": 6,
        "DCGM_FI_DEV_ECC_DBE_AGG_TOTAL": 4,
        "DCGM_FI_DEV_ROW_REMAP_FAILURE": 1,
        "firstfault_gpu_pcie_replays_total": 8,
        "firstfault_gpu_fault": 1,
    }
    assert expected.items() <= values_of(path, 1).items()
    assert values_of(path, 0)["firstfault_gpu_fault"] == 0
    assert "DCGM_FI_DEV_RETIRED_DBE" not in path.read_text()
    assert f'UUID="{uuid(1)}"' in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o644


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
@pytest.mark.parametrize(
    ("profile", "values"),
    [
        (H100, {"name": 'a "quoted" \\ name\x1b'}),
        (CONSUMER, {}),
        (V100, {"retirement_pending": 1}),
        (MIG, {}),
        (H100, {"handle": 15}),
        (H100, {"nvmlInit": 18}),
    ],
)
def test_promtool_has_no_complaint(fake, check, tmp_path, profile, values):
    driver, path = fake(profile=profile), tmp_path / "gpu.prom"
    driver.set(**values)
    check(driver, "--textfile", path)
    assert "firstfault_gpu_fault{" in path.read_text()
    done = subprocess.run(
        ["promtool", "check", "metrics"], input=path.read_bytes(), capture_output=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


def test_a_reader_never_sees_a_part_of_the_file(fake, live, tmp_path):
    folder = tmp_path / "metrics"
    folder.mkdir()
    driver, path = fake(gpus=8), folder / "gpu.prom"
    monitor = live(driver, "--textfile", path, interval=0.01)
    versions = set()
    while len(versions) < 20:
        last_line = path.read_text().splitlines()[-1]
        assert last_line.startswith("firstfault_gpu_sample_timestamp_seconds{")
        versions.add(last_line)
    driver.xid(3, 79)
    eventually(lambda: values_of(path, 3)["DCGM_FI_DEV_XID_ERRORS"] == 79)
    monitor.stop()
    assert os.listdir(folder) == ["gpu.prom"]


def test_a_lost_gpu_keeps_no_stale_readings(fake, live, tmp_path):
    driver, path = fake(), tmp_path / "gpu.prom"
    monitor = live(driver, "--textfile", path)
    driver.lose(1)
    monitor.samples(2)
    assert values_of(path, 1)["firstfault_gpu_up"] == 0
    assert "DCGM_FI_DEV_GPU_TEMP" not in values_of(path, 1)


def test_a_path_that_cannot_be_written_is_refused(fake, cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "missing" / "gpu.prom", tmp_path / "pipe", tmp_path):
        done = cli("monitor", "--textfile", path, env=fake().env)
        assert (done.returncode, f"cannot write {path}" in done.stderr) == (2, True)
    assert (tmp_path / "pipe").is_fifo()


def test_a_failure_to_write_later_costs_one_warning(fake, live, tmp_path):
    folder = tmp_path / "metrics"
    folder.mkdir()
    monitor = live(fake(), "--textfile", folder / "gpu.prom")
    folder.rename(tmp_path / "gone")
    monitor.samples(5)
    status, complaints = monitor.stop()
    assert (status, complaints.count("cannot write")) == (0, 1)
