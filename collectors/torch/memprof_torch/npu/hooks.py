"""Wraps the calls that mark steps and layers, and those by which a program profiles itself."""

from __future__ import annotations

import functools
import itertools
import os
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.profiler import record_function
from torch.nn import Module

from .. import capture, layers, passes, process, shield
from ..layers import Layer
from ..steps import Steps
from . import window
from .plan import WINDOWS, Plan

OWN_PROFILER_NOTE = (
    "The program uses a profiler of its own, and a process has room for only one, so memprof "
    "stopped recording it. Switch that profiler off, or give its dump to `memprof import`."
)


class _Thread(threading.local):
    depth = 0  # of module calls
    layer: Layer | None = None  # the innermost, while a window is open


_this_thread = _Thread()
_original_call = Module.__call__
plan = Plan()
_steps = Steps()


def install() -> None:
    Module.__call__ = functools.wraps(_original_call)(_call)
    # Each optimizer class has its step() wrapped by this function when it is first used.
    wrap_step = torch.optim.Optimizer.profile_hook_step
    torch.optim.Optimizer.profile_hook_step = staticmethod(lambda step: _wrap_step(wrap_step(step)))
    if hasattr(torch.npu, "NPUGraph"):
        torch.npu.NPUGraph.replay = shield.preceded(torch.npu.NPUGraph.replay, _on_replay)

    profiler = window.profiler
    for profile in (profiler.profile, profiler._KinetoProfile):
        profile.__init__ = shield.preceded(profile.__init__, _on_other_profiler)
    handler = shield.preceded(profiler.tensorboard_trace_handler, _on_other_profiler)
    profiler.tensorboard_trace_handler = profiler.profiler.tensorboard_trace_handler = handler
    process.before_profiler(_on_other_profiler)

    process.before_abrupt_exit(lambda: plan.finish())
    os.register_at_fork(after_in_child=_forget_parent)


def _forget_parent() -> None:
    global plan, _steps
    plan.abandon()
    has_optimizer = _steps.has_optimizer
    plan, _steps = Plan(), Steps()
    _steps.has_optimizer = has_optimizer


@shield.transparent
def _call(self: Module, /, *args: Any, **kwargs: Any) -> Any:
    if shield.is_dynamo_compiling() or plan.is_over:
        return _original_call(self, *args, **kwargs)
    depth, caller = _this_thread.depth, _this_thread.layer
    if not depth:
        _on_outermost_call(self)
    layer_range = _enter_layer(self, caller) if plan.window else None
    try:
        _this_thread.depth = depth + 1
        return _original_call(self, *args, **kwargs)
    finally:
        _this_thread.depth, _this_thread.layer = depth, caller
        if layer_range:
            _leave_layer(layer_range)


def _wrap_step(step: Callable[..., Any]) -> Callable[..., Any]:
    _steps.has_optimizer = True

    @functools.wraps(step)
    @shield.transparent
    def run(*args: Any, **kwargs: Any) -> Any:
        if shield.is_dynamo_compiling():
            return step(*args, **kwargs)
        if kwargs.get("closure") or any(map(callable, args[1:2])):
            _on_closure()
        try:
            return step(*args, **kwargs)
        finally:
            _on_optimizer_step()

    return run


def _may_switch_profiler() -> bool:
    """To start one initialises the NPU, which a launcher or a data worker must never do."""
    is_capturing = getattr(torch.npu, "is_current_stream_capturing", bool)
    return bool(
        torch.npu.is_initialized()
        and passes.is_model_work()
        and not passes.is_in_backward()
        and not is_capturing()
    )


@shield.guarded(WINDOWS)
def _on_outermost_call(module: Module) -> None:
    # Losses, activations and data transforms may be called any number of times in a step.
    is_model = next(itertools.chain(module.parameters(), module.buffers()), None) is not None
    if (
        is_model
        and _may_switch_profiler()
        and _steps.begins_with_module(layers.identity(module), torch.is_grad_enabled())
    ):
        plan.on_step()


@shield.guarded(WINDOWS)
def _on_replay(graph: Any) -> None:
    if plan.is_over:
        return
    is_outermost = not _this_thread.depth and _may_switch_profiler()
    if is_outermost and _steps.begins_with_replay(id(graph)):
        plan.on_step()
    if plan.window:
        capture.note(
            "The program replays ACL graphs, which call no modules, so their tasks have no layers "
            "of their own. Record it in eager mode to get them."
        )


@shield.guarded(WINDOWS)
def _on_closure() -> None:
    if not plan.is_over and _may_switch_profiler() and _steps.begins_with_closure():
        plan.on_step()


@shield.guarded(WINDOWS)
def _on_optimizer_step() -> None:
    if not _steps.is_training:
        plan.start_over()
    _steps.on_optimizer_step()


@shield.guarded(WINDOWS)
def _on_other_profiler(_: Any) -> None:
    if not window.is_own_call():
        plan.stand_down(OWN_PROFILER_NOTE)


@shield.guarded(capture.LAYERS)
def _enter_layer(module: Module, caller: Layer | None) -> Any:
    """Opens a range that the importer knows for a layer, and returns it."""
    if not passes.is_model_work():
        return None
    layer = layers.of_inner(module, caller) if caller else layers.of_outermost(module)
    _this_thread.layer = layer
    if layer is caller:  # a wrapper such as DistributedDataParallel, and the model inside it
        return None
    layers.id_of(layer)
    return record_function(f"{{'Module': '{layer.path}'}}").__enter__()


@shield.guarded(capture.LAYERS)
def _leave_layer(layer_range: Any) -> None:
    layer_range.__exit__(None, None, None)
