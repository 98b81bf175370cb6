"""Naming the tensors in the arguments of a model's call."""

from __future__ import annotations

import inspect
from typing import Any

import torch

from firstfault._torch.probe import Item, Role
from firstfault._torch.tensors import tensors_in


def inputs_of(module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Item]:
    names = _positional_names(module)
    positional = [(names[i] if i < len(names) else f"args[{i}]", a) for i, a in enumerate(args)]
    return [
        Item(Role.INPUT, path, tensor)
        for name, value in [*positional, *kwargs.items()]
        for path, tensor in tensors_in(value, name)
    ]


def _positional_names(module: torch.nn.Module) -> list[str]:
    try:
        parameters = inspect.signature(module.forward).parameters.values()
    except (TypeError, ValueError):  # TorchScript
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def first_bad_index(tensor: torch.Tensor) -> tuple[int, ...]:
    """Return the index of the first value that is not finite."""
    values = tensor.detach().half() if tensor.element_size() == 1 else tensor.detach()
    flat = int(values.isfinite().flatten().byte().argmin())
    index = []
    for size in reversed(tensor.shape):
        flat, position = divmod(flat, size)
        index.append(position)
    return tuple(reversed(index))
