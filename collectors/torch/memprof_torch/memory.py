"""Records what is in device memory, from the allocator's history of single steps.

A window of history opens with an instrumented call, or with one that may need more memory than any
before, and closes where the next step begins. Windows go to $MEMPROF_CAPTURE/<pid>.memory. A failed
allocation writes one to <pid>.oom, which is removed if the program gets over it.
collectors/cupti/capture/memory_log.h describes the lines.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from . import allocator, capture, holders, shield
from .layers import Layer

MAX_WINDOWS = 64  # in one process
MAX_CALLS_BEFORE_BACKWARD = 8  # repeated calls, as of a siamese network, that one window waits for
MAX_BACKWARDS = 4  # in one window, for steps that call no module
LEAST_GROWTH = 0.01  # that earns a window. It doubles with each one after the free ones.
FREE_HIGHS = 4
POLL_INTERVAL_S = 0.025
SEARCH_INTERVAL_S = 10  # for a program that catches one failure after another
RECORDED_OPTIMIZER_STEPS = (0, 1)  # the first makes the state


class _Window:
    def __init__(self, shape_key: int, call: int, has_history: bool = True) -> None:
        self.title = f"{time.time_ns()}\t{shape_key}\t{call}\t{has_history:d}"
        self.has_history = has_history
        self.blocks = allocator.blocks()
        self.lines = holders.state() + holders.gradients()
        self.callers: set[Hashable] = set()
        self.repeats = self.backwards = 0
        self.awaits_backward = False
        self.caches: list[Any] = []  # of the call in progress

    def mark(self, phase: str) -> None:
        self.lines.append(f"phase\t{time.time_ns()}\t{phase}\n")

    def text(self, last_lines: Sequence[str] = ()) -> str | None:
        """None if events were lost."""
        events = allocator.events() if self.has_history else {}
        if events is None:
            return None
        lines = [f"window\t{self.title}\n"]
        for device in sorted({*self.blocks, *events}):
            lines += [f"device\t{device}\n", *self.blocks.get(device, ()), *events.get(device, ())]
            lines.append(allocator.limits(device))
        lines += [*self.lines, *holders.state(), *last_lines, f"end\t{time.time_ns()}\n"]
        return "".join(lines)


class _Process:
    def __init__(self) -> None:
        self.window: _Window | None = None
        self.lock = threading.RLock()  # for opening and closing it
        self.windows = self.optimizer_steps = 0
        self.phase = "-"
        self.handled_exception = 0  # its id(), when the phase began
        self.has_trained = self.has_failed = False
        self.poll_due_s = self.search_due_s = 0.0
        self.largest: dict[Hashable, tuple[int, int]] = {}  # by figure, and how often it rose


_state = _Process()


def install() -> None:
    os.register_at_fork(after_in_child=lambda: _state.__init__())  # type: ignore[misc]
    allocator.before_program_switches(close)
    torch.cuda._lazy_call(_observe_failures)


@shield.guarded(capture.MEMORY)
def _observe_failures() -> None:
    if allocator.is_native():
        torch._C._cuda_attach_out_of_memory_observer(_on_failure)


def _path(extension: str) -> str:
    return os.path.join(capture.FOLDER, f"{os.getpid()}.{extension}")


def _write(extension: str, mode: str, text: str) -> None:
    with open(_path(extension), mode, encoding="utf-8", errors="replace") as file:
        file.write(text)


def _open(shape_key: int, call: int) -> None:
    with _state.lock:
        has_faulted = capture.MEMORY in capture.failed_features
        if _state.window or _state.windows == MAX_WINDOWS or has_faulted or capture.is_held_back():
            return
        if not allocator.is_native():
            capture.note("PyTorch's own allocator is not in use, so what is in memory is unknown.")
        elif allocator.is_recording():
            capture.note(
                "The program records the allocator's history itself, and memprof leaves it alone. "
                "What is in memory during those steps is unknown."
            )
        else:
            if not _state.windows:
                holders.search_program()
            _state.windows += 1
            _state.window = _Window(shape_key, call)
            allocator.record(True)


@shield.guarded(capture.MEMORY)
def close() -> None:
    with _state.lock:
        window, _state.window = _state.window, None
        if not window:
            return
        try:
            text = window.text()
        finally:
            allocator.record(False)
        _write("memory", "a", text or "")
    if not text:
        capture.note(
            f"A step made over {allocator.MAX_EVENTS // 3} allocations, so what was in memory "
            "during that step is unknown."
        )
    _state.poll_due_s = 0.0


def _is_new_high(figure: Hashable, value: int) -> bool:
    largest, highs = _state.largest.get(figure, (0, 0))
    is_high = bool(value > largest * (1 + LEAST_GROWTH * 2 ** max(0, highs - FREE_HIGHS)))
    if is_high:
        _state.largest[figure] = value, highs + 1
    return is_high


def _may_set_peak(caller: Hashable, call: int, tensors: list[torch.Tensor]) -> bool:
    """Its inputs are the largest so far, or more is kept between steps: a cache, gradients."""
    has_more_input = not call and _is_new_high((caller, "input"), sum(map(torch.numel, tensors)))
    now_s = time.monotonic()
    if now_s < _state.poll_due_s or not allocator.is_native():
        return has_more_input
    _state.poll_due_s = now_s + POLL_INTERVAL_S
    device = next((tensor.device for tensor in tensors if tensor.is_cuda), None)
    is_known = caller in _state.largest
    return (_is_new_high(caller, allocator.allocated_bytes(device)) and is_known) or has_more_input


def _enter(phase: str) -> None:
    _state.phase = phase
    _state.handled_exception = id(sys.exc_info()[1])  # a retry may run inside `except`
    if _state.window:
        _state.window.mark(phase)


def _leave() -> None:
    """Work that comes to its end after a failed allocation shows that the program got over it."""
    _state.phase = "-"
    if _state.window:
        _state.window.mark("-")
    if not _state.has_failed:
        return
    if id(sys.exc_info()[1]) == _state.handled_exception:
        _state.has_failed = False
        with contextlib.suppress(FileNotFoundError):
            os.unlink(_path("oom"))
    elif _state.window:
        _state.window.lines.append("abandoned\n")
        close()


@shield.guarded(capture.MEMORY)
def begin_pass(
    caller: tuple[Layer, Any, bool], tally: Any, is_instrumented: bool, tensors: list[torch.Tensor]
) -> bool:
    """`caller` is the outermost layer, its training flag or compiled graph, and the grad mode.
    True if the call begins or ends a window, which takes time."""
    if not torch.cuda.is_initialized():
        return False
    window = earlier_window = _state.window
    if window and caller in window.callers:
        window.repeats += 1
        if not window.awaits_backward or window.repeats == MAX_CALLS_BEFORE_BACKWARD:
            close()
    if (_may_set_peak(caller, tally.calls, tensors) or is_instrumented) and not _state.window:
        _open(id(tally), tally.calls)
    _, is_training, has_gradients = caller
    _enter("g" if has_gradients else "f")
    if window := _state.window:
        if window is earlier_window and not tally.calls and caller not in window.callers:
            window.lines += holders.state()  # the model may be newer than the window
        window.callers.add(caller)
        window.awaits_backward |= has_gradients and (is_training is True or _state.has_trained)
        window.lines += holders.inputs(tensors)
    return window is not earlier_window


@shield.guarded(capture.MEMORY)
def _find_caches(window: _Window, values: Sequence[Any]) -> None:
    window.caches += holders.caches_among(values)
    window.lines += holders.caches(window.caches)


@shield.hidden
def see_arguments(args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    if _state.window and _state.phase in "fg":
        _find_caches(_state.window, (*args, kwargs))


@shield.hidden
def see_result(result: Any) -> None:
    if _state.window and _state.phase in "fg":
        _find_caches(_state.window, (result,))


@shield.guarded(capture.MEMORY)
def end_pass() -> None:
    if _state.window:
        _state.window.caches.clear()
    _leave()


@shield.guarded(capture.MEMORY)
def begin_backward() -> None:
    _state.has_trained = True
    _enter("b")


@shield.guarded(capture.MEMORY)
def end_backward() -> None:
    _leave()
    if window := _state.window:
        window.lines += holders.gradients()
        window.awaits_backward = False
        window.backwards += 1
        if window.backwards == MAX_BACKWARDS:
            close()


@shield.guarded(capture.MEMORY)
def begin_optimizer(owner: object) -> None:
    """With accumulated gradients, its step may fall in no window of a call."""
    if not torch.cuda.is_initialized():
        return
    if isinstance(owner, torch.optim.Optimizer):
        holders.add_optimizer(owner)
        if not _state.window and _state.optimizer_steps in RECORDED_OPTIMIZER_STEPS:
            _open(0, _state.optimizer_steps)
            if _state.window:
                _state.window.callers.update(_state.largest)
        _state.optimizer_steps += 1
    _enter("o")


@shield.guarded(capture.MEMORY)
def end_optimizer() -> None:
    if _state.window and _state.optimizer_steps == 1:  # the new state may be gone by the close
        _state.window.lines += holders.state()
    _leave()


@shield.guarded(capture.MEMORY)
def _on_failure(device: int, size_bytes: int, limit_bytes: int, free_bytes: int) -> None:
    """The allocator calls this before it raises its error, while all that fills it is alive."""
    lines = [f"oom\t{time.time_ns()}\t{device}\t{size_bytes}\t{limit_bytes}\t{free_bytes}\n"]
    if time.monotonic() >= _state.search_due_s:
        lines += holders.caches(holders.search_program())
        _state.search_due_s = time.monotonic() + SEARCH_INTERVAL_S
    _state.has_failed = True
    text = _state.window.text(lines + holders.gradients()) if _state.window else None
    if text is None:
        window = _Window(0, 0, has_history=False)
        window.mark(_state.phase)
        text = window.text(lines)
    _write("oom", "w", text or "")
    capture.flush()
