"""The work at each end of an outermost call: deciding what to record, and writing it out."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Hashable, Iterable
from typing import Any

import torch

from . import capture, history, layers, ops, process, shield, timeline
from .layers import Layer


class Nest:
    """An outermost call in progress on one thread, as the calls inside it need to know it."""

    def __init__(self, layer: Layer, phase: str) -> None:
        self.root = layer
        self.layer = layer  # the innermost so far
        self.phase = phase
        self.thread = threading.get_native_id()
        # Inner calls need no following while spans are not wanted, unless Inductor may start to
        # capture a CUDA graph in the middle of one.
        self.may_skip = "torch._inductor.cudagraph_trees" not in sys.modules
        self.ignored = False
        self.timeline: timeline.Timeline | None = None
        self.mode: ops.Recorder | None = None
        self.is_pass = False
        self.instrumented = False
        self.start_ns = 0


class _Thread(threading.local):
    nest: Nest | None = None
    in_optimizer = False


class _Step:
    """Carries the choice to instrument a pass on to the backward and optimizer work after it."""

    instrumented = False
    had_backward = False


this_thread = _Thread()
step = _Step()

# Stands for calls that are no part of the model's work on the device.
IGNORED = Nest(Layer(None, "", ""), "")
IGNORED.ignored = True


def is_model_work() -> bool:
    return not (capture.stood_down or process.is_data_worker() or shield.is_building_graph())


def is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


@shield.guarded
def begin_module(module: torch.nn.Module, arguments: Iterable[Any]) -> Nest | None:
    """None for a call to ignore."""
    if not is_model_work():
        return None
    tensors = history.tensors_in(arguments)
    if _is_host_transform(module, tensors):
        return None
    return begin(layers.of_outermost(module), vars(module).get("training"), tensors)


def _is_host_transform(module: torch.nn.Module, tensors: list[torch.Tensor]) -> bool:
    """Data augmentation is often made of modules, and is called for every sample."""
    return (
        torch.cuda.is_initialized()
        and not any(tensor.is_cuda for tensor in tensors)
        and next(module.parameters(), None) is None
        and next(module.buffers(), None) is None
    )


def begin(layer: Layer, state: Hashable, tensors: list[torch.Tensor]) -> Nest:
    nest = Nest(layer, "b" if is_in_backward() else "f")
    if nest.phase == "f":
        _begin_pass(nest, (state, torch.is_grad_enabled()), tensors)
    if torch.is_grad_enabled() and (capture.control[0] or not nest.may_skip):
        nest.timeline = timeline.of_this_thread()
        nest.timeline.trim()
        nest.timeline.switch(layer)
    if nest.instrumented:
        nest.mode = ops.start(layer.lineage()[0].module())
    nest.start_ns = time.time_ns()
    return nest


def _begin_pass(nest: Nest, state: Hashable, tensors: list[torch.Tensor]) -> None:
    past = history.histories[nest.root]
    tally = past.tally(state, [tuple(tensor.shape) for tensor in tensors])
    if not tally.calls and not capture.is_tracing():
        history.request_look()
    traced = capture.is_tracing()
    nest.is_pass = bool(capture.control[0])
    past.time_call(nest.is_pass)
    if traced and not capture.is_capturing_graph() and not ops.is_observed():
        nest.instrumented = past.claim_instrumented_call(tally)
        tally.traced_calls += 1
    if traced:
        capture.tell_tracer("memprof_pass_begins", -1 if nest.instrumented else tally.calls)
    tally.calls += 1

    if step.had_backward:
        step.instrumented = step.had_backward = False
    # A compiled function has no module, and its graph runs with gradients off even in training.
    if nest.instrumented and (torch.is_grad_enabled() or nest.root.module() is None):
        step.instrumented = True


@shield.guarded
def end(nest: Nest) -> None:
    end_ns = time.time_ns()
    ops.stop(nest.mode)
    if nest.timeline:
        nest.timeline.switch(None)
    if nest.is_pass or capture.control[0]:
        capture.write_span(nest.thread, nest.start_ns, end_ns, layers.id_of(nest.root), nest.phase)
    if nest.is_pass:
        times = f"{nest.thread}\t{nest.start_ns}\t{end_ns}"
        capture.write(f"pass\t{times}\t{layers.id_of(nest.root)}\t{nest.instrumented:d}\n")
    process.flush(with_figures=nest.instrumented)
