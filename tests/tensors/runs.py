"""Runs a model under a debugger, and records all that a user would see."""

import contextlib
import copy
import io

import torch
from torch import nn


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args, **kwargs):
        return self.function(*args, **kwargs)


def small_model():
    block = nn.Sequential(nn.LayerNorm(8), nn.ReLU(inplace=True), nn.Linear(8, 8, bias=False))
    return nn.Sequential(nn.Linear(4, 8), block, Apply(torch.exp), nn.Linear(8, 2))


def batches(count, bad=None, value=float("nan"), device="cpu"):
    inputs = [torch.randn(3, 4, device=device) for _ in range(count)]
    if bad is not None:
        inputs[bad][1, 2] = value
    return inputs


def observe(run):
    """Return what `run` printed, and the type and text of its ValueError if it raised one."""
    printed, raised = io.StringIO(), None
    with contextlib.redirect_stdout(printed):
        try:
            run()
        except ValueError as error:
            raised = type(error), str(error)
    return printed.getvalue(), raised


def transcript(debugger_class, model, inputs, *args, wrap=lambda model: model, **options):
    """Feed a copy of the model. Returns what was seen, and the debugger's state afterwards."""
    torch.manual_seed(1)
    model = copy.deepcopy(model)
    debugger = debugger_class(model, *args, **options)
    call = wrap(model)
    seen = observe(lambda: [call(**x) if isinstance(x, dict) else call(x) for x in inputs])
    names = ("frame", "batch_number", "total_calls", "prefix", "trace_batch_nums")
    state = {name: getattr(debugger, name) for name in names}
    return *seen, state, list(debugger.frames), list(debugger.module_names.values())
