"""Switches the recorder on for the last steps of a run. Until then it is held back."""

from __future__ import annotations

import os
import statistics
import sys
from typing import Any

from .. import capture, layers, process
from .survey import Program
from .timing import Figure, Step


def _npu_plan() -> Any:
    return getattr(sys.modules.get("memprof_torch.npu.hooks"), "plan", None)


def begin(program: Program, steps: list[Step], figure: Figure | None) -> None:
    """The device is idle."""
    if figure:
        _write_periods(program, steps, figure)
    capture.tell_tracer("memprof_begin_tracing")
    capture.release_tracing()


def _write_periods(program: Program, steps: list[Step], figure: Figure) -> None:
    """Gives the session its untraced step time, as the median time between calls of each model.
    With micro-batches, that leaves out the optimizer, whose share the analysis adds."""
    steady = [step for step in steps if step.is_steady]
    for model in program.models:
        calls = statistics.median_low(step.callees.count(model.number) for step in steady)
        first_pass_ns = statistics.median_low(step.first_pass_ns for step in steady)
        period_ns = figure.step_ns if calls == 1 else first_pass_ns
        if period_ns and (calls == 1 or (calls and steady[0].callees[0] == model.number)):
            layer_id = layers.id_of(layers.of_outermost(model.target))
            capture.write(f"period\t{layer_id}\t{figure.steps * calls}\t{period_ns}\n")


def has_enough(has_planned_steps: bool) -> bool:
    """torch_npu's profiler goes through windows of its own."""
    plan = _npu_plan()
    return bool(plan.is_over) if plan and plan.has_begun else has_planned_steps


def end() -> None:
    if plan := _npu_plan():
        plan.finish()
    elif os.environ.get("MEMPROF_TRACER"):
        process.flush(with_figures=True)
        capture.tell_tracer("memprof_process_ends")
    capture.flush()
