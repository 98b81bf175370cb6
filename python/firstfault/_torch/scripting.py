"""Keeping our hooks from TorchScript, which would fail to compile them."""

from __future__ import annotations

from typing import Any

_Hooks = dict[int, Any]


def hide_hooks(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[tuple[_Hooks, _Hooks]]:
    """Take our forward hooks off the module that is being scripted, for `restore_hooks`."""
    module = args[0] if args else kwargs["nn_module"]
    saved = [(each._forward_hooks, dict(each._forward_hooks)) for each in module.modules()]
    for hooks, before in saved:
        for key, hook in before.items():
            if type(hook).__module__.startswith("firstfault."):
                del hooks[key]
    return saved


def restore_hooks(saved: list[tuple[_Hooks, _Hooks]], result: Any) -> None:
    for hooks, before in saved:
        hooks.clear()
        hooks.update(before)
