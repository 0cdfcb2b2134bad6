"""Watches what the program does with a language model's logits, for one call."""

from __future__ import annotations

from typing import Any

import torch

_CONVERSIONS = {"float", "to", "cpu", "detach", "contiguous", "clone"}
_HARMLESS_PROPERTIES = {"dtype", "device", "is_cuda", "requires_grad", "grad_fn", "layout", "ndim"}


class Logits:
    def __init__(self, output: Any) -> None:
        """Puts a stand-in for the logits in `output`, a ModelOutput."""
        self.positions = output["logits"].shape[1]
        self.takes_last = False
        self.needs_others = False
        output["logits"] = self._watch(output["logits"])

    def _watch(self, tensor: torch.Tensor) -> Any:
        usage = self

        class Watched(torch.Tensor):
            @classmethod
            def __torch_function__(
                cls, function: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                with torch._C.DisableTorchFunctionSubclass():
                    return usage._note(function, args, function(*args, **(kwargs or {})))

        return tensor.as_subclass(Watched)

    def _note(self, function: Any, args: Any, result: Any) -> Any:
        name = getattr(function, "__name__", "")
        if name in _CONVERSIONS:
            return self._watch(result)
        if name == "__getitem__" and _selects_last_position(args[1]):
            self.takes_last = True
        elif name != "__get__" or function.__self__.__name__ not in _HARMLESS_PROPERTIES:
            self.needs_others = True
        return result


def _selects_last_position(index: Any) -> bool:
    if not isinstance(index, tuple) or len(index) < 2:
        return False
    position = index[-2] if index[0] is Ellipsis else index[1]
    is_known = isinstance(position, (int, slice))
    return is_known and position in (-1, slice(-1, None))
