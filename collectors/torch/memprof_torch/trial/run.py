"""One run of the program: warm up, time steps with nothing attached, trace a few, and stop."""

from __future__ import annotations

import atexit
import contextlib
import enum
import functools
import os
import posix
import sys
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, NoReturn

import torch

from .. import capture, history, shield
from ..shield import Function
from ..steps import Steps
from . import outputs, paste, places, plan, report, results, settings, timing, tracing, usage
from .pace import Course, Pace
from .ranks import STOP, TRACE, Ranks
from .survey import Model, Program

PROGRESS_INTERVAL_S = 1.0
LONGEST_EVALUATION_S = 10.0  # that we sit through, in the hope that training follows
STOPPED_STATUS = 75  # not 0, so that a script does not take the program for finished


class _Phase(enum.Enum):
    TIMING = enum.auto()
    TRACING = enum.auto()
    OVER = enum.auto()


class Watch(NamedTuple):
    """One of the first calls, which is looked at closely."""

    model: Model | None
    surveys_parts: bool


def guarded(function: Function) -> Function:
    """Hides our work from Dynamo. A fault in it ends the run, whose figures would be in doubt."""

    @functools.wraps(function)
    def run(*args: Any) -> Any:
        try:
            return function(*args)
        except Exception as fault:
            if isinstance(fault, RuntimeError):  # the device reports the program's errors late
                results.fail_with(results.describe(fault))
            else:
                results.write("failed", "crashed", f"In memprof's hooks: {results.describe(fault)}")
            capture.note_fault(capture.TRIAL, fault)
            stop_process(True)

    return shield.guarded(capture.TRIAL)(run)  # type: ignore[return-value]


def stop_process(tells: bool) -> NoReturn:
    """No more of the program runs: not its handlers, and not whatever waits for it to end."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    if tells:
        results.write("end", "stopped")
    time.sleep(settings.LINGER_S)
    posix._exit(STOPPED_STATUS)  # os._exit is wrapped


class Run:
    def __init__(self, start_hooks: Callable[[], None]) -> None:
        self.is_capturing = False
        self.fault: str | None = None  # that a model raised in this step
        self.program = Program(is_surveyed=not settings.REMEDIES and not plan.load("plan"))
        self._start_hooks = start_hooks
        self._phase = _Phase.TIMING
        self._steps = Steps()
        self._step = -1
        self._record = outputs.Record()
        self._pid = os.getpid()
        self._awaits_call = False  # the step has begun, but its first call is yet to come
        self._progress: tuple[str, float] = ("", 0.0)
        self._compared_until = outputs.COMPARED_STEPS
        self._stop_at = 0
        self._expects_training = False  # an optimizer has been made

    # The program's side

    def begin_call(
        self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Watch | None:
        if self.is_capturing or self._phase is _Phase.OVER:
            return None
        model, is_new = None, False
        if isinstance(callee, torch.nn.Module):
            model = self.program.known_model(callee)
            is_new = model is None
            model = model or self._add_model(callee)
            if model is None:
                return None
        key: Hashable = model.number if model else callee.__name__
        if model or self._steps.is_training:
            begins = self._steps.begins_with_module(key, torch.is_grad_enabled())
        else:  # the optimizer's work may be inside it, out of our sight
            begins = self._steps.begins_with_replay(key)
        tensors = history.tensors_in((*args, *kwargs.values()))
        if not model and self._step < outputs.COMPARED_STEPS:
            self._add_compiled_function(callee, args)
        if begins and not self._awaits_call:
            self._begin_step(begins_round=False)
        self._awaits_call = False
        if self._phase is not _Phase.TIMING:
            return None
        step = self._pace.steps[-1]
        step.callees.append(key)
        step.shapes += [tuple(tensor.shape) for tensor in tensors]
        if self._step >= self._compared_until and not (is_new and self.program.is_surveyed):
            return None
        if self._step >= self._compared_until:
            step.is_steady = False
        inputs = dict([*enumerate(args), *kwargs.items()])
        if not self._record.begin_call(self._step, inputs, self.program.device):
            return None
        is_first = bool(model and self.program.is_surveyed and not model.was_surveyed)
        return Watch(model, is_first)

    def end_call(self, watch: Watch, kwargs: dict[str, Any], output: Any) -> None:
        self._record.end_call(output, kwargs.get("attention_mask"), self.program.device)
        self.program.note_formats()
        model = watch.model
        if model and self.program.is_surveyed:
            self.program.note_output(self._step, model, output)
        if model and watch.surveys_parts:
            model.was_surveyed, model.arguments = True, frozenset(kwargs)
            logits: Any = output.get("logits") if isinstance(output, dict) else None
            is_plain = hasattr(model.target, "generate") and not model.generates
            if is_plain and type(logits) is torch.Tensor and logits.dim() == 3:
                model.logits = usage.Logits(output)

    def _add_model(self, module: torch.nn.Module) -> Model | None:
        model = self.program.add_model(module)
        if model:
            paste.on_first_use("model", model.number, model.target)
        return model

    def _add_compiled_function(self, function: Any, args: tuple[Any, ...]) -> None:
        for module in self.program.add_compiled_function(function, args):
            if model := self._add_model(module):
                model.is_wrapped_by_compile = True
        paste.on_first_use("function", 0, function)

    def on_generate(self, module: torch.nn.Module, options: dict[str, Any]) -> None:
        """Setting up the cache belongs to the first step of the call."""
        model = self.program.known_model(module) or self._add_model(module)
        if model is None or self._phase is _Phase.OVER:
            return
        if not model.generates:
            model.note_generation(options)
        if self._steps.begins_with_generation():
            self._awaits_call = True
            self._begin_step(begins_round=True)
            self._pace.most_tokens = options.get("max_new_tokens") or options.get("max_length")

    def on_replay(self, graph: Any) -> None:
        if self._phase is not _Phase.OVER and self._steps.begins_with_replay(id(graph)):
            self._begin_step(begins_round=False)

    def on_capture(self, is_programs_own: bool) -> None:
        self.is_capturing = True
        if self._step >= 0 and self._phase is _Phase.TIMING:
            self._pace.disturb()
            if is_programs_own:
                self._pace.start_over()

    def on_backward(self, loss: Any) -> None:
        self.program.has_backward = True
        self._steps.has_optimizer = self._expects_training  # only now is its step() sure to come
        if self._step < self._compared_until and not self.is_capturing:
            self._record.add_loss(loss)
            self.program.note_backward()

    def on_new_optimizer(self, optimizer: Any) -> None:
        self._expects_training = True
        self.program.note_new_optimizer(optimizer)

    def before_update(self, optimizer: Any, has_closure: bool) -> None:
        if id(optimizer) not in self.program.optimizers:
            paste.on_first_use("optimizer", self.program.add_optimizer(optimizer).number, optimizer)
        if self.is_capturing or self._phase is _Phase.OVER:
            return
        if has_closure and self._steps.begins_with_closure():
            self._begin_step(begins_round=False)
        elif not self._steps.is_training and self._step < self._compared_until:
            self._record.add_gradients(optimizer)

    def after_update(self) -> None:
        if not self._steps.is_training and self._step > 0 and self._phase is _Phase.TIMING:
            self._pace.start_over()  # that was the evaluation before training
            self._compared_until = self._step + outputs.COMPARED_STEPS
        self._steps.on_optimizer_step()

    def on_exit(self) -> None:
        """The program has ended by itself, or by an exception."""
        if self._step < 0 or self._phase is _Phase.OVER or os.getpid() != self._pid:
            return
        was_timing, self._phase = self._phase is _Phase.TIMING, _Phase.OVER
        if self.fault and not results.has_failed:  # a worker of multiprocessing hides it
            results.fail_with(self.fault)
        if self._ranks.is_first and not results.has_failed:
            if was_timing:
                self._report(has_finished=True)
            elif not settings.REMEDIES:
                self._save_course(self._pace.course(True, self._step))
            results.write("end", "finished")

    # The run's side

    def _begin(self) -> None:
        self._first_step_ns = time.monotonic_ns()
        results.is_program = True
        self._ranks = Ranks()
        self.program.find_device()
        self._clock = timing.Clock(self.program.device)
        baseline: Course | None = plan.load("course")
        self._pace = Pace(None if settings.BATCH in settings.REMEDIES else baseline)
        atexit.register(guarded(self.on_exit))
        if self._ranks.is_first and (reason := report.announce_changes()):
            results.write("failed", "not_applicable", reason)
            stop_process(True)

    def _begin_step(self, begins_round: bool) -> None:
        self._step += 1
        self.fault = None
        if self._step == 0:
            self._begin()
        self._ranks.begin_step(self._step)
        if self._phase is _Phase.TIMING:
            self._time_step(begins_round)
        else:
            self._show_progress("tracing")
            if self._is_due(STOP, tracing.has_enough(self._step >= self._stop_at), self._stop_at):
                self._stop()

    def _is_due(self, decision: int, is_ready: bool, last_chance: int) -> bool:
        """Every rank knows when a short program ends, so that needs no agreement."""
        baseline = self._pace.baseline
        if baseline and baseline.is_near_end and self._step >= last_chance:
            return True
        return self._ranks.is_due(decision, self._step, is_ready)

    def _time_step(self, begins_round: bool) -> None:
        pace = self._pace
        self._clock.mark()
        pace.begin_step(begins_round)
        if self.program.is_surveyed and self._step.bit_length() != (self._step - 1).bit_length():
            places.note_returns()
        if self._step == outputs.COMPARED_STEPS - 1 and self.program.check_kept_outputs():
            pace.steps[-1].is_steady = False
        if reason := pace.restlessness():
            results.write("failed", "recompiles", reason)
            stop_process(True)
        self._show_progress(
            "compiling" if pace.is_compiling else "timing" if pace.is_warm() else "warmup"
        )
        is_ready = not self._awaits_training() and pace.has_enough()
        if self._is_due(TRACE, is_ready, pace.baseline.trace_from if pace.baseline else 0):
            self._end_timing()

    def _awaits_training(self) -> bool:
        waited_s = (time.monotonic_ns() - self._first_step_ns) / 1e9
        is_expected = self._expects_training and not self._steps.is_training
        is_hidden = self.program.compiled_functions or self.program.replays_graphs
        return is_expected and not is_hidden and waited_s < LONGEST_EVALUATION_S

    def _show_progress(self, phase: str) -> None:
        now_s = time.monotonic()
        if self._ranks.is_first and (phase != self._progress[0] or now_s >= self._progress[1]):
            self._progress = phase, now_s + PROGRESS_INTERVAL_S
            results.write("phase", phase, self._step)

    def _end_timing(self) -> None:
        if self.program.is_surveyed:
            places.note_returns()
        figure = self._report(has_finished=False)
        if not settings.TRACES:
            self._stop()
        course = self._pace.baseline or self._pace.course(False, self._step)
        self._stop_at = self._step + course.traced_steps
        self._phase = _Phase.TRACING
        self._show_progress("tracing")
        tracing.begin(self.program, self._pace.steps, figure)
        self._start_hooks()

    def _report(self, has_finished: bool) -> timing.Figure | None:
        steps = self._pace.steps
        for step, duration_ns in zip(steps, self._clock.durations_ns()):
            step.duration_ns = duration_ns
        steps[-1].is_steady = False  # it has only begun
        baseline = self._pace.baseline
        figure = timing.compare(steps, baseline.steps) if baseline else timing.summarize(steps)
        if self._ranks.is_first:
            report.time(figure, steps, self._first_step_ns, self._clock.peak_bytes())
            report.step(self.program, steps, self._steps.is_training)
            report.compare_outputs(self.program, self._record)
            if self.program.is_surveyed:
                report.offers(self.program)
            if not settings.REMEDIES and (has_finished or not baseline):
                self._save_course(self._pace.course(has_finished, self._step))
        return figure

    def _save_course(self, course: Course) -> None:
        """Later runs stay on the scale of the first baseline."""
        first: Course | None = plan.load("course")
        plan.save("course", course._replace(steps=first.steps) if first else course)

    def _stop(self) -> NoReturn:
        was_tracing, self._phase = self._phase is _Phase.TRACING, _Phase.OVER
        self._clock.wait_for_device()
        if was_tracing:
            tracing.end()
        self._ranks.stop_together()
        stop_process(self._ranks.is_first)
