"""Lets the ranks of a job on this host change phase at the same step, without a collective.

A rank that stopped by itself would leave the others waiting in their next one.
"""

from __future__ import annotations

import mmap
import os
import time

import torch

from .. import process
from . import settings

MOST_RANKS = 256  # on one host
LEAD_STEPS = 2  # so that every rank hears of a decision before it gets there
LONGEST_WAIT_S = 5.0

# Each rank has one slot in each row. Steps are stored plus one, so that 0 is none.
_CURRENT, TRACE, STOP, _STOPPED = range(4)


class Ranks:
    def __init__(self) -> None:
        rank = process.find_rank() or 0
        has_group = torch.distributed.is_available() and torch.distributed.is_initialized()
        self.is_alone = not has_group or torch.distributed.get_world_size() == 1
        self.is_first = rank == 0
        self._slot = rank % MOST_RANKS
        size = 4 * MOST_RANKS * 8
        with open(settings.RESULT_FILE + ".ranks", "a+b") as file:
            os.truncate(file.fileno(), size)
            self._table = memoryview(mmap.mmap(file.fileno(), size)).cast("q")

    def _row(self, row: int) -> list[int]:
        """Of the ranks that have begun a step."""
        current = self._table[:MOST_RANKS]
        return [self._table[row * MOST_RANKS + slot] for slot, step in enumerate(current) if step]

    def begin_step(self, step: int) -> None:
        self._table[self._slot] = step + 1

    def is_due(self, decision: int, step: int, is_ready: bool) -> bool:
        """True from a step on which all ranks agree, soon after each has been ready."""
        if self.is_alone:
            return is_ready
        slot = decision * MOST_RANKS + self._slot
        if is_ready and not self._table[slot]:
            self._table[slot] = max(self._row(_CURRENT)) + LEAD_STEPS
        if not self._table[slot]:
            return False
        proposals = self._row(decision)
        return all(proposals) and step + 1 >= max(proposals)

    def stop_together(self) -> None:
        self._table[_STOPPED * MOST_RANKS + self._slot] = 1
        deadline_s = time.monotonic() + LONGEST_WAIT_S
        while not self.is_alone and not all(self._row(_STOPPED)) and time.monotonic() < deadline_s:
            time.sleep(0.01)
