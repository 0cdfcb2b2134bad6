"""The phases of a run: warm up, time steps with nothing attached, trace a few, and stop."""

from __future__ import annotations

import atexit
import enum
import os
import time
from collections.abc import Callable, Hashable
from typing import NoReturn

from . import outputs, places, plan, report, results, settings, timing, tracing
from .ending import guarded, stop_process
from .pace import Course, Pace
from .ranks import STOP, TRACE, Ranks
from .survey import Program

PROGRESS_INTERVAL_S = 1.0
LONGEST_EVALUATION_S = 10.0  # that we sit through, in the hope that training follows


class _Phase(enum.Enum):
    TIMING = enum.auto()
    TRACING = enum.auto()
    OVER = enum.auto()


class Phases:
    def __init__(
        self, program: Program, record: outputs.Record, start_hooks: Callable[[], None]
    ) -> None:
        self.step = -1  # the one under way
        self.fault: str | None = None  # that a model raised in this step
        self.program = program
        self._record = record
        self._start_hooks = start_hooks
        self._phase = _Phase.TIMING
        self._pid = os.getpid()
        self._progress: tuple[str, float] = ("", 0.0)
        self._stop_at = 0

    @property
    def is_timing(self) -> bool:
        """Or warming up. `pace` exists only from then on."""
        return self.step >= 0 and self._phase is _Phase.TIMING

    @property
    def is_over(self) -> bool:
        return self._phase is _Phase.OVER

    def _begin(self) -> None:
        self._first_step_ns = time.monotonic_ns()
        results.is_program = True
        self._ranks = Ranks()
        self.program.find_device()
        self._clock = timing.Clock(self.program.device)
        baseline: Course | None = plan.load("course")
        is_on_gpu = self.program.device.type == "cuda"
        self.pace: Pace = Pace(None if settings.BATCH in settings.REMEDIES else baseline, is_on_gpu)
        atexit.register(guarded(self.on_exit))
        if self._ranks.is_first and (reason := report.announce_changes()):
            results.write("failed", "not_applicable", reason)
            stop_process()

    def begin_step(self, begins_generation: bool) -> None:
        self.step += 1
        self.fault = None
        if self.step == 0:
            self._begin()
        self._ranks.begin_step(self.step)
        if self._phase is _Phase.TIMING:
            self._time_step(begins_generation)
        else:
            self._show_progress("tracing")
            if self._is_due(STOP, tracing.has_enough(self.step >= self._stop_at), self._stop_at):
                self._stop()

    def on_exit(self) -> None:
        """The program has ended by itself, or by an exception."""
        if self.step < 0 or self._phase is _Phase.OVER or os.getpid() != self._pid:
            return
        was_timing, self._phase = self._phase is _Phase.TIMING, _Phase.OVER
        if self.fault and not results.has_failed:  # a worker of multiprocessing hides it
            results.fail_with(self.fault)
        if self._ranks.is_first and not results.has_failed:
            if was_timing:
                self._report(has_finished=True)
            elif not settings.REMEDIES:
                self._save_course(self.pace.course(True, self.step))
            results.write("end", "finished")

    def note_call(self, callee: Hashable, shapes: list[tuple[int, ...]]) -> None:
        """While steps are timed."""
        step = self.pace.steps[-1]
        step.callees.append(callee)
        step.shapes += shapes
        if callee == step.callees[0] and step.callees.count(callee) == 2:
            self._clock.mark_second_pass()

    def _is_due(self, decision: int, is_ready: bool, last_chance: int) -> bool:
        """Every rank knows when a short program ends, so that needs no agreement."""
        baseline = self.pace.baseline
        if baseline and baseline.is_near_end and self.step >= last_chance:
            return True
        return self._ranks.is_due(decision, self.step, is_ready)

    def _time_step(self, begins_generation: bool) -> None:
        pace = self.pace
        self._clock.mark_step()
        pace.begin_step(begins_generation)
        if self.program.is_surveyed and self.step.bit_length() != (self.step - 1).bit_length():
            places.note_returns()
        if self.step == outputs.COMPARED_STEPS - 1 and self.program.check_kept_outputs():
            pace.steps[-1].is_steady = False
        if reason := pace.restlessness():
            results.write("failed", "recompiles", reason)
            stop_process()
        if pace.is_compiling:
            self._show_progress("compiling")
        else:
            self._show_progress("timing" if pace.is_warm() else "warmup")
        is_ready = not self._awaits_training() and pace.has_enough()
        if self._is_due(TRACE, is_ready, pace.baseline.trace_from if pace.baseline else 0):
            self._end_timing()

    def _awaits_training(self) -> bool:
        waited_s = (time.monotonic_ns() - self._first_step_ns) / 1e9
        is_expected = self.program.has_made_optimizer and not self.program.optimizers
        is_hidden = self.program.compiled_functions or self.program.replays_graphs
        return is_expected and not is_hidden and waited_s < LONGEST_EVALUATION_S

    def on_compilation(self) -> None:
        """No step may end for minutes now."""
        if self.is_timing:
            self._show_progress("compiling")

    def _show_progress(self, phase: str) -> None:
        now_s = time.monotonic()
        if self._ranks.is_first and (phase != self._progress[0] or now_s >= self._progress[1]):
            self._progress = phase, now_s + PROGRESS_INTERVAL_S
            results.write("phase", phase, self.step)

    def _end_timing(self) -> None:
        if self.program.is_surveyed:
            places.note_returns()
        figure = self._report(has_finished=False)
        if not settings.TRACES:
            self._stop()
        course = self.pace.baseline or self.pace.course(False, self.step)
        self._stop_at = self.step + course.traced_steps
        self._phase = _Phase.TRACING
        self._show_progress("tracing")
        tracing.begin(self.program, self.pace.steps, figure)
        self._start_hooks()

    def _report(self, has_finished: bool) -> timing.Figure | None:
        steps = self.pace.steps
        self._clock.read_into(steps)
        steps[-1].is_steady = False  # it has only begun
        baseline = self.pace.baseline
        if baseline and self._ranks.is_first:
            baseline = self._settle_scale(baseline)
        figure = timing.compare(steps, baseline.steps) if baseline else timing.summarize(steps)
        if self._ranks.is_first:
            report.check_pasting()
            report.time(figure, steps, self._first_step_ns, self._clock.peak_bytes())
            report.step(self.program, steps)
            report.compare_outputs(self.program, self._record)
            if self.program.is_surveyed:
                self.program.changes_shapes = len({tuple(step.shapes) for step in steps[1:-1]}) > 1
                report.offers(self.program)
            if not settings.REMEDIES and (has_finished or not baseline):
                self._save_course(self.pace.course(has_finished, self.step))
        return figure

    def _settle_scale(self, baseline: Course) -> Course:
        """The run after the first baseline may take its place, if it is a baseline too."""
        if baseline.is_settled:
            return baseline
        if not settings.REMEDIES and timing.had_delays(baseline.steps, self.pace.steps):
            baseline = baseline._replace(steps=self.pace.steps)
            results.write("restart")
        baseline = baseline._replace(is_settled=True)
        plan.save("course", baseline)
        return baseline

    def _save_course(self, course: Course) -> None:
        """Later runs stay on the scale of the first baseline."""
        if first := plan.load("course"):
            course = course._replace(steps=first.steps, is_settled=first.is_settled)
        plan.save("course", course)

    def _stop(self) -> NoReturn:
        was_tracing, self._phase = self._phase is _Phase.TRACING, _Phase.OVER
        self._clock.wait_for_device()
        if was_tracing:
            tracing.end()
        self._ranks.stop_together()
        stop_process(self._ranks.is_first)
