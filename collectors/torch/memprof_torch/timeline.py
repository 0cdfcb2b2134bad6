"""Remembers which layer was running when autograd made each node of the backward graph."""

from __future__ import annotations

import bisect
import threading
from typing import Any

import torch

from . import shield
from .layers import Layer

MAX_ENTRIES = 200_000

# Where torch lacks it, backward.install() fails too and nothing reads the numbers.
_next_number = getattr(torch._C._autograd, "_get_sequence_nr", int)


class Timeline:
    """One thread's changes of layer. Autograd numbers its nodes in order, for each thread."""

    def __init__(self) -> None:
        self._numbers: list[int] = [-1]
        self._layers: list[Layer | None] = [None]

    @shield.hidden
    def switch(self, layer: Layer | None) -> None:
        self._numbers.append(_next_number())
        self._layers.append(layer)

    def layer_of(self, node: Any) -> Layer | None:
        return self._layers[bisect.bisect_right(self._numbers, node._sequence_nr()) - 1]

    def trim(self) -> None:
        if len(self._numbers) > MAX_ENTRIES:
            del self._numbers[1 : MAX_ENTRIES // 2], self._layers[1 : MAX_ENTRIES // 2]


_local = threading.local()


def of_this_thread() -> Timeline:
    if not hasattr(_local, "timeline"):
        _local.timeline = Timeline()
    timeline: Timeline = _local.timeline
    return timeline
