"""The quick checks under `firstfault run`: what is printed, what is refused, what is used later."""

import json
import socket
import sys

import pytest

from gpu.fake_nvml import FakeNvml

VAGUE = "NCCL error in: NCCLUtils.hpp:275, unhandled system error, NCCL version 2.21.5"


def python(source):
    return [sys.executable, "-c", source]


@pytest.fixture
def run(host, tmp_path):
    """Run a job on a host of its own. Return how it ended, and its verdict."""

    def run(*args, **env):
        done = host.run("firstfault", "run", "--dir", tmp_path / "run", *args, env=env)
        return done, json.loads((tmp_path / "run/report.json").read_text())["attempts"][-1]

    return run


@pytest.fixture
def small_shm(host):
    host.sh("mount -t tmpfs -o size=64m tmpfs /dev/shm")


def test_what_does_not_matter_is_not_printed(host, run, tmp_path):
    host.sh("mount -t tmpfs -o size=2g tmpfs /dev/shm")
    env = {**FakeNvml(tmp_path).env, "NCCL_ASYNC_ERROR_HANDLING": 1, "NCCL_OURS": 1}
    done, verdict = run("--strict", "--", *python("print('trained')"), **env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "trained\n", "")
    assert verdict["cause"] == "none"


def test_a_fault_is_printed_with_its_fix_and_the_job_starts_anyway(run):
    done, verdict = run("--", *python("print('trained')"), NCCL_SOCKET_IFNAME="nosuch0")
    assert (done.returncode, done.stdout, verdict["cause"]) == (0, "trained\n", "none")
    assert "matches no interface" in done.stderr
    assert "NCCL_SOCKET_IFNAME=lo" in done.stderr


def test_strict_does_not_start_it(run):
    done, verdict = run("--strict", "--", *python("print('trained')"), NCCL_SOCKET_IFNAME="nosuch0")
    assert (done.returncode != 0, done.stdout, verdict["cause"]) == (True, "", "net.interface")
    assert "matches no interface" in done.stderr


def test_a_bare_system_error_is_explained_only_by_what_was_seen(host, run):
    job = python(f"raise RuntimeError({VAGUE!r})")
    host.sh("mount -t tmpfs -o size=2g tmpfs /dev/shm")
    assert run("--", *job)[1]["cause"] == "nccl.unspecified"
    host.sh("mount -o remount,size=64m /dev/shm")
    done, verdict = run("--", *job)
    assert (done.returncode, verdict["cause"], verdict["host"]) == (1, "host.shm", "node-a")
    assert "64 MiB" in verdict["summary"]


@pytest.mark.usefixtures("small_shm")
def test_why_gives_the_same_answer_from_the_run_folder(run, verdict_of, tmp_path):
    run("--", "sh", "-c", f"echo '{VAGUE}'; exit 1")
    assert verdict_of("why", tmp_path / "run")["cause"] == "host.shm"


@pytest.mark.usefixtures("small_shm")
def test_the_node_is_not_blamed_for_the_jobs_own_bug(run):
    _, verdict = run("--", *python("1 / 0"), NCCL_SOCKET_IFNAME="nosuch0")
    assert verdict["cause"] == "app.exception"


def test_the_port_is_left_to_the_job(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    job = python(f"import socket; socket.socket().bind(('127.0.0.1', {port}))")
    assert (
        cli("run", "--dir", tmp_path / "run", "--", *job, env={"MASTER_PORT": port}).returncode == 0
    )


def test_torchruns_options_are_checked_before_it_starts(run, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 8, "train.py"]
    _, verdict = run("--strict", "--", *torchrun, **FakeNvml(tmp_path, gpus=4).env)
    assert verdict["cause"] == "config.device-ordinal"
