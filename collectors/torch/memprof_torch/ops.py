"""Records ops with their operands, through a dispatch mode that is on for a few steps only."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Sequence
from typing import Any

import torch

from . import capture, collectives, modes, operands, shield, sources

MAX_OPS = 200_000  # in one process

_Key = torch._C.DispatchKey
_OWN_KERNEL_KEYS = (
    _Key.CPU,
    _Key.CUDA,
    _Key.CompositeExplicitAutograd,
    _Key.CompositeExplicitAutogradNonFunctional,
)
# They launch nothing, though their schemas do not mark them as views.
_IDLE_OPS = {
    f"aten::{name}"
    for name in (
        *("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"),
        *("_unsafe_view", "unsafe_split", "record_stream", "is_pinned", "is_same_size"),
    )
}

_recorded_ops = 0


class _Schema:
    """What we need to know of one overload."""

    def __init__(self, op: Any) -> None:
        schema = op._schema
        self.name: str = schema.name
        self.arguments = list(schema.arguments)
        self.written = [
            index
            for index, argument in enumerate(self.arguments)
            if argument.alias_info and argument.alias_info.is_write
        ]
        is_view = not self.written and any(result.alias_info for result in schema.returns)
        self.is_idle = (
            is_view
            or torch.Tag.inplace_view in op.tags
            or self.name in _IDLE_OPS
            or self.name.startswith(("profiler::", "prim::"))
        )
        self.group_index = collectives.group_argument(schema)
        self.result_count = len(schema.returns)
        self.is_composite = _has_kernel(op, _Key.CompositeImplicitAutograd) and not any(
            _has_kernel(op, key) for key in _OWN_KERNEL_KEYS
        )

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Every argument in the schema's order. The dispatcher leaves out the defaults."""
        rest = self.arguments[len(args) :]
        return [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]


def _has_kernel(op: Any, key: Any) -> bool:
    name = op.name()
    return bool(
        torch._C._dispatch_has_kernel(name)
        and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)
    )


_schema_of = functools.cache(_Schema)


class Recorder(modes.QuietMode):
    @shield.hidden
    def __torch_dispatch__(
        self, op: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        schema = _schema_to_record(op)
        # DTensor works out shapes by running ops on fake tensors.
        if schema is None or any(kind.__name__ == "FakeTensor" for kind in types):
            return op(*args, **kwargs)
        if types and all(hasattr(kind, "__tensor_flatten__") for kind in types):
            return NotImplemented  # a DTensor or a quantised weight: we see the ops that it runs
        if schema.is_composite and not types and _are_dense(args):
            # Autograd takes these apart, but inference mode goes around autograd.
            modes.push(self)
            try:
                return op._op_dk(_Key.CompositeImplicitAutograd, *args, **kwargs)
            finally:
                modes.pop(None)
        source = _source_of_op() or ""  # of a view too, whose backward may launch something
        if schema.is_idle:
            return op(*args, **kwargs)
        start_ns = time.time_ns()
        result = op(*args, **kwargs)
        _record(schema, start_ns, time.time_ns(), args, kwargs, result, source)
        return result


_source_of_op = shield.guarded(capture.SOURCES)(sources.of_op)


def _are_dense(args: Sequence[Any]) -> bool:
    tensors = (value for value in args if isinstance(value, torch.Tensor))
    return all(tensor.layout is torch.strided and not tensor.is_nested for tensor in tensors)


@shield.guarded(capture.OPS)
def _schema_to_record(op: Any) -> _Schema | None:
    if (
        capture.stood_down
        or not isinstance(op, torch._ops.OpOverload)
        or capture.is_capturing_graph()
        or shield.is_building_graph()
    ):
        return None
    return _schema_of(op)


@shield.guarded(capture.OPS)
def _record(
    schema: _Schema,
    start_ns: int,
    end_ns: int,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    result: Any,
    source: str,
) -> None:
    values = schema.bind(args, kwargs)
    inputs = [(i, value) for i, value in enumerate(values) if not schema.arguments[i].is_out]
    if schema.result_count == 0:  # in-place foreach ops and most custom kernels
        outputs = [values[index] for index in schema.written]
    else:
        outputs = list(result) if schema.result_count > 1 else [result]
    if schema.group_index is not None:
        collectives.write(start_ns, end_ns, values[schema.group_index])
    if schema.name == "aten::_to_copy":
        operands.learn_cast(args[0], result)
    write_op(schema.name, start_ns, end_ns, inputs, outputs, source, operands.are_tracked(values))


def write_op(
    name: str,
    start_ns: int,
    end_ns: int,
    inputs: Sequence[tuple[int, Any]],
    outputs: Sequence[Any],
    source: str,
    is_tracked: bool = False,
) -> None:
    """Each input comes with its index among the arguments."""
    global _recorded_ops
    _recorded_ops += 1
    if _recorded_ops > MAX_OPS:
        capture.note(f"PyTorch: only the first {MAX_OPS} ops have their shapes recorded")
        return
    fields = [f"op\t{threading.get_native_id()}\t{start_ns}\t{end_ns}\t{name}"]
    for index, value in inputs:
        fields += operands.describe("i", index, value)
    for index, value in enumerate(outputs):
        fields += operands.describe("o", index, value)
    if is_tracked:
        fields.append(operands.TRACKED)
    capture.write("\t".join(fields) + source + "\n")


def is_observed() -> bool:
    """True if the program is watching its own ops, and would see ours."""
    return torch.autograd._profiler_enabled() or modes.program_has_its_own()


@shield.guarded(capture.OPS)
def start(model: torch.nn.Module | None = None) -> Recorder | None:
    """Records this thread's ops, and those of the backward work that it starts, until stop()."""
    if _recorded_ops > MAX_OPS or is_observed() or capture.is_capturing_graph():
        return None
    if capture.OPS in capture.failed_features:
        return None
    if model is not None:
        operands.learn_weights(model)
    if modes.ours():
        return None
    mode = Recorder()
    modes.add(mode)
    return mode


def stop(mode: Recorder | None) -> None:
    if mode:
        sources.this_thread.kernel = ""  # compiled code may have raised
        modes.remove(mode)
