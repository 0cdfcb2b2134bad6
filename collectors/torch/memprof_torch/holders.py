"""Finds what the program holds its device tensors as: weights, gradients, optimizer state, caches.

Each function gives lines of the file that memory.py describes. No tensor is kept alive.
"""

from __future__ import annotations

import gc
import itertools
import re
import time
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.nn import Module
from torch.optim import Optimizer

from . import capture, layers, operands

MAX_DEPTH = 6  # of containers and objects around a tensor
MAX_ITEMS = 1024  # of one container

_CACHE_NAME = re.compile(r"(^|_)((kv|k|v|key|value)_?caches?|cache_(k|v|kv)|past_key_values)$")

# By layers.identity(). The models are those at the top of a tree, whether they are called or not.
_models: weakref.WeakValueDictionary[int, Module] = weakref.WeakValueDictionary()
_optimizers: weakref.WeakValueDictionary[int, Optimizer] = weakref.WeakValueDictionary()


def search_program() -> list[Any]:
    """Learns of every model and optimizer, and returns the caches. It takes tens of ms."""
    kinds = set(filter(_is_of_interest, set(map(type, gc.get_objects()))))
    # No Python code runs while we hold every object, among them other threads' half-built ones.
    objects = gc.get_objects()
    found = list(itertools.compress(objects, map(kinds.__contains__, map(type, objects))))
    del objects
    modules = [item for item in found if isinstance(item, Module)]
    inner = {layers.identity(child) for module in modules for child in _own(module, "_modules")}
    _models.clear()
    _models.update({key: m for m in modules if (key := layers.identity(m)) not in inner})
    for item in found:
        add_optimizer(item)
    return [item for item in found if _is_cache(type(item))]


def _is_of_interest(kind: type) -> bool:
    return issubclass(kind, (Module, Optimizer)) or _is_cache(kind)


def _is_cache(kind: type) -> bool:
    name = kind.__name__
    is_transformers = str(kind.__module__).startswith("transformers")
    return "KVCache" in name or (is_transformers and name.endswith("Cache"))


def add_optimizer(candidate: object) -> None:
    if isinstance(candidate, Optimizer):
        _optimizers[layers.identity(candidate)] = candidate


def _own(module: Module, kind: str) -> list[Any]:
    """The attributes are absent until Module.__init__ has run."""
    return [value for value in list(vars(module).get(kind, {}).values()) if value is not None]


def _modules() -> Iterator[tuple[Module, str]]:
    """Each with its layer's path. A model that has not been called has no layers but itself."""
    called = {key: (layer.module(), layer.path) for key, layer in list(layers.by_module.items())}
    yield from ((module, path) for module, path in called.values() if module is not None)
    seen = set(called)
    pending = [(model, type(model).__name__) for model in list(_models.values())]
    while pending:
        module, name = pending.pop()
        if layers.identity(module) not in seen:
            seen.add(layers.identity(module))
            yield module, name
            pending += ((child, name) for child in _own(module, "_modules"))


def _parameters() -> dict[int, tuple[torch.Tensor, str]]:
    """By id(). A shared one goes to its first owner."""
    found: dict[int, tuple[torch.Tensor, str]] = {}
    for module, path in _modules():
        for parameter in _own(module, "_parameters"):
            found.setdefault(id(parameter), (parameter, path))
    for optimizer in list(_optimizers.values()):
        for group in vars(optimizer).get("param_groups", ()):
            for parameter in group["params"]:
                found.setdefault(id(parameter), (parameter, ""))
    return found


def _tensors_in(value: Any, depth: int = MAX_DEPTH, in_objects: bool = False) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth:
        if in_objects and "cache" in str(type(value)).lower():
            value = getattr(value, "__dict__", None)
        items = dict.values(value) if isinstance(value, dict) else value
        if isinstance(value, (dict, list, tuple)):
            for item in list(itertools.islice(items, MAX_ITEMS)):
                yield from _tensors_in(item, depth - 1, in_objects)


def is_on_device(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_cuda)


def _lines(role: str, held: Iterable[tuple[Any, str]]) -> list[str]:
    lines = [f"role\t{time.time_ns()}\t{role}\n"]
    for tensor, path in held:
        parts = (tensor._indices(), tensor._values()) if tensor.is_sparse else (tensor,)
        for part in itertools.chain.from_iterable(map(operands.plain_parts, parts)):
            if is_on_device(part) and (address := operands.address_of(part)):
                dtype, dims = operands.dtype_name(part.dtype), ",".join(map(str, part.shape))
                lines.append(f"held\t{address}\t{dtype}\t{dims}\t{capture.clean(path)}\n")
    return lines


def gradients() -> list[str]:
    leaves = ((tensor, path) for tensor, path in _parameters().values() if tensor.is_leaf)
    return _lines("gradient", ((p.grad, path) for p, path in leaves if p.grad is not None))


def state() -> list[str]:
    """Weights, optimizer state, and the caches that modules keep."""
    parameters = _parameters()
    weights, kept_caches = list(parameters.values()), []
    for module, path in _modules():
        attributes = vars(module)
        for name, value in (*attributes.get("_buffers", {}).items(), *attributes.items()):
            if ("cache" in name or "past" in name) and _CACHE_NAME.search(name):
                kept_caches += [(tensor, path) for tensor in _tensors_in(value, in_objects=True)]
            elif name in attributes.get("_buffers", ()) and value is not None:
                weights.append((value, path))
    moments = [
        (tensor, parameters.get(id(parameter), (None, ""))[1])
        for optimizer in list(_optimizers.values())
        for parameter, values in list(vars(optimizer).get("state", {}).items())
        for tensor in _tensors_in(values)
    ]
    lines = _lines("weight", weights) + _lines("optimizer", moments)
    return lines + _lines("kv_cache", kept_caches)


def caches_among(values: Iterable[Any]) -> list[Any]:
    """Of a call's arguments or results."""
    found = []
    for value in values:
        if _is_cache(type(value)):
            found.append(value)
        elif isinstance(value, dict):
            named = itertools.islice(dict.items(value), MAX_ITEMS)
            found += [
                item
                for name, item in named
                if _is_cache(type(item)) or _CACHE_NAME.search(str(name))
            ]
        elif isinstance(value, (list, tuple)):
            found += [item for item in value[:MAX_ITEMS] if _is_cache(type(item))]
    return found


def caches(objects: list[Any]) -> list[str]:
    """Transformers numbers a cache's layers as it does the modules that fill them."""
    paths: dict[object, str] = {}
    for module, path in _modules() if objects else ():
        index = vars(module).get("layer_idx")
        if isinstance(index, int) and path.startswith(paths.get(index, "")):
            paths[index] = path
    parts: list[tuple[Any, str]] = []
    for cache in objects:
        numbered = getattr(cache, "__dict__", {}).get("layers")
        if isinstance(numbered, list):
            parts += ((layer, paths.get(index, "")) for index, layer in enumerate(numbered))
        else:
            parts.append((cache, ""))
    held = ((tensor, path) for part, path in parts for tensor in _tensors_in(part, in_objects=True))
    return _lines("kv_cache", held)


def inputs(tensors: list[torch.Tensor]) -> list[str]:
    return _lines("input", ((tensor, "") for tensor in tensors))
