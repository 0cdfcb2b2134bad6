"""Gives the optimizer's work a span of its own, and gradient clipping and unscaling too."""

from __future__ import annotations

import collections
import functools
import time
from collections.abc import Callable
from typing import Any

import torch

from . import capture, history, memory, ops, passes, process, shield, sources

_Span = tuple[int, "ops.Recorder | None"]

_traced_calls: collections.Counter[object] = collections.Counter()


def install() -> None:
    # Each optimizer class has its step() wrapped by this function when it is first used.
    # The public step hooks are no use, since Dynamo traces them.
    wrap_step = torch.optim.Optimizer.profile_hook_step
    torch.optim.Optimizer.profile_hook_step = staticmethod(lambda step: _wrap(wrap_step(step)))
    torch.nn.utils.clip_grad_norm_ = _wrap(torch.nn.utils.clip_grad_norm_)
    torch.amp.GradScaler.unscale_ = _wrap(torch.amp.GradScaler.unscale_)


def _wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    @shield.transparent
    def run(*args: Any, **kwargs: Any) -> Any:
        if shield.is_dynamo_compiling():
            return function(*args, **kwargs)
        memory.begin_optimizer(args[0] if args else None)
        span = _begin(function)
        was_in_optimizer = passes.this_thread.in_optimizer
        try:
            passes.this_thread.in_optimizer = True
            return function(*args, **kwargs)
        finally:
            passes.this_thread.in_optimizer = was_in_optimizer
            if span:
                _end(span)
            if not was_in_optimizer:
                passes.this_thread.closure_end_ns = 0
            memory.end_optimizer()

    return run


@shield.guarded(capture.OPTIMIZER)
def _begin(function: object) -> _Span | None:
    # With accumulated gradients, the first step may come after tracing has been switched off.
    if function not in _traced_calls and not capture.control[0] and passes.is_model_work():
        _traced_calls[function] = 0
        history.request_window()
    if not capture.control[0] or not passes.is_model_work():
        return None
    # With a closure the passes come after this point, and with accumulated gradients the last
    # pass may never be an instrumented one, so the optimizer counts for itself as well.
    instrumented = passes.step.instrumented or _traced_calls[function] in history.INSTRUMENTED_CALLS
    if not _traced_calls[function] and getattr(function, "__name__", "") == "step":
        sources.write_layer(0)
    _traced_calls[function] += 1
    return time.time_ns(), ops.start() if instrumented else None


@shield.guarded(capture.OPTIMIZER)
def _end(span: _Span) -> None:
    start_ns, mode = span
    start_ns = max(start_ns, passes.this_thread.closure_end_ns)  # a closure's loss is not its work
    ops.stop(mode)
    capture.add_span((passes.this_thread.id, start_ns, time.time_ns(), 0, capture.OPTIMIZER_PHASE))
    process.flush(with_figures=mode is not None)
