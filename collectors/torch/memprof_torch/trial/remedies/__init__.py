"""The remedies that `memprof try` can apply.

Each has a file named for its id, with a SUMMARY and `edits(program)`, which gives the lines to
paste or raises a Refusal. It may also have `caveat(program)`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ..plan import Change
from ..survey import MOST_MODELS, Program
from . import (
    bf16_autocast,
    channels_last,
    compile,
    compile_blocks,
    compiling,
    cuda_graphs,
    fold_batch_norm,
    fused_attention,
    fused_optimizer,
    last_token_logits,
    max_autotune,
    no_grad,
    static_shapes,
    tf32,
)
from .refusal import Refusal

__all__ = ["ALL", "Refusal", "compiling"]


class Remedy(NamedTuple):
    module: Any
    group: str = "-"
    redraws: bool = False  # see Change
    edits_weights: bool = False

    @property
    def id(self) -> str:
        return str(self.module.__name__.rpartition(".")[2])

    def offer(self, program: Program) -> Change:
        edits = self.module.edits(program)
        # Models that a loop makes one after another share their site.
        edits = [edit for index, edit in enumerate(edits) if edit not in edits[:index]]
        if not edits:
            raise Refusal("The program calls no model that this could be applied to.")
        if self.edits_weights and any(model.was_lazy for model in program.models):
            raise Refusal("The model has lazy modules, which lack weights until its first call.")
        if len(edits) > MOST_MODELS:
            raise Refusal(
                f"The program calls {len(edits)} modules one by one, not one model. "
                "If it calls model.forward(x), write model(x)."
            )
        caveat = self.module.caveat(program) if hasattr(self.module, "caveat") else ""
        return Change(self.id, edits, caveat, self.redraws)


# In the order in which their lines are pasted: the model is changed first, and compiled last.
# Without advice they are tried in this order too, so the slowest to compile ends the list.
ALL = (
    Remedy(tf32, "precision"),
    Remedy(static_shapes, redraws=True),
    Remedy(no_grad, edits_weights=True),
    Remedy(fused_optimizer),
    Remedy(fused_attention, redraws=True),
    Remedy(fold_batch_norm, edits_weights=True),
    Remedy(channels_last, redraws=True, edits_weights=True),
    Remedy(bf16_autocast, "precision", redraws=True),
    Remedy(last_token_logits),
    Remedy(compile, "compile", redraws=True),
    Remedy(compile_blocks, "compile", redraws=True),
    Remedy(cuda_graphs, "compile", redraws=True),
    Remedy(max_autotune, "compile", redraws=True),
)
