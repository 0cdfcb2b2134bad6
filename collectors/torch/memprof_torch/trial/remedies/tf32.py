from __future__ import annotations

import torch

from ..plan import Edit
from ..survey import Program, uses_tf32_matmuls
from .refusal import InUse, Refusal

SUMMARY = "Let float32 matmuls use TF32 on the tensor cores."


def edits(program: Program) -> list[Edit]:
    if program.device.type != "cuda" or torch.cuda.get_device_capability(program.device) < (8, 0):
        raise Refusal("TF32 needs an NVIDIA GPU of the Ampere generation or later.")
    if uses_tf32_matmuls():
        raise InUse("TF32 is on already.")
    if program.coarsest_format() in ("float16", "bfloat16"):
        raise Refusal("The model computes in 16 bits.")
    if not (program.all_models or program.compiled_functions):
        return []
    return [program.first_subject().site.edit('torch.set_float32_matmul_precision("high")')]


def caveat(_: Program) -> str:
    return "Matmuls round their inputs to 10 bits of mantissa. Check the accuracy of a whole run."
