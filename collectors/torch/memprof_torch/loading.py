"""Records the main thread's waits for a DataLoader, so that a stall can be blamed on them."""

from __future__ import annotations

import functools
import threading
import time
from typing import Any

import torch

from . import capture, passes, shield

SHORTEST_WAIT_NS = 1_000_000  # a shorter gap is launch overhead


def install() -> None:
    iterator = torch.utils.data.dataloader._BaseDataLoaderIter
    fetch = iterator.__next__

    @functools.wraps(fetch)
    @shield.transparent
    def timed_fetch(self: Any) -> Any:
        if shield.is_dynamo_compiling() or not capture.is_tracing():
            return fetch(self)
        start_ns = time.time_ns()
        batch = fetch(self)
        _write(start_ns, time.time_ns(), type(self).__name__)
        return batch

    iterator.__next__ = timed_fetch


@shield.guarded(capture.LOADING)
def _write(start_ns: int, end_ns: int, class_name: str) -> None:
    """A thread that prefetches is always loading, whether or not the device waits for it."""
    if (
        end_ns - start_ns >= SHORTEST_WAIT_NS
        and threading.current_thread() is threading.main_thread()
        and passes.is_model_work()
    ):
        capture.write(f"load\t{start_ns}\t{end_ns}\t{capture.clean(class_name)}.__next__\n")
        capture.flush()
