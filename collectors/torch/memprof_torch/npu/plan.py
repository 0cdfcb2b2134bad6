"""Decides which capture windows a process records, and at which steps."""

from __future__ import annotations

import atexit
import fcntl
import glob
import os
import re
import shutil
import sys
import threading
from typing import IO

import torch

from .. import capture, shield
from .window import ProfilerError, Window, profiler

WINDOWS = "the capture windows"  # as a note names the feature
SKIPPED_STEPS = 2  # they compile operators and make the optimizer's state

# The metric groups that count bytes, best first, by the first pattern that the chip's name has.
BYTE_GROUPS = (
    (r"310B|950|910_95", ("L2Cache",)),
    (r"310|910(A|B|Pro\w+|Premium\w+)$", ()),
    (r"", ("MemoryAccess", "L2Cache")),
)

# With any of these, msprof or torch_npu's dynamic profiler is in charge.
RIVAL_VARIABLES = (
    "PROF_CONFIG_PATH",
    "MSMONITOR_USE_DAEMON",
    "KINETO_USE_DAEMON",
    "PROFILER_SAMPLECONFIG",
    "PROFILING_MODE",
)

# What CANN's set_env.sh sets. A launch script may have run it, so the export needs them from us.
CANN_VARIABLES = re.compile(r"(LD_LIBRARY_|PYTHON)?PATH|ASCEND_\w+_(PATH|HOME)|TOOLCHAIN_HOME")


class Plan:
    def __init__(self) -> None:
        self.window: Window | None = None
        self.is_over = False
        self._has_stood_down = False
        self._steps = 0
        self._remaining: list[tuple[str, str]] | None = None  # (window's name, metric group)
        self._device_lock: IO[str] | None = None

    @property
    def has_begun(self) -> bool:
        return self._steps > 0

    def on_step(self) -> None:
        """Runs as a step begins, before any range of ours: a step's own must be the outermost."""
        if self.window and self.window.thread != threading.get_ident():
            return
        try:
            if self._remaining is None:
                self._remaining = _choose_windows()
                _describe_process()
                atexit.register(self.finish)  # later than torch_npu's shutdown, so it runs earlier
            self._steps += 1
            self._advance(self._remaining)
        except ProfilerError as error:
            self.stand_down(f"torch_npu's profiler failed: {error}{_path_remedy(error)}")
        except BaseException:
            self.stand_down(None)
            raise

    def _advance(self, remaining: list[tuple[str, str]]) -> None:
        if self.window:
            self.window.step()
            if not self.window.is_complete:
                return
            self._close()
        if not remaining:
            self.is_over = True
        elif self._steps > SKIPPED_STEPS and capture.is_tracing():
            self._open(remaining)

    def _open(self, remaining: list[tuple[str, str]]) -> None:
        for name in RIVAL_VARIABLES:
            if os.environ.get(name, "") not in ("", "0"):
                self.stand_down(f"{name} is set, so another profiler is in charge. Unset it.")
                return
        self._device_lock = _lock_device()
        if self._device_lock:
            self.window = Window(*remaining.pop(0))
            self.window.open()

    def _close(self) -> None:
        window, self.window = self.window, None
        if not window or window.thread != threading.get_ident():
            return
        try:
            window.close()
            capture.write(f"memory\t{torch.npu.max_memory_allocated()}\n")
        except ProfilerError as error:
            capture.note(f"torch_npu's profiler failed: {error}")
        finally:
            capture.flush()
            if self._device_lock:
                fcntl.flock(self._device_lock, fcntl.LOCK_UN)  # forked children share the file
                self._device_lock.close()

    @shield.guarded(WINDOWS)
    def finish(self) -> None:
        self.is_over = True
        self._close()

    def stand_down(self, reason: str | None) -> None:
        """Opens no more windows. The reason is given only if that loses one."""
        if reason and not self.is_over:
            capture.note(reason)
        self._has_stood_down = True
        self.finish()

    def start_over(self) -> None:
        """Drops the windows so far: they saw only the evaluation that came before training."""
        if self._has_stood_down or self._steps <= SKIPPED_STEPS:
            return
        self._close()
        pattern = os.path.join(glob.escape(capture.FOLDER), "*", f"*_{os.getpid()}_*_ascend_pt")
        for dump in glob.glob(pattern):
            shutil.rmtree(dump)
        self._remaining, self._steps, self.is_over = _choose_windows(), 1, False

    def abandon(self) -> None:
        """For a forked child, which must never stop the profiler that it inherited."""
        self.is_over = self._has_stood_down = True
        if self.window:
            self.window.disown()
        self.window = None


def _choose_windows() -> list[tuple[str, str]]:
    chip = torch.npu.get_device_name()
    groups = next(groups for pattern, groups in BYTE_GROUPS if re.search(pattern, chip))
    known = [("bytes", group) for group in groups if hasattr(profiler.AiCMetrics, group)]
    return [*known[:1], ("pipes", "PipeUtilization")]


def _describe_process() -> None:
    lines = [("chip", torch.npu.get_device_name()), ("python", sys.executable)]
    for name, value in os.environ.items():
        if CANN_VARIABLES.fullmatch(name):
            lines.append(("setting", f"{name}={value}"))
    for keyword, text in lines:
        capture.write(f"{keyword}\t{capture.clean(text)}\n")
    capture.flush()


def _path_remedy(error: ProfilerError) -> str:
    is_about_path = "path" in str(error).lower()
    return " The capture folder's path should hold only letters, digits and ._-~/" * is_about_path


def _lock_device() -> IO[str] | None:
    """Only one process may profile a device at a time. None while another one does."""
    index = torch.npu.current_device()
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "").split(",")
    device = visible[index].strip() if index < len(visible) else ""
    name = f"npu{device if device.isdecimal() else index}.lock"
    lock = open(os.path.join(capture.FOLDER, name), "a")  # noqa: SIM115
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock
