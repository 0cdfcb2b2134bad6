"""Decides which steps are steady, when there are enough of them, and how many to trace."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Hashable
from typing import NamedTuple

from . import outputs, settings, timing
from .timing import Step

ENOUGH_STEPS = 4
ENOUGH_VARIED_STEPS = 8  # later runs can use only the steps that the baseline has timed
ENOUGH_ROUNDS = 3
PATIENCE = 3  # times the usual length, when waiting for the above
LONGEST_WAIT_NS = 10 * max(settings.TIMED_NS, 1_000_000_000)  # for shapes or calls to repeat
LONGEST_PLANNING_NS = 6 * LONGEST_WAIT_NS  # for a very slow first call of generate() to end
WARM_UP_GENERATIONS = 2
SLOW_FIRST_STEP = 1.5
LONG_STEP_NS = 200_000_000  # beside which the cost of sampling outputs is nothing

# A long early step is still warm-up if it takes this many times as long as each of the next few.
SLOW_EARLY_STEP, LATER_STEPS = 3, 3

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
    is_settled: bool = False  # a later run has been measured against these steps


def _compilations() -> int:
    frames = sys.modules.get("torch._dynamo.convert_frame")
    return sum(getattr(frames, "FRAME_COMPILE_COUNTER", {}).values())


class _Shapes:
    """The first step with a shape may pay for a plan or an autotuning that later ones reuse. With
    cuDNN's attention it can take 20 times as long. Then only the later ones are steady."""

    def __init__(self) -> None:
        self._firsts: dict[tuple[Hashable, ...], Step] = {}
        self._slow = self._fast = 0  # first steps, as their shapes' second steps showed
        self._judged: set[tuple[Hashable, ...]] = set()
        self._are_slow = False

    def slow_first_steps(self, step: Step) -> list[Step]:
        """Those that `step`, which has just ended, shows to be warm-up."""
        key = tuple(step.shapes)
        first = self._firsts.setdefault(key, step)
        if first is step:
            return [step] if self._are_slow else []
        if self._are_slow or key in self._judged or not (first.is_steady and step.is_steady):
            return []
        self._judged.add(key)
        is_slow = first.host_ns > SLOW_FIRST_STEP * step.host_ns
        self._slow, self._fast = self._slow + is_slow, self._fast + (not is_slow)
        self._are_slow = self._slow >= 2 + 2 * self._fast
        return list(self._firsts.values()) if self._are_slow else []


class Pace:
    def __init__(self, baseline: Course | None, is_on_gpu: bool) -> None:
        self.steps: list[Step] = []  # the last is under way
        self.baseline = baseline
        self.is_compiling = False
        self.generations = 0  # calls of generate()
        self.most_tokens: int | None = None  # of such a call
        self._is_on_gpu = is_on_gpu
        self._compilations = _compilations()
        self._compiling_steps = self._disturbed_steps = 0
        self._is_disturbed = False
        self._steady_steps = self._steady_ns = 0
        self._begun_ns = self._waited_ns = 0
        self._next_look_ns = settings.TIMED_NS
        self._shapes = _Shapes()
        self._needs_rounds = bool(baseline and timing.has_rounds(baseline.steps))

    def begin_step(self, begins_generation: bool) -> None:
        now_ns = time.monotonic_ns()
        step = Step(begins_generation)
        if self.steps:
            self._end_step(self.steps[-1], now_ns - self._begun_ns)
            step.is_steady = not self._is_disturbed  # a graph's first replay is still slow
        self.generations += begins_generation
        if begins_generation and self.generations == 2:
            self._discard(self.steps)  # every length was new: see _Shapes
            self._waited_ns = 0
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
        step.host_ns = host_ns
        if step.is_steady:
            self._steady_steps += 1
            self._steady_ns += host_ns
            self._waited_ns += host_ns
        if len(self.steps) == outputs.COMPARED_STEPS + LATER_STEPS:
            early, later = self.steps[:-LATER_STEPS], self.steps[-LATER_STEPS:]
            most_ns = SLOW_EARLY_STEP * max(other.host_ns for other in later)
            self._discard([other for other in early if other.host_ns > most_ns])
        if not self.baseline and not self.generations:
            self._discard(self._shapes.slow_first_steps(step))

    def _discard(self, steps: list[Step]) -> None:
        for step in steps:
            if step.is_steady and step.host_ns:
                self._steady_steps -= 1
                self._steady_ns -= step.host_ns
                self._next_look_ns = settings.TIMED_NS
            step.is_steady = False

    def disturb(self) -> None:
        """A CUDA graph is being captured. If generate() does so each time, that is its cost."""
        self._is_disturbed |= self.generations <= WARM_UP_GENERATIONS

    def start_over(self) -> None:
        """The steps so far were not the program's real work."""
        self._discard(self.steps)
        for step in self.steps:
            step.begins_generation = False
        self.generations = self._waited_ns = 0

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

    def _longest_wait_ns(self) -> int:
        """Hardly any model needs so long for a token on a GPU, but a plan for a new length can."""
        is_slow = self._steady_ns > LONG_STEP_NS * self._steady_steps
        is_planning = self._is_on_gpu and self.generations == 1 and is_slow
        return LONGEST_PLANNING_NS if is_planning else LONGEST_WAIT_NS

    def has_enough(self) -> bool:
        """Asked as a step begins. It is cheap until the answer may be yes."""
        baseline = self.baseline
        is_level = baseline is not None and len(self.steps) > baseline.trace_from
        if baseline and is_level and baseline.is_near_end:
            return True
        is_overdue = self._steady_ns >= PATIENCE * settings.TIMED_NS
        is_hopeless = self._waited_ns >= self._longest_wait_ns()
        if self._steady_steps < (timing.FEWEST_STEPS if baseline and is_overdue else ENOUGH_STEPS):
            return is_hopeless and self._steady_steps >= timing.FEWEST_STEPS
        begins_generation = self.steps[-1].begins_generation
        if not (is_level or is_hopeless or begins_generation):
            if self._steady_ns < self._next_look_ns:
                return False
            self._next_look_ns = self._steady_ns + settings.TIMED_NS // 8
        if baseline:
            # Steps that differ must be the baseline's own, in the timing and in the trace.
            is_timed = self._steady_ns >= settings.TIMED_NS
            may_leave = is_level or (is_timed and timing.is_uniform(baseline.steps))
            return may_leave and (is_hopeless or not self._needs_rounds or self._ends_rounds())
        return is_hopeless or self._has_enough_for_baseline(is_overdue)

    def _has_enough_for_baseline(self, is_overdue: bool) -> bool:
        if self._steady_ns < settings.TIMED_NS:
            return False
        if self.generations == 1:  # wait for the next call, unless this one is long
            call_ns = (self.most_tokens or 0) * self._steady_ns // self._steady_steps
            return call_ns > self._longest_wait_ns()
        if timing.has_rounds(self.steps):
            return self._ends_rounds(timing.FEWEST_STEPS if is_overdue else ENOUGH_ROUNDS)
        if is_overdue or timing.round_starts(self.steps):
            return is_overdue
        return timing.is_uniform(self.steps[:-1]) or self._steady_steps >= ENOUGH_VARIED_STEPS

    def _ends_rounds(self, count: int = timing.FEWEST_STEPS) -> bool:
        """A call of generate() is traced from its start."""
        if self.generations and not self.steps[-1].begins_generation:
            return False
        return len(timing.steady_rounds(self.steps)) >= count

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
            trace_from = max(starts, default=min(last - traced, self._enough_at()))
        counts = self._compiling_steps, self._disturbed_steps
        return Course(steps, *counts, trace_from, traced, has_finished)

    def _enough_at(self) -> int:
        """The first step by which a baseline that ran on had timed enough."""
        count = total_ns = 0
        for index, step in enumerate(self.steps):
            if count >= ENOUGH_VARIED_STEPS and total_ns >= settings.TIMED_NS:
                return index
            count += step.is_steady
            total_ns += step.is_steady * step.duration_ns
        return len(self.steps)
