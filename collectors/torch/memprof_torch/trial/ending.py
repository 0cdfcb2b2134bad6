"""Ends a run early: when it has enough steps, or after a fault in our own code."""

from __future__ import annotations

import contextlib
import functools
import os
import posix
import sys
import threading
import time
from typing import Any, NoReturn

from .. import capture, shield
from ..shield import Function
from . import results, settings

STOPPED_STATUS = 75  # not 0, so that a script does not take the program for finished

_lock = threading.RLock()  # the program may call its model from several threads


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def guarded(function: Function) -> Function:
    """Hides our work from Dynamo. A fault in it ends the run, whose figures would be in doubt."""

    @functools.wraps(function)
    def run(*args: Any) -> Any:
        try:
            with _lock:
                return function(*args)
        except Exception as fault:
            if isinstance(fault, RuntimeError):  # the device reports the program's errors late
                results.fail_with(results.describe(fault))
            else:
                results.write("failed", "crashed", f"In memprof's hooks: {results.describe(fault)}")
            capture.note_fault(capture.TRIAL, fault)
            stop_process()

    return shield.guarded(capture.TRIAL)(run)  # type: ignore[return-value]


def stop_process(tells: bool = True) -> NoReturn:
    """No more of the program runs: not its handlers, and not whatever waits for it to end."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    if tells:
        results.write("end", "stopped")
    time.sleep(settings.LINGER_S)
    posix._exit(STOPPED_STATUS)  # os._exit is wrapped
