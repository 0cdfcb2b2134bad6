"""Facts about the process as a whole: its rank, its peak memory and its pace while untraced."""

from __future__ import annotations

import atexit
import functools
import os
import time
from collections.abc import Callable
from typing import Any

import torch

from . import capture, history, layers, memory, periods, shield

FIGURES_INTERVAL_S = 1.0
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")

_figures_due_s = 0.0
_written: dict[str, str] = {}


def install() -> None:
    atexit.register(_finish)
    before_abrupt_exit(_finish_abruptly)
    os.register_at_fork(after_in_child=_forget_parent)
    with capture.optional(capture.PROFILER):
        before_profiler(_yield_cupti)


def is_data_worker() -> bool:
    return torch.utils.data.get_worker_info() is not None


def flush(with_figures: bool = False) -> None:
    """Figures go out as the program runs, since it may end without running exit handlers."""
    global _figures_due_s
    now_s = time.monotonic()
    if with_figures or now_s >= _figures_due_s:
        _figures_due_s = now_s + FIGURES_INTERVAL_S
        _write_figures()
    capture.flush()


@shield.guarded(capture.PROCESS)
def _write_figures() -> None:
    for layer, stopwatch in list(periods.stopwatches.items()):
        if result := stopwatch.result():
            _write_if_changed(f"period\t{layers.id_of(layer)}", f"{result[0]}\t{result[1]}")
    rank = find_rank()
    if rank is not None:
        _write_if_changed("rank", str(rank))
    if torch.cuda.is_initialized():
        devices = range(torch.cuda.device_count())
        _write_if_changed("memory", str(max(map(torch.cuda.max_memory_allocated, devices))))


def _write_if_changed(subject: str, figures: str) -> None:
    if _written.get(subject) != figures:
        _written[subject] = figures
        capture.write(f"{subject}\t{figures}\n")


def find_rank() -> int | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())
    if "rank" in _written:  # it may have come from a process group that is gone by now
        return None
    values = (os.environ.get(name, "") for name in RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), None)


@shield.guarded(capture.PROCESS)
def _finish() -> None:
    if not capture.stood_down and (history.histories or torch.cuda.is_initialized()):
        memory.close()
        flush(with_figures=True)


@shield.guarded(capture.PROCESS)
def _finish_abruptly() -> None:
    if torch.cuda.is_initialized():
        _finish()
        capture.tell_tracer("memprof_process_ends")


def before_abrupt_exit(action: Callable[[], None]) -> None:
    """A forked worker of multiprocessing ends in os._exit, which runs no exit handler."""
    exit_now = os._exit

    @functools.wraps(exit_now)
    def finish_then_exit(status: int) -> Any:
        action()
        exit_now(status)

    os._exit = finish_then_exit


def _forget_parent() -> None:
    global _figures_due_s
    _figures_due_s = 0.0
    _written.clear()
    history.histories.clear()


@shield.guarded(capture.PROFILER)
def _yield_cupti(activities: Any) -> None:
    """A process has room for one CUPTI subscriber, and the program's own comes first."""
    if torch.autograd.ProfilerActivity.CUDA in activities:
        capture.tell_tracer("memprof_yield_cupti")


def before_profiler(action: Callable[[Any], None]) -> None:
    """Calls `action` with the activities whenever the program starts torch.profiler."""
    prepare = torch.autograd.profiler._prepare_profiler

    @functools.wraps(prepare)
    @shield.hidden
    def act_then_prepare(config: Any, activities: Any, *args: Any, **kwargs: Any) -> Any:
        action(activities)
        return prepare(config, activities, *args, **kwargs)

    torch.autograd.profiler._prepare_profiler = act_then_prepare
