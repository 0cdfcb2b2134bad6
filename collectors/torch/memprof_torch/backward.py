"""Puts backward work on the layer whose forward work it undoes.

Each node of the graph gets a hook that starts a span on autograd's thread. The span lasts until
the next node starts, because the engine sums and casts a node's gradients after the node returns.
"""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from . import capture, layers, memory, ops, passes, process, shield, sources, timeline
from .layers import Layer


class _Backward:
    """One run of the autograd engine."""

    def __init__(self) -> None:
        self.timeline = timeline.of_this_thread()
        self.wanted = bool(capture.control[0])
        self.nest = passes.this_thread.nest  # not None where a module's forward takes a gradient
        self.outer_phase = self.nest.phase if self.nest else 0
        self.mode: ops.Recorder | None = None
        self.hooks: list[Any] = []
        self.start_ns = time.time_ns()
        self._open_spans: dict[int, tuple[int, Layer | None]] = {}  # by thread

    @shield.guarded(capture.BACKWARD)
    def hook_nodes(self, outputs: Iterable[Any]) -> None:
        owners = layers.parameter_owners()
        caller = sources.of_caller()  # for a node whose forward op was not recorded
        for node in _nodes_under(outputs):
            if isinstance(node, torch._C._functions.AccumulateGrad):
                layer = owners.get(id(node.variable))
                source = None  # that of the node before it, which made its gradient
            else:
                layer = self.timeline.layer_of(node)
                source = self.timeline.sources.get(node._sequence_nr(), caller)
            self.hooks.append(node.register_prehook(functools.partial(self._enter, layer, source)))

    @shield.guarded(capture.BACKWARD)
    def _enter(self, layer: Layer | None, source: str | None, gradients: Any) -> None:
        if source is not None:
            sources.this_thread.node = source
        thread = passes.this_thread.id
        span = self._open_spans.get(thread)
        if span is None or span[1] is not layer:
            self._close_span(thread)
            self._open_spans[thread] = (time.time_ns(), layer)

    def _close_span(self, thread: int) -> None:
        if thread in self._open_spans:
            start_ns, layer = self._open_spans.pop(thread)
            capture.add_span(
                (thread, start_ns, time.time_ns(), layers.id_of(layer), capture.BACKWARD_PHASE)
            )

    def close_spans(self) -> None:
        for thread in list(self._open_spans):
            self._close_span(thread)
        if passes.this_thread.in_optimizer and not passes.this_thread.closure_end_ns:
            passes.this_thread.closure_end_ns = time.time_ns()
        if self.wanted:
            capture.add_span(
                (passes.this_thread.id, self.start_ns, time.time_ns(), 0, capture.BACKWARD_PHASE)
            )


_running: list[_Backward] = []


def install() -> None:
    # Both backward() and grad() end up here, and stay the functions that Dynamo knows.
    run_engine = torch.autograd._engine_run_backward

    @functools.wraps(run_engine)
    @shield.transparent
    def run(outputs: Any, /, *args: Any, **kwargs: Any) -> Any:
        if shield.is_dynamo_compiling():
            return run_engine(outputs, *args, **kwargs)
        backward = _begin(outputs)
        try:
            return run_engine(outputs, *args, **kwargs)
        finally:
            if backward:
                _end(backward)

    torch.autograd._engine_run_backward = run


def current_layer() -> Layer | None:
    """On autograd's thread: the layer that made the node now running."""
    node = torch._C._current_autograd_node()
    return _running[-1].timeline.layer_of(node) if _running and node is not None else None


def _nodes_under(outputs: Iterable[Any]) -> Iterator[Any]:
    pending = [out.grad_fn if isinstance(out, torch.Tensor) else out.node for out in outputs]
    seen = {None}
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += (following for following, _ in node.next_functions)
            yield node


def _is_autograd_compiled() -> bool:
    """Compiled autograd would make our hooks part of its graph."""
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    return bool(getattr(module, "compiled_autograd_enabled", False))


@shield.guarded(capture.BACKWARD)
def _begin(outputs: Iterable[Any]) -> _Backward | None:
    if not passes.is_model_work():
        return None
    backward = _Backward()
    instrumented = passes.step.instrumented and capture.is_tracing()
    if (instrumented or capture.is_capturing_graph()) and not _is_autograd_compiled():
        backward.hook_nodes(outputs)
        backward.mode = ops.start() if instrumented else None
    if backward.nest:
        backward.nest.phase = capture.BACKWARD_PHASE
    if not _running:
        memory.begin_backward()
    _running.append(backward)
    return backward


@shield.guarded(capture.BACKWARD)
def _end(backward: _Backward) -> None:
    ops.stop(backward.mode)
    _running.remove(backward)
    while backward.hooks:
        backward.hooks.pop().remove()
    if backward.nest:
        backward.nest.phase = backward.outer_phase
    elif not passes.is_in_backward():
        passes.step.had_backward = True
    backward.close_spans()
    if not _running:
        memory.end_backward()
    process.flush(with_figures=backward.mode is not None)
