"""What a run learns of the program. Remedies decide from it, and write their lines with it."""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import itertools
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import Module

from .. import layers
from . import outputs, places, usage
from .places import Site
from .plan import Place

# The lines of a remedy that is applied to each of them would be too many.
MOST_MODELS = 6


class Subject:
    """A model or an optimizer, with the site at which lines about it go."""

    def __init__(self, kind: str, number: int, target: Any, finds_site: bool) -> None:
        self.target = target
        self.number = number
        self._placeless = Site(Place("", 0, subject=(kind, number)), kind)
        self._finder = places.Finder(target) if finds_site else None

    @property
    def site(self) -> Site:
        return (self._finder and self._finder.best()) or self._placeless


class Model(Subject):
    """A module with weights that the program calls from outside any other, without its wrappers."""

    was_surveyed = False
    generates = False  # generate() calls it
    is_given_cache = False  # or the name of a kind of cache, by the caller of generate()
    generation_config: Subject | None = None  # that the caller gives it
    arguments: frozenset[str] = frozenset()  # the keywords of its first call
    is_wrapped_by_compile = False
    was_lazy = False  # its first call makes some of its weights
    keeps_outputs = False  # the program holds on to them past the next step
    records_gradients = False
    keeps_gradients = False  # from one backward pass into the next
    logits: usage.Logits | None = None

    def watches_logits(self) -> bool:
        return bool(self.logits and not self.logits.needs_others and not self.generates)

    def note_generation(self, options: dict[str, Any]) -> None:
        self.generates = True
        caches = (options.get(name) for name in ("past_key_values", "cache_implementation"))
        self.is_given_cache = any(cache is not None for cache in caches)
        if self._finder and (config := options.get("generation_config")):
            self.generation_config = Subject("configuration", 0, config, True)

    def parts(self) -> Iterator[tuple[str, Module]]:
        """Every module in it, parents first, with the way from the model to it in Python."""
        pending: list[tuple[str, Module]] = [("", self.target)]
        seen = set()
        while pending:
            way, module = pending.pop()
            if layers.identity(module) not in seen:
                seen.add(layers.identity(module))
                yield way, module
                for name, child in reversed(list(module.named_children())):
                    pending.append((way + places.step_to_child(module, name), child))


class Program:
    def __init__(self, is_surveyed: bool) -> None:
        self.is_surveyed = is_surveyed  # only the first baseline needs more than the order of use
        self.device = torch.device("cpu")
        self.has_made_optimizer = False
        self.resumed_optimizers: list[Subject] = []  # with a count of steps from a checkpoint
        self.has_older_state = False  # in an optimizer, from before its first step
        self.optimizers: dict[int, Subject] = {}  # those that have stepped
        self.trainer: Subject | None = None  # of Transformers
        self.has_backward = False
        self.replays_graphs = False
        self.changes_shapes = False  # of its models' inputs, from step to step
        self.compiled_functions: list[Subject] = []
        self.compile_options: set[str] = set()  # those of Inductor that the program sets
        self.formats: set[torch.dtype] = set()  # of what its modules return
        self.touched_bytes: dict[int, int] = {}  # by each module that was called
        self.feeds: dict[int, set[int]] = {}  # a BatchNorm -> the modules whose outputs it took
        self._by_module: dict[int, Model] = {}
        self.all_models: list[Model] = []
        self._last_output: tuple[int, weakref.ref[torch.Tensor], int] | None = None
        self._kept: list[tuple[Model, weakref.ref[Any]]] = []

    def known_model(self, module: Module) -> Model | None:
        return self._by_module.get(layers.identity(module))

    def add_model(self, module: Module) -> Model | None:
        """None for a loss or a data transform."""
        weight = next(itertools.chain(module.parameters(), module.buffers()), None)
        if weight is None or "_is_replica" in vars(module):  # of DataParallel, on its threads
            return None
        if self.device.type == "cpu" and not weight.is_meta:
            self.device = weight.device
        inner = layers.unwrap(module)
        model = self.known_model(inner)
        if model is None:
            model = Model("model", len(self.all_models), inner, self.is_surveyed)
            if self.is_surveyed:
                model.was_lazy = any(map(torch.nn.parameter.is_lazy, inner.parameters()))
            self.all_models.append(model)
            self._by_module[layers.identity(inner)] = model
            if self.is_surveyed and not self.trainer:
                self._find_trainer()
        if module is not inner:
            self._by_module[layers.identity(module)] = model
            weakref.finalize(module, self._by_module.pop, layers.identity(module), None)
            model.is_wrapped_by_compile |= any(map(is_compiled, module.modules()))
        return model

    def _find_trainer(self) -> None:
        trainer_class = getattr(sys.modules.get("transformers.trainer"), "Trainer", ())
        frame: Any = sys._getframe()
        while frame and trainer_class and not self.trainer:
            if frame.f_code.co_name == "train":
                trainer = frame.f_locals.get("self")
                if isinstance(trainer, trainer_class):
                    self.trainer = Subject("arguments", 0, trainer.args, True)
            frame = frame.f_back

    def add_compiled_function(self, function: Any, args: tuple[Any, ...]) -> list[Module]:
        """Gives the modules that it may call, unless the function is known already."""
        if any(known.target is function for known in self.compiled_functions):
            return []
        number = len(self.compiled_functions)
        self.compiled_functions.append(Subject("function", number, function, self.is_surveyed))
        original, reached = inspect.unwrap(function), list(args)
        if inspect.isfunction(original):
            with contextlib.suppress(ValueError):  # a variable of the closure is not bound yet
                variables = inspect.getclosurevars(original)
                reached += [*variables.nonlocals.values(), *variables.globals.values()]
        return [value for value in reached if isinstance(value, Module)]

    def find_device(self) -> None:
        """For a step that begins with a graph, a function, or a module on the host."""
        if self.device.type == "cpu" and torch.cuda.is_initialized():
            self.device = torch.device("cuda", torch.cuda.current_device())

    def first_subject(self) -> Subject:
        """The one whose site suits a setting for the whole process."""
        return [*self.all_models, *self.compiled_functions][0]

    def note_formats(self) -> None:
        if self.device.type != "npu" and torch.is_autocast_enabled(self.device.type):
            self.formats.add(torch.get_autocast_dtype(self.device.type))

    def note_backward(self) -> None:
        if self.is_surveyed:
            for model in self.all_models:
                weights = model.target.parameters()
                model.keeps_gradients |= any(weight.grad is not None for weight in weights)

    def note_new_optimizer(self, optimizer: Any) -> None:
        self.has_made_optimizer = True
        if self.is_surveyed:
            places.note_making(optimizer)

    def add_optimizer(self, target: Any) -> Subject:
        optimizer = Subject("optimizer", len(self.optimizers), target, self.is_surveyed)
        self.optimizers[id(target)] = optimizer
        self.has_older_state |= bool(target.state)
        if any(isinstance(state, dict) and "step" in state for state in target.state.values()):
            self.resumed_optimizers.append(optimizer)
        return optimizer

    def note_inner_call(self, module: Module, args: tuple[Any, ...]) -> None:
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            source, source_output, version = self._last_output or (0, lambda: None, 0)
            is_fed = bool(args) and source_output() is args[0] and _version(args[0]) == version
            self.feeds.setdefault(layers.identity(module), set()).add(source if is_fed else 0)

    def note_inner_return(self, module: Module, output: Any) -> None:
        key = layers.identity(module)
        results = [tensor for _, tensor in outputs.tensors_in(output)]
        self.formats.update(tensor.dtype for tensor in results)
        touched = [*results, *module.parameters(recurse=False)]
        self.touched_bytes[key] = self.touched_bytes.get(key, 0) + sum(
            tensor.numel() * tensor.element_size() for tensor in touched
        )
        if results:
            self._last_output = key, weakref.ref(results[0]), _version(results[0])

    def note_output(self, step: int, model: Model, output: Any) -> None:
        for _, tensor in outputs.tensors_in(output):
            model.records_gradients |= tensor.requires_grad
            if step == 0:  # a view or a detached copy keeps the storage
                self._kept.append((model, weakref.ref(tensor.untyped_storage())))

    def check_kept_outputs(self) -> bool:
        """Called some steps after the first. True if that took long."""
        if collects := any(storage() is not None for _, storage in self._kept):
            gc.collect()
        for model, storage in self._kept:
            model.keeps_outputs |= storage() is not None
        self._kept.clear()
        return collects

    @functools.cached_property
    def models(self) -> list[Model]:
        """Without those that are part of another, such as the encoder that generate() calls."""
        inner = {
            layers.identity(part)
            for model in self.all_models
            for child in model.target.children()
            for part in child.modules()
        }
        return [model for model in self.all_models if layers.identity(model.target) not in inner]

    def will_train(self) -> bool:
        """Also true where the steps so far were only the evaluation that comes first."""
        return self.has_backward or self.has_made_optimizer

    def was_called(self, module: Module) -> bool:
        return layers.identity(module) in self.touched_bytes

    def bytes_touched_by(self, module: Module) -> int:
        """The weights and outputs of its parts: a rough guide to which block is the heaviest."""
        return sum(self.touched_bytes.get(layers.identity(part), 0) for part in module.modules())

    def coarsest_format(self) -> str:
        weights = [weight for model in self.all_models for weight in model.target.parameters()]
        formats = self.formats | {weight.dtype for weight in weights}
        # Accelerate hides its autocast in there, and nothing is seen of a compiled model's parts.
        has_autocast = any(hasattr(model.target, "_original_forward") for model in self.all_models)
        if torch.bfloat16 in formats or (has_autocast and torch.float16 not in formats):
            return "bfloat16"
        if torch.float16 in formats:
            return "float16"
        has_convolutions = any(weight.dim() > 2 for weight in weights)  # TF32 by default
        is_tf32 = self.device.type != "cpu" and (has_convolutions or uses_tf32_matmuls())
        return "tf32" if is_tf32 else "float32"


def _version(tensor: torch.Tensor) -> int:
    """Grows with each change in place, except in inference mode."""
    return 0 if tensor.is_inference() else int(tensor._version)


def uses_tf32_matmuls() -> bool:
    try:
        return bool(torch.get_float32_matmul_precision() != "highest")
    except RuntimeError:  # the program has used the newer setting, fp32_precision
        return True


def forward_of_class(module: Module) -> Any:
    """None for TorchScript, where only the instance has one."""
    return getattr(type(module), "forward", None)


def is_compiled(module: Module) -> bool:
    attributes = vars(module)
    return (
        attributes.get("_compiled_call_impl") is not None
        or "_orig_mod" in attributes.get("_modules", ())
        or hasattr(attributes.get("forward"), "_torchdynamo_orig_callable")
        or hasattr(forward_of_class(module), "_torchdynamo_orig_callable")
    )
