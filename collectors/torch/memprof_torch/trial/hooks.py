"""Tells the run of outermost calls, of optimizers and of backward passes.

While steps are timed, these wrappers lead past the recorder's. In a program that compiles nothing,
inner calls of modules do not come here at all.
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import Module

from .. import bypass, passes, process, shield
from ..imports import when_imported
from ..shield import is_dynamo_compiling
from . import places, results
from .ending import guarded
from .run import Run

ModuleCall = Callable[..., Any]


class _Thread(threading.local):
    is_in_call = False
    is_generating = False


_this_thread = _Thread()
_run: Run
_stock_call: ModuleCall
_recorder_call: ModuleCall
_next_call: ModuleCall | None = None  # None is the stock one
_is_stock_plain = False


def install(stock_call: ModuleCall) -> None:
    """Comes after the recorder's hooks. `stock_call` is Module.__call__ from before them."""
    global _stock_call, _recorder_call, _is_stock_plain
    _stock_call, _recorder_call = stock_call, Module.__call__
    _is_stock_plain = stock_call is getattr(Module, "_wrapped_call_impl", None)
    _start_run()
    os.register_at_fork(after_in_child=_start_run)
    Module.__call__ = functools.wraps(stock_call)(_call)
    if _is_stock_plain:
        bypass.install(_call, stock_call)
    torch.compile = _wrap_compile(torch.compile)
    torch.autograd.backward = shield.preceded(torch.autograd.backward, _on_backward)
    torch.autograd.grad = shield.preceded(torch.autograd.grad, _on_gradient)
    optimizer_class = torch.optim.Optimizer
    optimizer_class.__init__ = shield.preceded(optimizer_class.__init__, _on_new_optimizer)
    if _run.program.is_surveyed:
        Module.__init__ = shield.preceded(Module.__init__, _on_new_module)
        Module.__setstate__ = shield.preceded(Module.__setstate__, _on_new_module)  # a copy
    wrap_step = optimizer_class.profile_hook_step
    optimizer_class.profile_hook_step = staticmethod(lambda step: _wrap_step(wrap_step(step)))
    npu_graph = getattr(getattr(torch, "npu", None), "NPUGraph", None)
    for graph_class in filter(None, (torch.cuda.CUDAGraph, npu_graph)):
        graph_class.replay = shield.preceded(graph_class.replay, _on_replay)
        if hasattr(graph_class, "capture_begin"):
            graph_class.capture_begin = shield.preceded(graph_class.capture_begin, _on_capture)
            graph_class.capture_end = shield.preceded(graph_class.capture_end, _on_capture_end)
    when_imported("transformers.generation.utils", _follow_generate)
    when_imported("torch._dynamo.output_graph", _follow_compiler)
    process.before_abrupt_exit(lambda: _run.phases.on_exit())


def _start_run() -> None:
    global _run, _next_call
    _run, _next_call = Run(_start_tracing), None


def _start_tracing() -> None:
    global _next_call
    _next_call = _recorder_call


@shield.transparent
def _call(self: Module, /, *args: Any, **kwargs: Any) -> Any:
    if is_dynamo_compiling():
        return _stock_call(self, *args, **kwargs)
    if not _this_thread.is_in_call:
        return _run_outermost(self, _call, (self, *args), kwargs, args)
    if _next_call:
        return _next_call(self, *args, **kwargs)
    if _is_stock_plain and self._compiled_call_impl is None:
        return self._call_impl(*args, **kwargs)
    return _stock_call(self, *args, **kwargs)


@shield.transparent
def _call_and_survey(self: Module, /, *args: Any, **kwargs: Any) -> Any:
    _on_inner_call(self, args)
    output = _stock_call(self, *args, **kwargs)
    _on_inner_return(self, output)
    return output


@shield.transparent
def _run_outermost(
    callee: Any,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    inputs: tuple[Any, ...],
) -> Any:
    global _next_call
    _this_thread.is_in_call = True
    try:
        watch = _begin_call(callee, inputs, kwargs)
        if watch and watch.surveys_parts:
            _next_call = _call_and_survey
        elif not (_next_call or (watch and watch.compared)):
            _begin_bypass()
        output = function(*args, **kwargs)
        if watch:
            _end_call(watch, kwargs, output)
        return output
    except Exception as fault:
        _on_fault(fault)
        raise
    finally:
        _end_bypass()
        _this_thread.is_in_call = False
        if _next_call is _call_and_survey:
            _next_call = None


def _is_outermost_work() -> bool:
    return passes.is_model_work() and not passes.is_in_backward()


@guarded
def _begin_call(callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _run.begin_call(callee, args, kwargs) if _is_outermost_work() else None


@guarded
def _begin_bypass() -> None:
    # Dynamo may guard on the code of Module.__call__. Autograd's thread runs while the others wait.
    may_compile = _run.program.compile_options or shield.has_compiled()
    if not may_compile and (
        passes.is_in_backward() or bypass.is_only_thread(threading.get_ident())
    ):
        bypass.begin()


_end_bypass = shield.hidden(bypass.end)


@guarded
def _end_call(watch: Any, kwargs: dict[str, Any], output: Any) -> None:
    _run.end_call(watch, kwargs, output)


@guarded
def _on_fault(fault: Exception) -> None:
    _run.phases.fault = results.describe(fault)


@guarded
def _on_inner_call(module: Module, args: tuple[Any, ...]) -> None:
    if not shield.is_building_graph():
        _run.program.note_inner_call(module, args)


@guarded
def _on_inner_return(module: Module, output: Any) -> None:
    if not shield.is_building_graph():
        _run.program.note_inner_return(module, output)


@guarded
def _on_backward(loss: Any) -> None:
    if _is_outermost_work():
        _run.on_backward(loss)


@guarded
def _on_gradient(_: Any) -> None:
    if _is_outermost_work():
        _run.on_backward(None)


@guarded
def _on_new_module(module: Module) -> None:
    places.note_making(module)


@guarded
def _on_new_optimizer(optimizer: Any) -> None:
    _run.program.note_new_optimizer(optimizer)


@guarded
def _on_capture(_: Any) -> None:
    _run.on_capture(is_programs_own=not _this_thread.is_in_call and _is_outermost_work())


@guarded
def _on_capture_end(_: Any) -> None:
    _run.is_capturing = False


@guarded
def _on_replay(graph: Any) -> None:
    _run.program.replays_graphs = True
    if not _this_thread.is_in_call and _is_outermost_work():
        _run.on_replay(graph)


@guarded
def _on_optimizer(optimizer: Any, has_closure: bool) -> None:
    _run.before_update(optimizer, has_closure)


@guarded
def _on_update(optimizer: Any) -> None:
    _run.after_update(optimizer)


@guarded
def _on_generate(model: Module, options: dict[str, Any]) -> None:
    if not _this_thread.is_in_call:
        _run.on_generate(model, options)


def _wrap_step(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    @shield.transparent
    def run(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            return step(*args, **kwargs)
        _on_optimizer(args[0], bool(kwargs.get("closure")) or any(map(callable, args[1:2])))
        result = step(*args, **kwargs)
        _on_update(args[0])
        return result

    return run


def _wrap_compile(compile_function: Callable[..., Any]) -> Callable[..., Any]:
    """A compiled function calls no module, so its own calls are the outermost."""

    @functools.wraps(compile_function)
    @shield.transparent
    def compile_and_wrap(*args: Any, **kwargs: Any) -> Any:
        compiled = compile_function(*args, **kwargs)
        if is_dynamo_compiling():
            return compiled
        options = [
            str(kwargs.get("mode") or "default").replace("-", "_"),
            *(kwargs.get("options") or ()),
        ]
        _run.program.compile_options.update(name.removesuffix("_no_cudagraphs") for name in options)
        if not args or args[0] is None or not inspect.isfunction(compiled):
            return compiled
        owner = getattr(args[0], "__self__", None)

        @functools.wraps(compiled)
        @shield.transparent
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_dynamo_compiling() or _this_thread.is_in_call:
                return compiled(*args, **kwargs)
            callee = owner if isinstance(owner, Module) else call
            return _run_outermost(callee, compiled, args, kwargs, args)

        return call

    return compile_and_wrap


def _follow_compiler() -> None:
    """Dynamo makes a graph as it starts on a frame. Its own callbacks do not outlive reset()."""
    graph_class = sys.modules["torch._dynamo.output_graph"].OutputGraph
    graph_class.__init__ = shield.preceded(graph_class.__init__, _on_compilation)


@guarded
def _on_compilation(_: Any) -> None:
    _run.phases.on_compilation()


def _follow_generate() -> None:
    """Some models, such as Whisper, wrap generate() in one of their own."""
    mixin = sys.modules["transformers.generation.utils"].GenerationMixin
    mixin.generate = _wrap_generate(mixin.generate)

    def wrap_override(subclass: Any, /, **options: Any) -> None:
        super(mixin, subclass).__init_subclass__(**options)
        if inspect.isfunction(vars(subclass).get("generate")):
            subclass.generate = _wrap_generate(subclass.generate)

    mixin.__init_subclass__ = classmethod(wrap_override)


def _wrap_generate(generate: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(generate)
    @shield.transparent
    def tell_then_generate(model: Module, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or _this_thread.is_generating:
            return generate(model, *args, **kwargs)
        _on_generate(model, kwargs)
        try:
            _this_thread.is_generating = True
            return generate(model, *args, **kwargs)
        finally:
            _this_thread.is_generating = False

    return tell_then_generate
