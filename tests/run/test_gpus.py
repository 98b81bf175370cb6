"""The monitor beside the job, on a fake driver. tests/gpu/test_under_run.py has more."""

import shlex
import socket

from gpu.fake_nvml import FakeNvml, uuid
from run.harness import HERE, needs_namespaces, python

LAUNCH_FAILURE = "raise RuntimeError('CUDA error: unspecified launch failure')"


def rank(number, local, code):
    setup = f"import sys; sys.path.append({str(HERE.parent)!r})\nfrom gpu.fake_nvml import Script\n"
    return f"RANK={number} LOCAL_RANK={local} {shlex.join(python(setup + code))}"


def test_an_xid_on_the_ranks_gpu_is_the_cause(run, tmp_path):
    driver = FakeNvml(tmp_path, gpus=4)
    job = rank(3, 1, "Script().double_bit_error(gpu=3)\n" + LAUNCH_FAILURE)
    done = run(
        ["sh", "-c", job], "--restarts", 3, env={**driver.env, "CUDA_VISIBLE_DEVICES": "2,3"}
    )
    (attempt,) = done.attempts
    assert (attempt["cause"], attempt["rank"], attempt["gpu"]) == ("gpu.ecc", 3, uuid(3))
    assert attempt["host"] == socket.gethostname()
    assert (tmp_path / "run/exclude.txt").exists()


def test_an_xid_on_another_jobs_gpu_is_not(run, tmp_path):
    driver = FakeNvml(tmp_path, gpus=4)
    job = rank(3, 1, "Script().double_bit_error(gpu=0)\n" + LAUNCH_FAILURE)
    done = run(["sh", "-c", job], env={**driver.env, "CUDA_VISIBLE_DEVICES": "2,3"})
    assert done.causes == ["cuda.launch-failed"]


def test_an_inner_supervisors_gpus_reach_the_outer_verdict(run, program, tmp_path):
    driver = FakeNvml(tmp_path, gpus=2)
    job = rank(1, 1, "Script().double_bit_error(gpu=1)\n" + LAUNCH_FAILURE)
    done = run([program, "run", "--", "sh", "-c", job], env=driver.env)
    assert (done.causes, done.attempts[0]["gpu"]) == (["gpu.ecc"], uuid(1))
    assert done.err.count("firstfault: gpu.ecc") == 1


def test_a_small_dev_shm_explains_a_bare_nccl_error(run, tmp_path):
    needs_namespaces()
    small = [
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64m tmpfs /dev/shm; exec "$@"',
        "sh",
    ]
    job = python("raise RuntimeError('NCCL error in: NCCLUtils.hpp:275, unhandled system error')")
    assert run(job, prefix=small, env=FakeNvml(tmp_path).env).causes == ["host.shm"]
