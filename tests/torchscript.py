"""TorchScript, for tests that skip on a PyTorch that no longer has it."""

import pytest
import torch


def torchscript():
    if not hasattr(torch.jit, "script"):
        pytest.skip("this PyTorch has no TorchScript")
    return torch.jit
