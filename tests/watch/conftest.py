import contextlib
import warnings

import pytest
import torch

from firstfault._torch import job, tensors
from watch.helper import DEVICE


@pytest.fixture(autouse=True)
def clean_run():
    """Run on the device under test, and fail if a hook gave up or a watch was left open."""
    torch.manual_seed(0)
    on_device = DEVICE if DEVICE.type != "cpu" else contextlib.nullcontext()
    with on_device, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    left_open = job.explicit + job.automatic
    for gate in left_open:
        job.close_gate(gate)
    assert not left_open
    assert not [str(each.message) for each in caught if "firstfault:" in str(each.message)]


@pytest.fixture
def fused(monkeypatch):
    """Treat CPU tensors as an accelerator's: reduce them with PyTorch, not the C kernel."""
    monkeypatch.setattr(tensors, "on_host", lambda tensor: False)


@pytest.fixture(params=["kernel", "fused"])
def either_path(request):
    if request.param == "fused":
        request.getfixturevalue("fused")
