"""The line that wraps a module's forward() in place."""

from __future__ import annotations

import inspect

import torch


def line(name: str, module: torch.nn.Module, wrapper: str) -> str:
    """`wrapper` has {} for the function. The result is bound to the module as a method is: a plain
    function would make a deepcopy run the original's weights, and could not be pickled."""
    if inspect.ismethod(module.forward):
        return f"{name}.forward = {wrapper.format(f'{name}.forward.__func__')}.__get__({name})"
    return f"{name}.forward = {wrapper.format(f'{name}.forward')}"
