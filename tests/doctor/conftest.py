import os
import re

import pytest

from doctor.hosts import Host
from doctor.installs import Install

JOB_SETTINGS = re.compile(
    r"(NCCL|TORCH_NCCL|GLOO|SLURMD?|OMPI|PMI|MPI|MV2|PET|MASTER|TORCHELASTIC|CUDA|LOCAL|GROUP|NODE)_"
    r"|(RANK|WORLD_SIZE|NNODES|LD_LIBRARY_PATH|LD_PRELOAD)$"
)


@pytest.fixture(autouse=True)
def no_job_settings(monkeypatch, tmp_path):
    """The tests may themselves run inside a job, or under a user's own nccl.conf."""
    for name in filter(JOB_SETTINGS.match, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def doctor(verdict_of):
    return lambda *args, **env: verdict_of("doctor", *args, env=env)


@pytest.fixture
def new_host(tmp_path):
    hosts = []

    def make(name="node-a"):
        hosts.append(Host(name, tmp_path))
        return hosts[-1]

    yield make
    for each in hosts:
        each.close()


@pytest.fixture
def host(new_host):
    return new_host()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path / "env")
