"""Describes an op's arguments and results as the fields of its line.

    i:ARG:DTYPE:DIMS:STRIDES:ROLE:ADDRESS     an input tensor; o: for an output
    v:ARG:TEXT                                any other argument
    g                                         autograd adds the op to its graph

ARG is the index in the op's schema, or among its results. The tensors of a list share one.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from . import capture

MAX_VALUE_LENGTH = 48
TRACKED = "g"
_PRINTABLE = (int, str, torch.dtype, torch.memory_format)
_DTYPE_ALIASES = {"qint8": "int8", "quint8": "uint8", "qint32": "int32"}

# By storage, so that a transpose or a slice of a weight is known too.
_weights: set[int] = set()
_weight_casts: weakref.WeakValueDictionary[int, torch.Tensor] = weakref.WeakValueDictionary()
_models: weakref.WeakValueDictionary[int, torch.nn.Module] = weakref.WeakValueDictionary()

# Unlike the address of its data, this stays the same when FSDP frees and refills a storage.
_storage_id = torch._C._storage_address


def learn_weights(model: torch.nn.Module) -> None:
    """Starts afresh, since weights may have moved. Quantised layers keep theirs in buffers."""
    _models[id(model)] = model
    tensors: list[torch.Tensor] = []
    for known in list(_models.values()):
        tensors += known.parameters()
        tensors += (buffer for name, buffer in known.named_buffers() if "cache" not in name)
    _weights.clear()
    _weights.update(_storage_id(part) for tensor in tensors for part in plain_parts(tensor))


def plain_parts(tensor: Any) -> Iterator[torch.Tensor]:
    """Ops run on the tensors inside a DTensor or a quantised tensor."""
    if _is_plain(tensor):
        yield tensor
    elif hasattr(tensor, "__tensor_flatten__"):
        for name in tensor.__tensor_flatten__()[0]:
            yield from plain_parts(getattr(tensor, name))


def learn_cast(source: torch.Tensor, copy: torch.Tensor) -> None:
    """Autocast's copy of a weight is a weight too, for as long as it lives."""
    if _is_plain(source) and _is_plain(copy) and _is_weight(source):
        _weight_casts[_storage_id(copy)] = copy


def describe(direction: str, index: int, value: Any) -> list[str]:
    """`direction` is i or o."""
    tensors = _tensors_of(value)
    if tensors:
        return [_describe_tensor(direction, index, tensor) for tensor in tensors]
    items = value if isinstance(value, (list, tuple)) else (value,)
    if direction == "i" and all(isinstance(item, _PRINTABLE) for item in items):
        text = str(value)
        if len(text) <= MAX_VALUE_LENGTH:
            return [f"v:{index}:{capture.clean(text)}"]
    return []


def are_tracked(arguments: Iterable[Any]) -> bool:
    """Whether autograd keeps a node for an op with these arguments."""
    return torch.is_grad_enabled() and any(
        tensor.requires_grad for value in arguments for tensor in _tensors_of(value)
    )


def _tensors_of(value: Any) -> list[torch.Tensor]:
    items = value if isinstance(value, (list, tuple)) else (value,)
    return [item for item in items if _is_plain(item)]


def _is_plain(value: Any) -> bool:
    """Sparse, nested, lazy and wrapper tensors lack a shape, strides or an address."""
    return (
        isinstance(value, torch.Tensor)
        and value.layout is torch.strided
        and not value.is_nested
        and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and not isinstance(value, torch.nn.parameter.UninitializedTensorMixin)
        and torch._C._has_storage(value)
    )


def address_of(tensor: torch.Tensor) -> int:
    try:
        return int(tensor.data_ptr())
    except RuntimeError:  # autograd's tensors of zeros have no memory
        return 0


def _is_weight(tensor: torch.Tensor) -> bool:
    # FSDP's gathered parameters are in the model only during their own layer's work.
    if isinstance(tensor, torch.nn.Parameter) or isinstance(tensor._base, torch.nn.Parameter):
        return True
    storage = _storage_id(tensor)
    return storage in _weights or storage in _weight_casts


@functools.cache
def dtype_name(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    if name.startswith("float4"):  # two to an element, and the shape counts the pairs
        return "uint8"
    return "float8" if name.startswith("float8") else _DTYPE_ALIASES.get(name, name)


def _describe_tensor(direction: str, index: int, tensor: torch.Tensor) -> str:
    dims = ",".join(map(str, tensor.shape))
    strides = ",".join(map(str, tensor.stride()))
    role = "weight" if _is_weight(tensor) else ""
    address = address_of(tensor) if tensor.is_cuda else 0
    return f"{direction}:{index}:{dtype_name(tensor.dtype)}:{dims}:{strides}:{role}:{address}"
