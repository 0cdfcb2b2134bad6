"""Has Inductor write marks between the kernel calls of the Python wrapper that it generates.

Modules are not called when compiled code runs, so the marks say where each kernel came from:

    memprof_run = getattr(torch, '_memprof_begin_run', bool)()
    if memprof_run: memprof_run.enter((("L['self'].fc", 'Linear'),), '\\ts:/src/model.py:12')
    triton_poi_fused_relu_0.run(buf1, arg1_1, 64, stream=stream0)
    if memprof_run: memprof_run.launched('triton_poi_fused_relu_0', [buf1, arg1_1], [buf1])
    if memprof_run: memprof_run.end()

They are added after scheduling, so the kernels are the same. They do nothing without memprof, in
case the program saves its compiled code by some way of its own. compiled.py is their other half.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

from . import capture, shield
from .compiled import Source
from .imports import when_imported
from .sources import of_traceback

MARKS_VERSION = 2  # part of the cache key: raise it with any change to the lines written here

_PYTHON_WRAPPERS = ("PythonWrapperCodegen", "WrapperCodeGen")  # the second before torch 2.6


def install() -> None:
    when_imported("torch._inductor.codecache", _keep_cache_apart)


def _after(
    owner: Any, method: str, action: Callable[..., None], feature: str = capture.COMPILED_LAYERS
) -> None:
    """Calls `action` after each call of the method, with the positional arguments."""
    original = getattr(owner, method)
    guarded_action = shield.guarded(feature)(action)

    @functools.wraps(original)
    def run(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        guarded_action(*args)
        return result

    setattr(owner, method, run)


def _keep_cache_apart() -> None:
    with capture.optional(capture.COMPILED_LAYERS):
        details = sys.modules["torch._inductor.codecache"].FxGraphHashDetails
        _after(details, "__init__", _extend_cache_key)
        when_imported("torch._inductor.scheduler", _mark_wrappers)


def _extend_cache_key(details: Any, graph_module: Any = None, *_: Any) -> None:
    """Graphs that differ only in modules' names or lines share a key, but their marks differ."""
    nodes = graph_module.graph.nodes if hasattr(graph_module, "graph") else ()
    details.memprof_marks = repr((MARKS_VERSION, _sources_of(nodes), list(map(_lines_of, nodes))))


def _mark_wrappers() -> None:
    with capture.optional(capture.COMPILED_LAYERS):
        scheduler = sys.modules["torch._inductor.scheduler"].Scheduler
        _after(scheduler, "_codegen" if hasattr(scheduler, "_codegen") else "codegen", _mark_end)
        _after(scheduler, "enter_context", _mark_node)


def _graph() -> Any:
    return sys.modules["torch._inductor.virtualized"].V.graph


def _mark_node(scheduler: Any, node: Any) -> None:
    wrapper = _graph().wrapper_code
    # The other kinds of wrapper are C++ or an FX graph.
    if not type(wrapper).__name__.endswith(_PYTHON_WRAPPERS):
        return
    # The fault may have been in the cache key, and marks must stay out of the program's own cache.
    if capture.COMPILED_LAYERS in capture.failed_features:
        return
    if not hasattr(wrapper, "memprof_is_open"):
        _after(wrapper, "generate_kernel_call", _mark_launch, capture.COMPILED_OPS)
        wrapper.memprof_is_open = False
        wrapper.memprof_done = set()
    # The CPU's kernels are held back until the next library call, so theirs is an earlier node.
    wrapper.memprof_node = node
    if not node.is_extern() and type(node).__name__ != "NopKernelSchedulerNode":
        wrapper.memprof_cpu_node = node
    if not wrapper.memprof_is_open:
        wrapper.memprof_is_open = True
        wrapper.writeline("memprof_run = getattr(torch, '_memprof_begin_run', bool)()")
    # Origins reach back into earlier kernels, whose results this one reads or works out again.
    origins = _origins_of(node)
    work = {origin for origin in origins if not getattr(origin.target, "is_view", False)}
    # An op made by a rewrite may have no module, though the view of a weight that it reads has.
    sources = _sources_of(work - wrapper.memprof_done) or _sources_of(work) or _sources_of(origins)
    sources = sources or _sources_of_weights(origins)
    # A fused kernel has the line of its last op.
    candidates = sorted(work - wrapper.memprof_done or work or origins, reverse=True)
    lines = next(filter(None, map(_lines_of, candidates)), "")
    wrapper.memprof_done |= origins
    _write_mark(f"enter({sources!r}, {lines!r})")


def _mark_launch(kernel: str | None = None, arguments: Iterable[Any] = (), *_: Any) -> None:
    """Names only variables that the call itself has just used, so each of them exists."""
    graph = _graph()
    wrapper = graph.wrapper_code
    if kernel is None or not wrapper.memprof_is_open:
        return
    node = wrapper.memprof_cpu_node if kernel.startswith("cpp_") else wrapper.memprof_node
    # Before torch 2.5 a node is its buffer, and get_buffer() gives None for other names.
    find_buffer = getattr(graph, "try_get_buffer", graph.get_buffer)
    own_names = node.get_buffer_names() if hasattr(node, "get_buffer_names") else node.get_names()
    names = [name for name in arguments if isinstance(name, str) and name.isidentifier()]
    buffers = [name for name in names if find_buffer(name) is not None]
    real_names = graph.scheduler.mutation_real_name
    made = {real_names.get(name, name) for name in own_names}
    read = {
        real_names.get(dependency.name, dependency.name) for dependency in node.read_writes.reads
    }
    in_place = wrapper.reuses
    inputs = [name for name in buffers if name not in made or name in read or name in in_place]
    outputs = [name for name in buffers if name in made]
    _write_mark(f"launched({kernel!r}, [{', '.join(inputs)}], [{', '.join(outputs)}])")


def _mark_end(*_: Any) -> None:
    wrapper = _graph().wrapper_code
    if getattr(wrapper, "memprof_is_open", False):
        wrapper.memprof_is_open = False
        _write_mark("end()")


def _write_mark(call: str) -> None:
    _graph().wrapper_code.writeline(f"if memprof_run: memprof_run.{call}")


def _origins_of(node: Any) -> set[Any]:
    """The FX nodes whose work a scheduler node does."""
    origins: list[Any] = []
    for part in node.get_nodes():
        # A library call's origins include the views and casts that led up to it.
        own = part.node.get_origin_node() if part.is_extern() else None
        origins += [own] if own is not None and _sources_of([own]) else part.node.origins
    return set(origins)


def _lines_of(fx_node: Any) -> str:
    is_call = fx_node.op.startswith("call_")
    return of_traceback(fx_node.meta.get("stack_trace") or "") if is_call else ""


def _sources_of(fx_nodes: Iterable[Any]) -> tuple[Source, ...]:
    calls = (node for node in fx_nodes if node.op == "call_function")
    return tuple(sorted({source for call in calls if (source := _source_of(call))}))


def _sources_of_weights(fx_nodes: Iterable[Any]) -> tuple[Source, ...]:
    """For an addmm that a rewrite made of a matmul and a sum. Its last operand is the weight."""
    weights = (node.args[2] for node in fx_nodes if str(node.target) == "aten.addmm.default")
    return tuple(sorted({source for weight in weights if (source := _source_of(weight))}))


def _source_of(fx_node: Any) -> Source | None:
    stack = fx_node.meta.get("nn_module_stack") or fx_node.meta.get("fwd_nn_module_stack")
    return _innermost(list(stack.values())) if stack else None


def _innermost(stack: list[tuple[str, Any]]) -> Source:
    """Leaves out a helper module that the model reaches through some other variable."""
    variable = stack[0][0].partition("]")[0]
    path, kind = [entry for entry in stack if entry[0].startswith(variable)][-1]
    return path, getattr(kind, "__name__", str(kind).rpartition(".")[2])
