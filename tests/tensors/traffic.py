import torch
from torch.overrides import TorchFunctionMode

FETCHES = {"tolist", "item", "cpu", "numpy", "__bool__", "__int__", "__float__", "__format__"}


class HostTraffic(TorchFunctionMode):
    """Records the size of each tensor that is fetched: on a device, each is a sync and a copy."""

    def __init__(self):
        super().__init__()
        self.fetched = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "")
        if name in FETCHES or (name == "to" and result.device != args[0].device):
            self.fetched.append(torch.numel(args[0]))
        return result
