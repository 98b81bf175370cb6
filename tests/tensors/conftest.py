import os

import pytest
import torch

from firstfault import _stats_torch


@pytest.fixture(scope="session")
def device():
    return torch.device(os.environ.get("FIRSTFAULT_TEST_DEVICE", "cpu"))


@pytest.fixture
def as_accelerator(monkeypatch):
    """Send CPU tensors down the path of those on a device."""
    monkeypatch.setattr(_stats_torch, "on_host", lambda tensor: False)


@pytest.fixture(params=["kernel", "framework"])
def either_path(request):
    if request.param == "framework":
        request.getfixturevalue("as_accelerator")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def one_rank(tmp_path):
    """A real process group, and its mesh."""
    from torch.distributed.device_mesh import init_device_mesh

    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield init_device_mesh("cpu", (1,))
    torch.distributed.destroy_process_group()
