"""Watches what the program does with a language model's logits.

Every call that the baseline times is watched, since the first may be a warm-up that reads none.
"""

from __future__ import annotations

import copy
from typing import Any

import torch

_CONVERSIONS = {"float", "to", "cpu", "detach", "contiguous", "clone"}
_HARMLESS_PROPERTIES = {"dtype", "device", "is_cuda", "requires_grad", "grad_fn", "layout", "ndim"}


class Logits:
    def __init__(self) -> None:
        self.positions = 0  # the most in any call
        self.takes_last = False
        self.needs_others = False
        usage = self

        class Watched(torch.Tensor):
            @classmethod
            def __torch_function__(
                cls, function: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                with torch._C.DisableTorchFunctionSubclass():
                    return usage._note(function, args, function(*args, **(kwargs or {})))

            def __reduce_ex__(self, protocol: Any) -> Any:
                return usage._release(self).__reduce_ex__(protocol)

            def __deepcopy__(self, memo: Any) -> Any:
                return copy.deepcopy(usage._release(self), memo)

        self._watched_class = Watched

    def watch(self, output: Any) -> None:
        """Puts a stand-in for the logits in `output`, a ModelOutput."""
        logits: Any = output.get("logits") if isinstance(output, dict) else None
        if type(logits) is not torch.Tensor or logits.dim() != 3 or "loss" in output:
            self.needs_others = True
        elif not self.needs_others:
            self.positions = max(self.positions, logits.shape[1])
            output["logits"] = logits.as_subclass(self._watched_class)

    def _release(self, logits: torch.Tensor) -> torch.Tensor:
        """Where they are saved, sent or copied, we lose sight of them."""
        self.needs_others = True
        with torch._C.DisableTorchFunctionSubclass():
            return logits.as_subclass(torch.Tensor)

    def _note(self, function: Any, args: Any, result: Any) -> Any:
        name = getattr(function, "__name__", "")
        if name in _CONVERSIONS:
            return result.as_subclass(self._watched_class)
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
