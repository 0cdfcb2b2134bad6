"""Gives the optimizer's work a span of its own, and gradient clipping and unscaling too."""

from __future__ import annotations

import collections
import functools
import time
import types
from collections.abc import Callable
from typing import Any

import torch

from . import capture, history, memory, ops, passes, process, shield, sources

_Span = tuple[int, "ops.Recorder | None"]

# An optimizer may look into any other object.
_PLAIN_CALLABLES = (types.FunctionType, types.MethodType, functools.partial)

_traced_calls: collections.Counter[object] = collections.Counter()


def install() -> None:
    # Each optimizer class has its step() wrapped by this function when it is first used.
    # The public step hooks are no use, since Dynamo traces them.
    wrap_step = torch.optim.Optimizer.profile_hook_step
    torch.optim.Optimizer.profile_hook_step = staticmethod(lambda step: _wrap(wrap_step(step)))
    torch.nn.utils.clip_grad_norm_ = _wrap(torch.nn.utils.clip_grad_norm_)
    torch.amp.GradScaler.unscale_ = _wrap(torch.amp.GradScaler.unscale_)


class _Work:
    """One call of a wrapped function, apart from the time that it spends in a closure."""

    @shield.hidden
    def __init__(self, records_ops: bool) -> None:
        self.records_ops = records_ops
        self.span: _Span | None = None
        self.was_in_optimizer = False

    @shield.hidden
    def resume(self) -> None:
        self.span = _begin_span(self.records_ops)
        self.was_in_optimizer = passes.this_thread.in_optimizer
        passes.this_thread.in_optimizer = True

    @shield.hidden
    def pause(self) -> None:
        passes.this_thread.in_optimizer = self.was_in_optimizer
        if self.span:
            _end_span(self.span)

    @shield.hidden
    def paused_in(self, closure: Any) -> Any:
        """Lightning's closure runs the forward pass, the loss and the backward pass."""
        if not isinstance(closure, _PLAIN_CALLABLES):
            return closure

        @functools.wraps(closure)
        @shield.transparent
        def run(*args: Any, **kwargs: Any) -> Any:
            self.pause()
            try:
                return closure(*args, **kwargs)
            finally:
                memory.resume_optimizer()
                self.resume()

        return run


def _wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    @shield.transparent
    def run(*args: Any, **kwargs: Any) -> Any:
        if shield.is_dynamo_compiling():
            return function(*args, **kwargs)
        memory.begin_optimizer(args[0] if args else None)
        work = _Work(_count_call(function))
        if "closure" in kwargs:
            kwargs["closure"] = work.paused_in(kwargs["closure"])
        elif len(args) == 2:
            args = (args[0], work.paused_in(args[1]))
        work.resume()
        try:
            return function(*args, **kwargs)
        finally:
            work.pause()
            memory.end_optimizer()

    return run


@shield.guarded(capture.OPTIMIZER)
def _count_call(function: object) -> bool:
    """True for a call whose ops are recorded in any case: with accumulated gradients, the last pass
    may never be an instrumented one."""
    # With accumulated gradients, the first step may come after tracing has been switched off.
    if function not in _traced_calls and not capture.control[0] and passes.is_model_work():
        _traced_calls[function] = 0
        history.request_window()
    if not capture.control[0] or not passes.is_model_work():
        return False
    if not _traced_calls[function] and getattr(function, "__name__", "") == "step":
        sources.write_layer(0)
    _traced_calls[function] += 1
    return _traced_calls[function] - 1 in history.INSTRUMENTED_CALLS


@shield.guarded(capture.OPTIMIZER)
def _begin_span(records_ops: bool) -> _Span | None:
    if not capture.control[0] or not passes.is_model_work():
        return None
    return time.time_ns(), ops.start() if records_ops or passes.step.instrumented else None


@shield.guarded(capture.OPTIMIZER)
def _end_span(span: _Span) -> None:
    start_ns, mode = span
    ops.stop(mode)
    capture.add_span((passes.this_thread.id, start_ns, time.time_ns(), 0, capture.OPTIMIZER_PHASE))
    process.flush(with_figures=mode is not None)
