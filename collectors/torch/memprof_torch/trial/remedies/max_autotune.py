from __future__ import annotations

import sys

from ..plan import Edit
from ..survey import Program
from . import compiling
from .refusal import InUse

SUMMARY = "Compile with autotuning, which can fuse the ops that follow a matmul into it."


def edits(program: Program) -> list[Edit]:
    config = sys.modules.get("torch._inductor.config")
    if getattr(config, "max_autotune", False) or "max_autotune" in program.compile_options:
        raise InUse("The program compiles with max-autotune already.")
    return compiling.with_mode(program, "max-autotune-no-cudagraphs", "max_autotune")
