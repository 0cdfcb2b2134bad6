"""Decides which steps are steady, when there are enough of them, and how many to trace."""

from __future__ import annotations

import math
import sys
import time
from typing import NamedTuple

from . import outputs, settings, timing
from .timing import Step

ENOUGH_STEPS = 4
ENOUGH_VARIED_STEPS = 8  # later runs can use only the steps that the baseline has timed
ENOUGH_ROUNDS = 3
PATIENCE = 3  # times the usual length, when waiting for the above
WARM_UP_GENERATIONS = 2
LONG_STEP_NS = 200_000_000  # beside which the cost of sampling outputs is nothing

# Dynamo gives up after 8 compilations of one function, and the steps look steady from then on.
MOST_COMPILING_STEPS = 6
MOST_DISTURBED_STEPS = 12

TRACED_NS = 500_000_000
FEWEST_TRACED_STEPS, USUAL_TRACED_STEPS, MOST_TRACED_STEPS = 3, 5, 12


class Course(NamedTuple):
    """How the baseline went."""

    steps: list[Step]
    compiling_steps: int
    disturbed_steps: int
    trace_from: int  # a step that the program is known to reach
    traced_steps: int
    is_near_end: bool  # the program ends soon after those


def _compilations() -> int:
    frames = sys.modules.get("torch._dynamo.convert_frame")
    return sum(getattr(frames, "FRAME_COMPILE_COUNTER", {}).values())


class Pace:
    def __init__(self, baseline: Course | None) -> None:
        self.steps: list[Step] = []  # the last is under way
        self.baseline = baseline
        self.is_compiling = False
        self._compilations = _compilations()
        self._compiling_steps = self._disturbed_steps = 0
        self._is_disturbed = False
        self._steady_steps = self._steady_ns = 0
        self._begun_ns = self._generations = 0
        self._next_look_ns = settings.TIMED_NS

    def begin_step(self, begins_generation: bool) -> None:
        now_ns = time.monotonic_ns()
        step = Step(begins_generation)
        self._generations += begins_generation
        if self.steps:
            self._end_step(self.steps[-1], now_ns - self._begun_ns)
            step.is_steady = not self._is_disturbed  # a graph's first replay is still slow
        self._is_disturbed = False
        self._begun_ns = now_ns
        self.steps.append(step)

    def _end_step(self, step: Step, host_ns: int) -> None:
        before, self._compilations = self._compilations, _compilations()
        self.is_compiling = before != self._compilations
        self._compiling_steps += self.is_compiling
        self._disturbed_steps += self.is_compiling or self._is_disturbed
        is_early = len(self.steps) <= (1 if host_ns > LONG_STEP_NS else outputs.COMPARED_STEPS)
        # What a baseline does all the time is part of its step.
        is_habit = self._is_restless(0, 0) and not settings.REMEDIES
        if is_early or ((self.is_compiling or self._is_disturbed) and not is_habit):
            step.is_steady = False
        if step.is_steady:
            self._steady_steps += 1
            self._steady_ns += host_ns

    def disturb(self) -> None:
        """A CUDA graph is being captured. If generate() does so each time, that is its cost."""
        self._is_disturbed |= self._generations <= WARM_UP_GENERATIONS

    def start_over(self) -> None:
        """The steps so far were not the program's real work."""
        for step in self.steps:
            step.is_steady = step.begins_generation = False
        self._steady_steps = self._steady_ns = self._generations = 0
        self._next_look_ns = settings.TIMED_NS

    def is_warm(self) -> bool:
        return self._steady_steps > 0

    def _is_restless(self, usual_compiling: int, usual_disturbed: int) -> bool:
        disturbed = self._disturbed_steps - usual_disturbed
        return self._compiling_steps - usual_compiling >= MOST_COMPILING_STEPS or (
            disturbed >= MOST_DISTURBED_STEPS and 4 * disturbed > len(self.steps)
        )

    def restlessness(self) -> str | None:
        """Says so if a remedy has the program compile or capture again and again."""
        usual = self.baseline[1:3] if self.baseline else (0, 0)
        if not settings.REMEDIES or not self._is_restless(*usual):
            return None
        action, count = "compiled", self._compiling_steps
        if count - usual[0] < MOST_COMPILING_STEPS:
            action, count = "captured a new CUDA graph", self._disturbed_steps
        return f"It {action} in {count} of its first {len(self.steps) - 1} steps."

    def has_enough(self) -> bool:
        """Asked as a step begins. It is cheap until the answer may be yes."""
        step, baseline = len(self.steps) - 1, self.baseline
        is_level = baseline is not None and step >= baseline.trace_from
        if baseline and is_level and baseline.is_near_end:
            return True
        is_overdue = self._steady_ns >= PATIENCE * settings.TIMED_NS
        if self._steady_steps < (timing.FEWEST_STEPS if is_overdue else ENOUGH_STEPS):
            return False
        if is_overdue and not baseline:
            return self._steady_steps >= ENOUGH_STEPS
        if self._generations and not self.steps[-1].begins_generation and not is_overdue:
            return False
        if not is_level and self._steady_ns < self._next_look_ns:
            return False
        self._next_look_ns = self._steady_ns + settings.TIMED_NS // 8
        if baseline:
            # Steps that differ must be the baseline's own, in the timing and in the trace.
            may_leave = is_level or timing.is_uniform(baseline.steps)
            lacks_rounds = timing.has_rounds(baseline.steps) and not timing.has_rounds(self.steps)
            return may_leave and (is_overdue or not lacks_rounds)
        if timing.round_starts(self.steps):
            return len(timing.steady_rounds(self.steps)) >= ENOUGH_ROUNDS
        return timing.is_uniform(self.steps[:-1]) or self._steady_steps >= ENOUGH_VARIED_STEPS

    def course(self, has_finished: bool, last: int) -> Course:
        """For a baseline whose steps have their durations. `last` is the latest step to begin."""
        steps = self.steps
        figure = timing.summarize(steps)
        step_ns = max(figure.step_ns if figure else 0, 1)
        traced = min(max(TRACED_NS // step_ns, USUAL_TRACED_STEPS), MOST_TRACED_STEPS)
        if step_ns > TRACED_NS:
            traced = FEWEST_TRACED_STEPS
        rounds = timing.steady_rounds(steps)
        if rounds and len(rounds[-1]) * step_ns <= 2 * TRACED_NS:
            traced = max(traced, len(rounds[-1]))
        trace_from = last
        if has_finished:
            traced = min(traced, math.ceil(last / 3))
            starts = [start for start in timing.round_starts(steps) if 0 < start <= last - traced]
            trace_from = max(starts, default=last - traced)
        counts = self._compiling_steps, self._disturbed_steps
        return Course(steps, *counts, trace_from, traced, has_finished)
