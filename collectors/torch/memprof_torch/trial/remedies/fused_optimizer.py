from __future__ import annotations

import torch

from ..places import where_made
from ..plan import Edit
from ..survey import Program, Subject
from .refusal import InUse, Refusal

SUMMARY = "Use the optimizer's fused kernel, which reads and writes each value once."
FUSE = ("for $group in $it.param_groups:", "    $group.update(fused=True, foreach=False)")

# An unfused optimizer's checkpoint leaves these on the host. The kernel needs them on the device.
MOVE_STEPS = (
    "for $weight, $state in $it.state.items():",
    '    $state["step"] = $state["step"].to($weight.device)',
)


def _is_fused(optimizer: Subject) -> bool:
    return all(group.get("fused") for group in optimizer.target.param_groups)


def _can_fuse(optimizer: Subject) -> bool:
    # Plain SGD is one pass as it is.
    kind, groups = type(optimizer.target), optimizer.target.param_groups
    has_momentum = kind is torch.optim.SGD and any(group["momentum"] for group in groups)
    return has_momentum or kind in (torch.optim.Adam, torch.optim.AdamW)


def _wanting(program: Program) -> list[Subject]:
    optimizers = program.optimizers.values()
    return [found for found in optimizers if _can_fuse(found) and not _is_fused(found)]


def edits(program: Program) -> list[Edit]:
    optimizers = list(program.optimizers.values())
    if not optimizers:
        raise Refusal("No optimizer made a step.")
    wanting = _wanting(program)
    if not wanting and any(map(_is_fused, optimizers)):
        raise InUse("The optimizer is fused already.")
    if not wanting:
        raise Refusal("Only PyTorch's Adam, AdamW and SGD with momentum gain by a fused kernel.")
    trainer = program.trainer
    is_trainers = trainer and trainer.site.place.file and not wanting[0].site.place.file
    if trainer and is_trainers and trainer.target.optim == "adamw_torch":
        return [trainer.site.edit('$it.optim = "adamw_torch_fused"')]
    return [
        found.site.edit(*FUSE, *(MOVE_STEPS if found in program.resumed_optimizers else ()))
        for found in wanting
    ]


def caveat(program: Program) -> str:
    if ".optim = " in edits(program)[0].lines[0]:
        return 'Passing optim="adamw_torch_fused" to TrainingArguments does the same.'
    if program.resumed_optimizers:
        return "Keep these lines after load_state_dict(), which restores the checkpoint's settings."
    made_at = (where_made(found.target) for found in _wanting(program))
    lines = ", ".join(dict.fromkeys(filter(None, made_at)))
    return f"Passing fused=True where the optimizer is made{lines and f' ({lines})'} does the same."
