"""Records the ops that run outside any module: a loss, sampling, the reordering of a cache.

Nothing marks the end of such work but the next outermost call. So a dispatch mode is left on only
after a call that has been repeated, where another is likely, and it comes off when that one begins.
"""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from . import capture, modes, ops, shield

MAX_OPS = 4000  # after one call; the mode then only passes ops on


class _Recorder(ops.Recorder):
    """Backward and the optimizer find a mode on already, so this one records for them too."""

    ops_left = MAX_OPS

    def __init__(self, is_outside: Callable[[], bool]) -> None:
        super().__init__()
        self.is_outside = shield.hidden(is_outside)

    @shield.hidden
    def __torch_dispatch__(
        self, op: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if self.is_outside():
            self.ops_left -= 1
            if self.ops_left < 0:
                return op(*args, **(kwargs or {}))
        return super().__torch_dispatch__(op, types, args, kwargs)


_mode: _Recorder | None = None


def start(is_outside: Callable[[], bool]) -> None:
    """Another thread might end with the mode on. Compiled code might be compiled again under it."""
    global _mode
    if threading.current_thread() is not threading.main_thread() or shield.has_compiled():
        return
    if not (modes.ours() or ops.is_observed()):
        _mode = _Recorder(is_outside)
        modes.add(_mode)


@shield.guarded(capture.OPS)
def _take_off() -> None:
    global _mode
    if _mode and modes.ours() is _mode:
        modes.remove(_mode)
        _mode = None


def stop() -> None:
    if _mode:
        _take_off()


atexit.register(stop)
os.register_at_fork(after_in_child=stop)
