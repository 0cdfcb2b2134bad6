from __future__ import annotations

import collections

from torch.nn import Module, ModuleList, Sequential

from ..plan import Edit
from ..survey import Model, Program
from . import compiling
from .refusal import InUse, Refusal

SUMMARY = "Compile the model's repeated blocks, which starts sooner than compiling all of it."


def blocks_of(program: Program, model: Model) -> list[tuple[str, Module]]:
    """The outermost modules that are made of others, and whose class is used more than once."""
    candidates = [
        (way, part)
        for way, part in model.parts()
        if way
        and program.was_called(part)
        and type(part) is not Sequential
        and any(next(child.parameters(), None) is not None for child in part.children())
    ]
    counts = collections.Counter(type(part) for _, part in candidates)
    blocks: list[tuple[str, Module]] = []
    for way, part in candidates:
        is_inner = bool(blocks) and way.startswith((blocks[-1][0] + ".", blocks[-1][0] + "["))
        if counts[type(part)] > 1 and not is_inner:
            blocks.append((way, part))
    return blocks


def edits(program: Program) -> list[Edit]:
    models = compiling.eager_models(program)
    if compiling.is_in_use(program) and not models:
        raise InUse("The program uses torch.compile already.")
    found = [_edit(model, blocks) for model in models if (blocks := blocks_of(program, model))]
    if not found:
        raise Refusal("The model has no repeated blocks.")
    return found


def _edit(model: Model, blocks: list[tuple[str, Module]]) -> Edit:
    # The form for torch's own classes suits any class.
    action = max((compiling.line("$block", block) for _, block in blocks), key=len)
    lists = [
        (way, part)
        for way, part in model.parts()
        if isinstance(part, (ModuleList, Sequential))
        and len(part) == len(blocks)
        and all(item is block for item, (_, block) in zip(part, blocks))
    ]
    if lists:
        return model.site.edit(f"for $block in $it{lists[0][0]}:", f"    {action}")
    names = ", ".join(sorted({f'"{type(block).__name__}"' for _, block in blocks}))
    return model.site.edit(
        "for $block in $it.modules():",
        f"    if type($block).__name__ in [{names}]:",
        f"        {action}",
    )
