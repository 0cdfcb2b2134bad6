"""The work at each end of an outermost call: deciding what to record, and writing it out."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import torch

from . import (
    between,
    bypass,
    capture,
    history,
    layers,
    memory,
    ops,
    periods,
    process,
    shield,
    sources,
    timeline,
)
from .layers import Layer

_ALWAYS, _NEVER = (1,), (0,)


class _Thread(threading.local):
    nest: Nest | None = None
    in_optimizer = False
    closure_end_ns = 0  # of the first backward pass inside the optimizer's current step
    captured: list[tuple[Layer, Any]] | None = None  # outermost calls in a CUDA graph, with devices

    def __init__(self) -> None:
        self.id = threading.get_native_id()  # a system call, so it is made once


this_thread = _Thread()
os.register_at_fork(after_in_child=lambda: setattr(this_thread, "id", threading.get_native_id()))


class Nest:
    """An outermost call in progress on one thread, as the calls inside it need to know it."""

    timeline: timeline.Timeline | None = None
    mode: ops.Recorder | None = None
    is_pass = False
    is_bypassed = False
    device: Any = None  # that of its first CUDA tensor
    instrumented = False
    is_repeated = False  # earlier traced calls had the same shapes
    start_ns = 0

    def __init__(self, layer: Layer, phase: int) -> None:
        self.root = layer
        self.layer = layer  # the innermost so far
        self.phase = phase
        self.thread = this_thread.id
        # Inner calls are followed while `follows[0]` is not 0. That is while spans are wanted, or
        # always if Inductor may start to capture a CUDA graph in the middle of a call.
        may_capture = "torch._inductor.cudagraph_trees" in sys.modules and shield.has_compiled()
        self.follows: Sequence[int] = _ALWAYS if may_capture else capture.control


class _Step:
    """Carries the choice to instrument a pass on to the backward and optimizer work after it."""

    instrumented = False
    had_backward = False


step = _Step()

# Stands for calls that are no part of the model's work on the device.
IGNORED = Nest(Layer(None, "", ""), 0)
IGNORED.follows = _NEVER


def is_model_work() -> bool:
    return not (capture.stood_down or process.is_data_worker() or shield.is_building_graph())


def is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def _is_outside_model() -> bool:
    return this_thread.nest is None and not (this_thread.in_optimizer or is_in_backward())


@shield.guarded(capture.LAYERS)
def begin_module(module: torch.nn.Module, arguments: Iterable[Any]) -> Nest | None:
    """None for a call to ignore."""
    if not is_model_work():
        between.stop()
        return None
    tensors = history.tensors_in(arguments)
    if _is_host_transform(module, tensors):
        return None
    layer = layers.of_outermost(module)
    if capture.control[0]:
        note_call(layer)
    return begin(layer, vars(module).get("training"), tensors)


def note_call(layer: Layer) -> None:
    if not layer.was_called:
        layer.was_called = True
        sources.write_layer(layers.id_of(layer))


def _is_host_transform(module: torch.nn.Module, tensors: list[torch.Tensor]) -> bool:
    """Data augmentation is often made of modules, and is called for every sample."""
    return (
        torch.cuda.is_initialized()
        and not any(tensor.is_cuda for tensor in tensors)
        and next(module.parameters(), None) is None
        and next(module.buffers(), None) is None
    )


def begin(layer: Layer, state: Hashable, tensors: list[torch.Tensor]) -> Nest:
    nest = Nest(layer, capture.BACKWARD_PHASE if is_in_backward() else capture.FORWARD_PHASE)
    if nest.phase == capture.FORWARD_PHASE:
        _begin_pass(nest, (state, torch.is_grad_enabled()), tensors)
    if torch.is_grad_enabled() and nest.follows[0]:
        nest.timeline = timeline.of_this_thread()
        nest.timeline.trim()
        nest.timeline.switch(layer)
    if nest.instrumented:
        nest.mode = ops.start(layer.lineage()[0].module())
    nest.start_ns = time.time_ns()
    return nest


def _begin_pass(nest: Nest, state: tuple[Hashable, bool], tensors: list[torch.Tensor]) -> None:
    between.stop()
    past = history.histories[nest.root]
    tally = past.tally(state, [tuple(tensor.shape) for tensor in tensors])
    if not tally.calls and not capture.is_tracing():
        history.request_window()
    nest.device = next((tensor.device for tensor in tensors if tensor.is_cuda), None)
    if this_thread.captured is not None:
        this_thread.captured.append((nest.root, nest.device))
    begin_timing(nest.root, tally.traced_calls)
    traced = capture.is_tracing()
    nest.is_pass = bool(capture.control[0])
    if traced and not capture.is_capturing_graph() and not ops.is_observed():
        nest.instrumented = past.claim_instrumented_call(tally)
        nest.is_repeated = tally.traced_calls > 0
        tally.traced_calls += 1
    if memory.begin_pass((nest.root, *state), tally, nest.instrumented, tensors):
        periods.stopwatches[nest.root].skip_period()
    # Once the tracer hears of a call, it relies on us to tell it of CUDA graphs too.
    if traced and capture.GRAPHS not in capture.failed_features:
        _tell_tracer("memprof_pass_begins", -1 if nest.instrumented else tally.calls)
    tally.calls += 1
    # Dynamo may guard on the code of Module.__call__, so that stays the same once it has compiled.
    may_bypass = bypass.is_only_thread(nest.thread) and past.was_short and not nest.is_pass
    nest.is_bypassed = may_bypass and not shield.has_compiled()

    if step.had_backward:
        step.instrumented = step.had_backward = False
    # A compiled function has no module, and its graph runs with gradients off even in training.
    if nest.instrumented and (torch.is_grad_enabled() or nest.root.module() is None):
        step.instrumented = True


_tell_tracer = shield.guarded(capture.TRACER)(capture.tell_tracer)


@shield.guarded(capture.PERIODS)
def begin_timing(root: Layer, traced_calls: int) -> None:
    """`traced_calls` counts the earlier calls like this one. Tracing may be switched on or off."""
    if periods.stopwatches[root].begin_call(traced_calls):
        process.flush(with_figures=True)


@shield.guarded(capture.PERIODS)
def end_timing(root: Layer, device: Any) -> None:
    periods.stopwatches[root].end_call(device)


@shield.guarded(capture.LAYERS)
def end(nest: Nest) -> None:
    end_ns = time.time_ns()
    ops.stop(nest.mode)
    if nest.phase == capture.FORWARD_PHASE:
        history.histories[nest.root].was_short = end_ns - nest.start_ns < bypass.LONGEST_CALL_NS
        end_timing(nest.root, nest.device)
        memory.end_pass()
    if nest.timeline:
        nest.timeline.switch(None)
    if nest.is_pass or capture.control[0]:
        capture.add_span((nest.thread, nest.start_ns, end_ns, layers.id_of(nest.root), nest.phase))
    if nest.is_pass:
        times = f"{nest.thread}\t{nest.start_ns}\t{end_ns}"
        capture.write(f"pass\t{times}\t{layers.id_of(nest.root)}\t{nest.instrumented:d}\n")
    process.flush(with_figures=nest.instrumented)
    if nest.mode and nest.is_repeated:
        between.start(_is_outside_model)
