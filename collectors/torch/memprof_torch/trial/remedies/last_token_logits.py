from __future__ import annotations

import inspect

from ..plan import Edit
from ..survey import Model, Program, forward_of_class
from .refusal import InUse, Refusal

SUMMARY = "Compute logits for the last position only."
KEYWORDS = ("logits_to_keep", "num_logits_to_keep")  # the second before Transformers 4.50


def _keyword(model: Model) -> str | None:
    forward = forward_of_class(model.target)
    parameters = inspect.signature(forward).parameters if forward else ()
    return next((keyword for keyword in KEYWORDS if keyword in parameters), None)


def edits(program: Program) -> list[Edit]:
    models = [model for model in program.models if _keyword(model)]
    if not models:
        raise Refusal("The model is no language model of Transformers that takes logits_to_keep.")
    for model in models:
        if model.generates or not model.arguments.isdisjoint(KEYWORDS):
            raise InUse("The model computes only the logits that are needed already.")
        logits = model.logits
        if program.will_train() or not logits or logits.needs_others:
            raise Refusal("The program uses the logits of more than the last position.")
        if logits.positions == 1:
            raise Refusal("The model is given one position at a time.")
        if model.keeps_outputs and not logits.takes_last:
            raise Refusal("The program keeps the logits of all positions for later.")
    return [
        model.site.edit(
            "import functools",
            f"$it.forward = functools.partial($it.forward, {_keyword(model)}=1)",
        )
        for model in models
    ]


def caveat(program: Program) -> str:
    seen = "read only the last position"
    if not any(model.logits and model.logits.takes_last for model in program.models):
        seen = "did not read the logits at all"
    return (
        f"The steps that were tried {seen}. If other code needs all positions, pass "
        "logits_to_keep=1 only where the last is enough."
    )
