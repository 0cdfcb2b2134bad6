"""Wraps Module.__call__, so that each call of a module leaves a span.

Global module hooks would be the public way, but Dynamo traces them and guards on them, and they
put every call on Module's slow path. This file is the hot path of the package.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from time import time_ns
from typing import Any

from torch.nn import Module
from torch.nn.modules.module import register_module_parameter_registration_hook

from . import bypass, capture, layers, memory, passes, shield
from .capture import add_span, control
from .layers import Layer, by_module, identity
from .passes import Nest, this_thread
from .shield import is_dynamo_compiling
from .timeline import next_node_number

_original_call = Module.__call__

# PyTorch's own __call__ only chooses between two methods. To make that choice here saves passing
# the arguments on once more, which is most of what a wrapper costs.
_is_stock_call = _original_call is getattr(Module, "_wrapped_call_impl", None)

_begin_bypass, _end_bypass = shield.hidden(bypass.begin), shield.hidden(bypass.end)


def install() -> None:
    # Before torch._dynamo is imported, which takes what it finds here for the unpatched function.
    Module.__call__ = functools.wraps(_original_call)(_call)
    if _is_stock_call:
        bypass.install(_call, _original_call)
    register_module_parameter_registration_hook(_note_parameter)


def _note_parameter(*_: object) -> None:
    if not is_dynamo_compiling():
        capture.announce_model()


@shield.transparent
def _call(self: Module, /, *args: Any, **kwargs: Any) -> Any:
    if is_dynamo_compiling():
        return _original_call(self, *args, **kwargs)
    nest = this_thread.nest
    if nest is None:
        nest = passes.begin_module(self, (*args, *kwargs.values()))
        return run_outermost(nest, _original_call, (self, *args), kwargs)
    if _is_stock_call and self._compiled_call_impl is None:
        call = self._call_impl
    else:
        call = functools.partial(_original_call, self)
    if not nest.follows[0]:
        return call(*args, **kwargs)

    caller = nest.layer
    layer = by_module.get(identity(self))
    if layer is None or layer.is_shared or not layer.was_called:
        layer = _look_up(self, caller) or caller
    nest.layer = layer
    timeline = nest.timeline
    if timeline is not None:  # Timeline.switch(), inlined here and below
        timeline.numbers.append(next_node_number())
        timeline.layers.append(layer)
    start_ns = time_ns()
    try:
        return call(*args, **kwargs)
    finally:
        if control[0]:
            add_span((nest.thread, start_ns, time_ns(), layer.id, nest.phase))
        nest.layer = caller
        if timeline is not None:
            timeline.numbers.append(next_node_number())
            timeline.layers.append(caller)


@shield.transparent
def run_outermost(
    nest: Nest | None, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    try:
        this_thread.nest = nest or passes.IGNORED
        if nest and nest.is_bypassed:
            _begin_bypass()
        memory.see_arguments(args, kwargs)
        result = function(*args, **kwargs)
        memory.see_result(result)
        return result
    finally:
        if nest and nest.is_bypassed:
            _end_bypass()
        this_thread.nest = None
        if nest:
            passes.end(nest)


@shield.guarded(capture.LAYERS)
def _look_up(module: Module, caller: Layer) -> Layer | None:
    """The slow way, which also declares the layer and its source line."""
    layers.id_of(caller)
    if capture.stood_down or shield.is_building_graph():
        return None
    layer = layers.of_inner(module, caller)
    passes.note_call(layer)
    return layer
