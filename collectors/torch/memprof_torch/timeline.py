"""Remembers which layer was running when autograd made each node of the backward graph."""

from __future__ import annotations

import bisect
import threading
from typing import Any

import torch

from .layers import Layer

MAX_ENTRIES = 200_000

# Where torch lacks it, backward.install() fails too and nothing reads the numbers.
next_node_number = getattr(torch._C._autograd, "_get_sequence_nr", int)


class Timeline:
    """One thread's changes of layer. Autograd numbers its nodes in order, for each thread."""

    def __init__(self) -> None:
        self.numbers: list[int] = [-1]
        self.layers: list[Layer | None] = [None]
        self.sources: dict[int, str] = {}  # by node, for those made while ops were recorded

    def switch(self, layer: Layer | None) -> None:
        self.numbers.append(next_node_number())
        self.layers.append(layer)

    def layer_of(self, node: Any) -> Layer | None:
        return self.layers[bisect.bisect_right(self.numbers, node._sequence_nr()) - 1]

    def note_source(self, source: str) -> None:
        """For the latest node. Ops that make no node come after the one that made it."""
        self.sources.setdefault(next_node_number() - 1, source)

    def trim(self) -> None:
        if len(self.numbers) > MAX_ENTRIES:
            del self.numbers[1 : MAX_ENTRIES // 2], self.layers[1 : MAX_ENTRIES // 2]
        if len(self.sources) > MAX_ENTRIES:
            self.sources.clear()


_local = threading.local()


def of_this_thread() -> Timeline:
    if not hasattr(_local, "timeline"):
        _local.timeline = Timeline()
    timeline: Timeline = _local.timeline
    return timeline
