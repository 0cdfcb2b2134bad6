"""Gives each module a layer: its place in the tree of the module that owns it.

Nothing is stored on a module and none is kept alive, so pickles, copies and memory stay the same.
"""

from __future__ import annotations

import functools
import gc
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator

from torch.nn import DataParallel, Module
from torch.nn.parallel import DistributedDataParallel

from . import capture

# The attributes in which torch.compile, FSDP and activation checkpointing keep what they wrap.
WRAPPED_NAMES = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
_STATE_KINDS = ("_modules", "_parameters", "_buffers")
MAX_OWNER_SEARCHES = 8  # each looks at every object of the program


class Layer:
    """A name in the report. It outlives its module, and may pass to the next one in that place."""

    def __init__(self, parent: Layer | None, class_name: str, path: str) -> None:
        self.id = 0  # until id_of() declares it
        self.was_called = False  # as a module, and so has its source line
        self.parent = parent
        self.class_name = class_name
        self.path = path
        self.prefix = path + "."  # of its children's paths
        self.children: dict[str, Layer] = {}
        self.holder: weakref.ref[Module] | None = None
        # One activation object may serve a whole model. It gets a layer under each of its users.
        self.is_shared = False
        self.own_copies: dict[Layer, Layer] = {}

    def module(self) -> Module | None:
        return self.holder() if self.holder else None

    def lineage(self) -> list[Layer]:
        """From the top of the tree down to this layer."""
        return [*self.parent.lineage(), self] if self.parent else [self]


# Modules may define equality, so they are known by address. id() would do, but it runs the
# program's audit hooks, which takes time and gives Dynamo a frame to compile.
identity: Callable[[object], int] = object.__hash__

by_module: dict[int, Layer] = {}  # keyed by identity()
_watches: dict[int, tuple[weakref.ref[Module], ...]] = {}
_tops: dict[str, Layer] = {}
_bare_names: set[str] = set()
_owner_searches = 0


def id_of(layer: Layer | None) -> int:
    """Declares the layer on first use, so that modules that never run stay out of the report."""
    if layer is None:
        return 0
    if not layer.id:
        layer.id = capture.declare_layer(id_of(layer.parent), layer.class_name, layer.path)
    return layer.id


def common_parent(layers: Iterable[Layer]) -> Layer | None:
    """The deepest layer that is, or contains, each of them."""
    levels = zip(*(layer.lineage() for layer in layers))
    shared = [level[0] for level in levels if len(set(level)) == 1]
    return shared[-1] if shared else None


def of_outermost(module: Module) -> Layer:
    """The layer of a module that no other module is calling."""
    if identity(module) not in by_module:
        inner = unwrap(module)
        if identity(inner) not in by_module:
            _adopt_top(inner if _is_remade(inner, _tops) else _find_owner(inner))
        _bind(module, by_module[identity(inner)])
    return by_module[identity(module)]


def of_inner(module: Module, caller: Layer) -> Layer:
    """The layer of a module that `caller` is calling."""
    layer = by_module.get(identity(module)) or of_newcomer(module, caller)
    return under_caller(layer, caller) if layer.is_shared else layer


def of_newcomer(module: Module, caller: Layer) -> Layer:
    """The layer of a module that was in no known tree when `caller` called it."""
    inner = unwrap(module)
    top = caller.lineage()[0]
    top_module = top.module()
    if top_module is not None and not _is_remade(inner, caller.children):
        _adopt(top_module, top)  # it may have been attached since
        _bind_if_proxy(inner)
    if identity(inner) not in by_module:
        layer = _unnamed_child(caller, _free_name(inner, caller.children), _class_name(inner))
        _adopt(inner, layer)
        _share(inner, layer)
    _bind(module, by_module[identity(inner)])
    return by_module[identity(module)]


def under_caller(shared: Layer, caller: Layer) -> Layer:
    if shared not in caller.own_copies:
        caller.own_copies[shared] = _unnamed_child(caller, shared.class_name, shared.class_name)
    return caller.own_copies[shared]


def parameter_owners() -> dict[int, Layer]:
    """By id() of the parameter. A shared one goes to its first owner."""
    owners: dict[int, Layer] = {}
    for layer in list(by_module.values()):
        module = layer.module()
        for parameter in module._parameters.values() if module is not None else ():
            owners.setdefault(id(parameter), layer)
    return owners


def _bind_if_proxy(module: Module) -> None:
    """The graphs of Dynamo 2.4 call stand-ins that share their originals' attributes."""
    for layer in list(by_module.values()):
        original = layer.module()
        if original is not None and vars(original) is vars(module):
            _bind(module, layer)
            return


def _children(module: Module) -> Iterator[tuple[str, Module]]:
    modules = vars(module).get("_modules", {})  # absent until Module.__init__ has run
    return ((name, child) for name, child in list(modules.items()) if child is not None)


def unwrap(module: Module) -> Module:
    is_parallel = isinstance(module, (DistributedDataParallel, DataParallel))
    for name, child in _children(module):
        if name in WRAPPED_NAMES or (is_parallel and name == "module"):
            return unwrap(child)
    return module


def _class_name(module: Module) -> str:
    # TorchScript gives every module the same class, and a lazy module is about to change its own.
    attributes = vars(module)
    if "_c" in attributes:
        return str(module.original_name)
    bases = type(module).__bases__
    if bases[0].__name__ == "FSDPModule":  # fully_shard() turns a Block into an FSDPBlock
        return str(bases[-1].__name__)
    return str((getattr(type(module), "cls_to_become", None) or type(module)).__name__)


def _free_name(module: Module, taken: dict[str, Layer]) -> str:
    """For a module with no attribute name: its class, numbered if a live one has that name."""
    name = first = _class_name(module)
    numbers = itertools.count(2)
    while name in taken and taken[name].module() is not None:
        name = f"{first}#{next(numbers)}"
    return name


def _is_remade(module: Module, taken: dict[str, Layer]) -> bool:
    """True for a module that is made anew for each use, as in `nn.MSELoss()(a, b)`."""
    return _free_name(module, taken) in taken


def _find_owner(module: Module) -> Module:
    """The top of the tree that holds `module`. Modules do not know their parents."""
    global _owner_searches
    if _owner_searches == MAX_OWNER_SEARCHES:
        return module
    _owner_searches += 1
    # No Python code runs while we hold every object, among them other threads' half-built ones.
    objects = gc.get_objects()
    is_module = map(Module.__subclasscheck__, map(type, objects))
    modules = list(itertools.compress(objects, is_module))
    del objects
    parents = {identity(child): parent for parent in modules for _, child in _children(parent)}
    while identity(module) in parents:
        module = parents.pop(identity(module))
    return unwrap(module)


def _adopt_top(module: Module) -> None:
    if identity(module) in by_module:
        _adopt(module, by_module[identity(module)])
        return
    name = _free_name(module, _tops)
    if name not in _tops:
        _tops[name] = Layer(None, _class_name(module), name)
        child_names = {child_name for child_name, _ in _children(module)}
        if _bare_names.isdisjoint(child_names):
            _bare_names.update(child_names)
            _tops[name].prefix = ""
    _adopt(module, _tops[name])


def _child(parent: Layer, name: str, class_name: str) -> Layer:
    if name not in parent.children or parent.children[name].class_name != class_name:
        parent.children[name] = Layer(parent, class_name, parent.prefix + name)
    return parent.children[name]


def _unnamed_child(caller: Layer, name: str, class_name: str) -> Layer:
    """Its path always starts with the caller's: a bare class name is an outermost module's."""
    if name not in caller.children:
        caller.children[name] = Layer(caller, class_name, f"{caller.path}.{name}")
    return caller.children[name]


def _adopt(module: Module, layer: Layer) -> None:
    """Names a tree. Weights in two places keep their first name, as in named_modules()."""
    _bind(module, layer)
    layer.holder = weakref.ref(module)
    for name, child in _children(module):
        inner = unwrap(child)
        known = by_module.get(identity(inner))
        if known is None or (known.parent is layer and known is layer.children.get(name)):
            _adopt(inner, _child(layer, name, _class_name(inner)))
        elif _share(inner, known):
            layer.own_copies.setdefault(known, _child(layer, name, known.class_name))
        else:
            layer.children[name] = known
        _bind(child, by_module[identity(inner)])


def _share(module: Module, layer: Layer) -> bool:
    """Marks the layer as shared, if its module is a bare function with no state."""
    if layer.parent and not any(vars(module).get(kind) for kind in _STATE_KINDS):
        layer.is_shared = True
        layer.parent.own_copies.setdefault(layer, layer)
    return layer.is_shared


def _bind(module: Module, layer: Layer) -> None:
    key = identity(module)
    by_module[key] = layer
    # The callbacks are not Python functions, which Dynamo would try to compile.
    forget = (functools.partial(table.pop, key) for table in (by_module, _watches))
    _watches[key] = tuple(weakref.ref(module, callback) for callback in forget)
