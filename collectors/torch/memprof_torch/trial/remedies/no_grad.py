from __future__ import annotations

import torch

from ..plan import Edit
from ..survey import Model, Program
from .refusal import InUse, Refusal

SUMMARY = "Run the model without recording for a backward pass that never comes."


def edits(program: Program) -> list[Edit]:
    if program.will_train():
        raise Refusal("The program computes gradients, or has an optimizer.")
    models = [model for model in program.models if model.records_gradients]
    if not models:
        raise InUse("The model runs without gradients already.")
    return [model.site.edit(*_lines(model)) for model in models]


def _lines(model: Model) -> tuple[str, ...]:
    if isinstance(model.target, torch.jit.ScriptModule):  # it has no requires_grad_()
        return "for $weight in $it.parameters():", "    $weight.requires_grad_(False)"
    return ("$it.requires_grad_(False)",)


def caveat(_: Program) -> str:
    return "If the program trains this model later, put its inference in torch.no_grad() instead."
