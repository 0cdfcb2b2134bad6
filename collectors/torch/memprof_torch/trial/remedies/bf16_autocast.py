from __future__ import annotations

from ..plan import Edit
from ..survey import Program
from . import wrapping
from .refusal import InUse

SUMMARY = "Run the model under bfloat16 autocast."


def edits(program: Program) -> list[Edit]:
    if program.coarsest_format() in ("float16", "bfloat16"):
        raise InUse("The model computes in 16 bits already.")
    wrapper = f'torch.autocast("{program.device.type}", torch.bfloat16)({{}})'
    return [
        model.site.edit(wrapping.line("$it", model.target, wrapper)) for model in program.models
    ]


def caveat(_: Program) -> str:
    return "Outputs become bfloat16, with 7 bits of mantissa. Check the accuracy of a whole run."
