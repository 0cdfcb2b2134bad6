"""Measures the time between calls of an outermost module while tracing is off.

Tracing slows a program whose pace is set by kernel launches, so this is its true step time. A short
run would be traced from start to end, so we ask the recorder for a pause of a few steps.

The host may run many steps ahead of the GPU. So where a call has a CUDA device, the period is the
time between events in that device's stream, and not the time on the host's clock.
"""

from __future__ import annotations

import collections
import os
import time
from typing import Any

import torch

from . import capture, shield
from .layers import Layer

TRACED_CALLS_BEFORE_PAUSE = 10  # with the same shapes
ENOUGH_PERIODS = 5
PERIODS_PER_PAUSE = 6
MAX_PAUSES = 4  # in one process
LONGEST_PAUSE_MS = 3_600_000
MAX_PERIODS_AT_A_TIME = 200  # later calls cost nothing, until tracing has been on again


class Stopwatch:
    """Times the calls of one outermost module."""

    def __init__(self) -> None:
        self.count = 0  # of periods, including those that the GPU has not finished
        self._periods_ns: collections.deque[int] = collections.deque(maxlen=1000)
        self._unread: collections.deque[tuple[Any, Any]] = collections.deque(maxlen=1000)
        self._marks_left = MAX_PERIODS_AT_A_TIME
        self._last_mark: tuple[Any, Any] | None = None  # (device, event) or (None, time in ns)
        self._traced_starts_ns: collections.deque[int] = collections.deque(maxlen=6)
        self._pause: tuple[int, int] | None = None  # ours: (end in ns, count at its start)

    def begin_call(self, traced_calls: int) -> bool:
        """May switch tracing on or off. True if it has ended our pause."""
        ends_pause = self._pause and self.count - self._pause[1] >= PERIODS_PER_PAUSE
        if capture.is_tracing():
            self._pause = self._last_mark = None
            self._marks_left = MAX_PERIODS_AT_A_TIME
            self._traced_starts_ns.append(time.monotonic_ns())
            if traced_calls and traced_calls % TRACED_CALLS_BEFORE_PAUSE == 0:
                self._request_pause()
        elif self._pause and ends_pause:
            self._end_pause(self._pause[0])
        return bool(ends_pause)

    def end_call(self, device: Any) -> None:
        """Periods run from end to end: the GPU is busy then, so the mark delays no kernel. That
        also leaves out the call in which tracing was switched off."""
        if capture.control[0] or capture.graph_captures:
            self._last_mark = None
        elif self._marks_left:
            self._marks_left -= 1
            self._mark(device)

    def skip_period(self) -> None:
        """Leaves out the period that is under way."""
        self._last_mark = None

    def _request_pause(self) -> None:
        global _pauses
        is_capturing = capture.is_capturing_graph()
        if self.count >= ENOUGH_PERIODS or _pauses == MAX_PAUSES or is_capturing:
            return
        _pauses += 1
        starts_ns = self._traced_starts_ns
        period_ms = (starts_ns[-1] - starts_ns[0]) / max(len(starts_ns) - 1, 1) / 1e6
        pause_ms = min(int((PERIODS_PER_PAUSE + 3) * period_ms) + 50, LONGEST_PAUSE_MS)
        capture.tell_tracer("memprof_request_pause", pause_ms)
        self._pause = (time.monotonic_ns() + pause_ms * 1_000_000, self.count)

    def _end_pause(self, due_ns: int) -> None:
        self._pause = None
        if time.monotonic_ns() < due_ns:
            capture.tell_tracer("memprof_request_window")
        self._last_mark = None  # the next period would include the switch

    def _mark(self, device: Any) -> None:
        last, self._last_mark = self._last_mark, None
        mark: Any = time.monotonic_ns()
        if device is not None:
            mark = torch.cuda.Event(enable_timing=True)
            mark.record(torch.cuda.current_stream(device))
        self._last_mark = (device, mark)
        if last and last[0] == device:
            self.count += 1
            if device is None:
                self._periods_ns.append(mark - last[1])
            else:
                self._unread.append((last[1], mark))

    @shield.guarded(capture.PERIODS)
    def result(self) -> tuple[int, int] | None:
        """The number of finished periods and their median. It never waits for the GPU."""
        # To query an event would invalidate a graph that is being captured.
        while self._unread and not (capture.is_capturing_graph() or capture.graph_captures):
            start, end = self._unread[0]
            if not (start.query() and end.query()):
                break
            self._unread.popleft()
            self._periods_ns.append(round(start.elapsed_time(end) * 1e6))
        ordered_ns = sorted(self._periods_ns)
        finished = self.count - len(self._unread)
        return (finished, ordered_ns[len(ordered_ns) // 2]) if ordered_ns else None


stopwatches: dict[Layer, Stopwatch] = collections.defaultdict(Stopwatch)
_pauses = 0
_inherited: list[Stopwatch] = []


def _forget_parent() -> None:
    """A forked child cannot use CUDA, not even to destroy the parent's events, so they are kept."""
    global _pauses
    _pauses = 0
    _inherited.extend(stopwatches.values())
    stopwatches.clear()


os.register_at_fork(after_in_child=_forget_parent)
