"""Turns the marks that inductor.py puts in compiled code into spans and ops, as that code runs."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import time
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from . import (
    backward,
    calls,
    capture,
    history,
    layers,
    modes,
    operands,
    ops,
    passes,
    shield,
    sources,
)
from .imports import when_imported
from .layers import Layer

# How Dynamo reached a module from the compiled function, and its class: ("L['self'].fc", "Linear").
Source = tuple[str, str]

# Where Dynamo starts in a module, a local variable holds that module.
_LOCAL_VARIABLE = re.compile(r"L\['args'\]\[0\]|L\['\w+'\]")

_traced_modules: weakref.WeakValueDictionary[str, torch.nn.Module] = weakref.WeakValueDictionary()
_function_layer = Layer(None, "CompiledFunction", "CompiledFunction")


def install() -> None:
    torch._memprof_begin_run = _begin_run
    when_imported("torch._dynamo.variables.nn_module", _watch_traced_modules)
    home = "torch._inductor." + ("output_code" if torch.__version__ >= (2, 6) else "codecache")
    when_imported(home, functools.partial(_wrap_graph_calls, home))


class _Run:
    """One run of a generated wrapper, while spans are wanted."""

    def __init__(self) -> None:
        nest = passes.this_thread.nest
        self._phase = capture.BACKWARD_PHASE if passes.is_in_backward() else capture.FORWARD_PHASE
        self._caller = nest.layer if nest else None
        if self._phase == capture.BACKWARD_PHASE and not nest:
            self._caller = backward.current_layer() or _function_layer
        self._thread = passes.this_thread.id
        self._records_ops = bool(modes.ours()) and not capture.is_capturing_graph()
        self._models: set[Layer] = set()
        self._layer: Layer | None = None
        self._span_start_ns = self._op_start_ns = 0

    @shield.guarded(capture.COMPILED_LAYERS)
    def enter(self, modules: tuple[Source, ...], lines: str = "") -> None:
        if self._records_ops:
            sources.this_thread.kernel = lines
        layer = _place(self._caller, modules) or self._caller
        if self._records_ops and layer:
            self._learn_weights(layer.lineage()[0])
        self._op_start_ns = time.time_ns()
        if layer is not self._layer:
            self._close_span(self._op_start_ns)
            self._layer, self._span_start_ns = layer, self._op_start_ns

    @shield.guarded(capture.COMPILED_OPS)
    def launched(self, kernel: str, inputs: list[Any], outputs: list[Any]) -> None:
        if self._records_ops:
            numbered = list(enumerate(inputs))
            ops.write_op(
                f"inductor::{kernel}",
                self._op_start_ns,
                time.time_ns(),
                numbered,
                outputs,
                sources.of_op(),
            )
            self._op_start_ns = time.time_ns()

    @shield.guarded(capture.COMPILED_LAYERS)
    def end(self) -> None:
        sources.this_thread.kernel = ""
        self._close_span(time.time_ns())

    def _close_span(self, end_ns: int) -> None:
        if self._layer:
            layer_id = layers.id_of(self._layer)
            capture.add_span((self._thread, self._span_start_ns, end_ns, layer_id, self._phase))

    def _learn_weights(self, top: Layer) -> None:
        """Under a compiled function, no module call has told us of the model."""
        model = top.module()
        if model is not None and top not in self._models:
            self._models.add(top)
            operands.learn_weights(model)


@shield.guarded(capture.COMPILED_LAYERS)
def _new_run() -> _Run | None:
    return None if capture.stood_down else _Run()


@shield.hidden
def _begin_run() -> _Run | None:
    return _new_run() if capture.control[0] else None


@functools.lru_cache(maxsize=1 << 16)
def _place(caller: Layer | None, modules: tuple[Source, ...]) -> Layer | None:
    found = (_find_under(caller, source) or _find_traced(source) for source in modules)
    return layers.common_parent(layer for layer in found if layer)


def _find_under(layer: Layer | None, source: Source) -> Layer | None:
    """Blocks of one class share their compiled code, so a path is followed from the one running."""
    path, class_name = source
    start = _LOCAL_VARIABLE.search(path)
    if not start:
        return None
    for name in re.findall(r"[^][.,'() ]+", path[start.end() :]):
        if layer and name not in ("_modules", "__self__", *layers.WRAPPED_NAMES):
            layer = layer.children.get(name)
    return layer if layer and layer.class_name == class_name else None


def _find_traced(source: Source) -> Layer | None:
    module = _traced_modules.get(source[0])
    return None if module is None else layers.of_outermost(module)


def _watch_traced_modules() -> None:
    """A compiled function may reach a model through any variable. Only Dynamo knows which model."""
    with capture.optional(capture.COMPILED_LAYERS):
        variables = sys.modules["torch._dynamo.variables.nn_module"]
        record = variables.record_nn_module_stack

        @contextlib.contextmanager
        def record_and_remember(*args: Any, **kwargs: Any) -> Iterator[None]:
            with record(*args, **kwargs):
                _remember(*args)
                yield

        variables.record_nn_module_stack = record_and_remember  # type: ignore[attr-defined]


@shield.guarded(capture.COMPILED_LAYERS)
def _remember(_key: str, _source: Any, translator: Any, module: torch.nn.Module, *_: Any) -> None:
    path, _class = list(translator.nn_module_stack.values())[-1]
    _traced_modules[path] = module
    _place.cache_clear()


def _wrap_graph_calls(module_name: str) -> None:
    """A compiled function calls no module, so its graphs are the passes."""
    with capture.optional(capture.COMPILED_LAYERS):
        graph_class = sys.modules[module_name].CompiledFxGraph
        call_graph = graph_class.__call__

        @functools.wraps(call_graph)
        @shield.transparent
        def call(graph: Any, inputs: Any) -> Any:
            nest = None if passes.this_thread.nest else _begin_pass(graph, inputs)
            if nest is None:
                return call_graph(graph, inputs)
            return calls.run_outermost(nest, call_graph, (graph, inputs), {})

        graph_class.__call__ = call


@shield.guarded(capture.COMPILED_LAYERS)
def _begin_pass(graph: Any, inputs: Any) -> passes.Nest | None:
    if not passes.is_model_work() or passes.is_in_backward() or passes.this_thread.in_optimizer:
        return None
    data = [value for value in inputs if type(value) is torch.Tensor]  # parameters are inputs too
    return passes.begin(_function_layer, id(graph), history.tensors_in([data]))
