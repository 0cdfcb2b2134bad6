"""What the remedies that use torch.compile have in common."""

from __future__ import annotations

import torch

from ..plan import Edit
from ..survey import Model, Program, forward_of_class, is_compiled
from . import wrapping
from .refusal import Refusal


def line(name: str, module: torch.nn.Module, mode: str = "") -> str:
    """Compiles in place, so that the module keeps its class and the names in its checkpoints."""
    option = f'mode="{mode}"' if mode else ""
    # Module.compile() would pass over a forward() that is torch's own code.
    origin = getattr(forward_of_class(module), "__module__", None)  # None in an FX graph
    if origin and origin.startswith("torch."):
        return wrapping.line(name, module, f"torch.compile({{}}{option and ', '}{option})")
    return f"{name}.compile({option})"


def has_compiled_parts(model: Model) -> bool:
    return model.is_wrapped_by_compile or any(map(is_compiled, model.target.modules()))


def eager_models(program: Program) -> list[Model]:
    if program.device.type == "npu":
        raise Refusal(
            "torch.compile needs a backend of Ascend's there, which memprof does not try."
        )
    models = [model for model in program.models if not has_compiled_parts(model)]
    scripted = [model for model in models if isinstance(model.target, torch.jit.ScriptModule)]
    if scripted and scripted == models:
        raise Refusal("torch.compile cannot compile TorchScript.")
    return [model for model in models if model not in scripted]


def is_in_use(program: Program) -> bool:
    return bool(program.compiled_functions or any(map(has_compiled_parts, program.models)))


def with_mode(program: Program, mode: str, setting: str) -> list[Edit]:
    """Where the program compiles by itself, Inductor's `setting` gives it that mode."""
    edits = [model.site.edit(line("$it", model.target, mode)) for model in eager_models(program)]
    if is_in_use(program):
        site = program.first_subject().site
        edits.append(
            site.edit("import torch._inductor.config as $inductor", f"$inductor.{setting} = True")
        )
    return edits
