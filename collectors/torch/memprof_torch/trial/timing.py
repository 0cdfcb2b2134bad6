"""Times steps, and makes one figure of them that can be compared with the baseline's.

The host may run far ahead of the device, so a step lasts from one event in the device's stream to
the next. Steps are summed into blocks, and the figure is the median of those.

Where steps differ in shape, two runs agree only on the same steps. The seed is the same, so a run's
figure is then the baseline's, times the ratio between the steps that both have timed.
"""

from __future__ import annotations

import collections
import math
import statistics
import time
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch

MOST_BLOCKS = 12
FEWEST_STEPS = 2
MOST_INFLATION = 1.25
MOST_STEPS_AHEAD = 16  # of the device, or the host's clock would say nothing of its progress


class Step:
    def __init__(self, begins_generation: bool = False) -> None:
        self.begins_generation = begins_generation
        self.duration_ns = 0  # on the device, which is read only when the timing is over
        self.first_pass_ns = 0  # of a step with several micro-batches
        self.host_ns = 0
        self.is_steady = True
        self.callees: list[Hashable] = []
        self.shapes: list[Hashable] = []


class Figure(NamedTuple):
    step_ns: int
    spread_ns: int | None  # about 95% of such figures would lie this close, in one process
    steps: int


class Clock:
    def __init__(self, device: torch.device) -> None:
        self._backend = getattr(torch, device.type) if device.type in ("cuda", "npu") else None
        self._marks: list[Any] = []
        self._second_passes: dict[int, Any] = {}  # by step
        self._device = device

    def _now(self) -> Any:
        if not self._backend:
            return time.perf_counter_ns()
        event = self._backend.Event(enable_timing=True)
        event.record(self._backend.current_stream(self._device))
        return event

    def _between_ns(self, start: Any, end: Any) -> int:
        return int(start.elapsed_time(end) * 1e6 if self._backend else end - start)

    def mark_step(self) -> None:
        self._marks.append(self._now())
        if self._backend and len(self._marks) % MOST_STEPS_AHEAD == 0:
            self._marks[-MOST_STEPS_AHEAD].synchronize()

    def mark_second_pass(self) -> None:
        self._second_passes[len(self._marks) - 1] = self._now()

    def wait_for_device(self) -> None:
        if self._backend:
            self._backend.synchronize(self._device)

    def read_into(self, steps: list[Step]) -> None:
        self.wait_for_device()
        for step, start, end in zip(steps, self._marks, self._marks[1:]):
            step.duration_ns = self._between_ns(start, end)
        for index, end in self._second_passes.items():
            steps[index].first_pass_ns = self._between_ns(self._marks[index], end)

    def peak_bytes(self) -> int | None:
        return int(self._backend.max_memory_allocated(self._device)) if self._backend else None


def round_starts(steps: list[Step]) -> list[int]:
    """A round is a call of generate() or of a diffusion pipeline: many like steps, and one that
    calls something more. Empty if the program has no rounds."""
    if starts := [index for index, step in enumerate(steps) if step.begins_generation]:
        return starts
    kinds = [tuple(step.callees) for step in steps]
    counts = collections.Counter(kinds[1:])
    commonest = max(counts, key=counts.__getitem__, default=None)
    first = next((kind for kind in kinds[1:] if kind != commonest), None)
    starts = [index for index, kind in enumerate(kinds) if kind == first]
    return starts if len(starts) > 1 else []


def steady_rounds(steps: list[Step]) -> list[range]:
    starts = round_starts(steps)
    rounds = map(range, starts, starts[1:])
    return [indexes for indexes in rounds if all(steps[index].is_steady for index in indexes)]


def _units(steps: list[Step], in_rounds: bool) -> list[range]:
    if in_rounds:
        return steady_rounds(steps)
    return [range(index, index + 1) for index, step in enumerate(steps) if step.is_steady]


def _are_alike(steps: list[Step], units: list[range]) -> bool:
    return len({tuple(tuple(steps[index].shapes) for index in unit) for unit in units}) == 1


def _means_ns(steps: list[Step], units: list[range]) -> list[float]:
    """One for each block of consecutive units."""
    count = min(len(units), MOST_BLOCKS)
    blocks = (units[len(units) * n // count : len(units) * (n + 1) // count] for n in range(count))
    return [
        statistics.fmean(steps[index].duration_ns for unit in block for index in unit)
        for block in blocks
    ]


def _figure(values_ns: list[float], units: list[range]) -> Figure:
    if len(values_ns) < 5:
        spread_ns = (max(values_ns) - min(values_ns)) / 2
    else:  # the notch of a box plot
        low_ns, _, high_ns = statistics.quantiles(values_ns)
        spread_ns = 1.58 * (high_ns - low_ns) / math.sqrt(len(values_ns))
    return Figure(round(statistics.median(values_ns)), round(spread_ns), sum(map(len, units)))


def has_rounds(steps: list[Step]) -> bool:
    return len(steady_rounds(steps)) >= FEWEST_STEPS


def is_uniform(steps: list[Step]) -> bool:
    return _are_alike(steps, _units(steps, has_rounds(steps)))


def summarize(steps: list[Step]) -> Figure | None:
    units = _units(steps, has_rounds(steps))
    if len(units) < FEWEST_STEPS:
        return None
    if _are_alike(steps, units):
        return _figure(_means_ns(steps, units), units)
    # These differ by their shapes, so their spread says nothing of the noise.
    durations_ns = [steps[index].duration_ns for unit in units for index in unit]
    return Figure(round(statistics.fmean(durations_ns)), None, len(durations_ns))


def had_delays(first: list[Step], again: list[Step]) -> bool:
    """Whether a few steps of the first run inflate its mean, and were not slow when run again.
    Libraries may compile kernels for new shapes, and keep them on disk."""
    common = [(old, new) for old, new in zip(first, again) if old.is_steady and new.is_steady]
    if len(common) < FEWEST_STEPS or is_uniform(first) or has_rounds(first):
        return False
    usual_ratio = statistics.median(old.duration_ns / new.duration_ns for old, new in common)
    expected_ns = usual_ratio * sum(new.duration_ns for _, new in common)
    return sum(old.duration_ns for old, _ in common) > MOST_INFLATION * expected_ns


def compare(steps: list[Step], baseline: list[Step]) -> Figure | None:
    """None if the two have too few steady steps in common."""
    reference = summarize(baseline)
    if reference is None:
        return None
    for in_rounds in (True, False) if has_rounds(baseline) else (False,):
        own, theirs = _units(steps, in_rounds), _units(baseline, in_rounds)
        if len(own) >= FEWEST_STEPS and _are_alike(baseline, theirs):
            scale = reference.step_ns / statistics.median(_means_ns(baseline, theirs))
            return _figure([scale * mean_ns for mean_ns in _means_ns(steps, own)], own)
        common = sorted(set(own) & set(theirs), key=min)
        if len(common) >= FEWEST_STEPS:
            pairs = zip(_means_ns(steps, common), _means_ns(baseline, common))
            return _figure([reference.step_ns * new / old for new, old in pairs], common)
    return None
