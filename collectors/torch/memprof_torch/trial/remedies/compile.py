from __future__ import annotations

from ..plan import Edit
from ..survey import Program
from . import compiling
from .refusal import InUse, Refusal

SUMMARY = "Compile the model with torch.compile."


def edits(program: Program) -> list[Edit]:
    models = compiling.eager_models(program)
    if compiling.is_in_use(program) and not models:
        raise InUse("The program uses torch.compile already.")
    if any(model.generates and program.replays_graphs for model in models):
        raise Refusal("generate() compiles its decode step already.")
    return [model.site.edit(compiling.line("$it", model.target)) for model in models]


def caveat(program: Program) -> str:
    return "TrainingArguments(torch_compile=True) compiles the model too." * bool(program.trainer)
