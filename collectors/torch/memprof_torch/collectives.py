"""Says which ranks take part in a collective. Its op's operands already give its size."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import torch

from . import capture, shield

MAX_LISTED_RANKS = 32


def group_argument(schema: Any) -> int | None:
    """The index of the argument that gives the process group, if the op is a collective."""
    if "c10d" not in schema.name.partition("::")[0]:
        return None
    names = [argument.name for argument in schema.arguments]
    return next(
        (names.index(name) for name in ("process_group", "group_name") if name in names), None
    )


def _ranks_of(group: Any) -> Sequence[int]:
    c10d = torch.distributed.distributed_c10d
    if isinstance(group, str):
        group = c10d._resolve_process_group(group)
    elif isinstance(group, torch.ScriptObject):
        group = c10d.ProcessGroup.unbox(group)
    # A group that the program made by itself, as vLLM does, is not in torch's table.
    ranks = c10d._world.pg_group_ranks.get(group)
    return list(ranks) if ranks else [-1] * group.size()


@shield.guarded(capture.COLLECTIVES)
def write(start_ns: int, end_ns: int, group: Any) -> None:
    ranks = _ranks_of(group)
    words = list(map(str, ranks))
    if len(words) > MAX_LISTED_RANKS:
        words[MAX_LISTED_RANKS - 1 : -1] = ["..."]
    listed = f"[{', '.join(words)}]" if ranks[0] >= 0 else ""
    times = f"{threading.get_native_id()}\t{start_ns}\t{end_ns}"
    capture.write(f"group\t{times}\t{len(ranks)}\t{listed}\n")
