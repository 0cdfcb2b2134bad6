"""The part of `memprof try` that runs inside the program. See memprof-try(1).

The first run is the baseline. It surveys the program, and leaves a plan: the lines of each remedy,
and where they go. A later run pastes some of those lines into the source as Python loads it. So
what is measured is the program that the user gets by pasting them.

    settings.py  results.py    what memprof asks for, and what it is told
    plan.py  paste.py          the lines, and how they get into the program
    hooks.py  run.py           the program's calls, and the steps that they make
    phases.py  pace.py         warm-up, timing, tracing and the end, and when each is due
    timing.py  outputs.py      the two comparisons with the baseline
    survey.py  places.py       what the baseline learns, from which remedies/ write their lines
"""

from __future__ import annotations

import os
import random
import sys
from types import TracebackType

from ..imports import when_imported
from . import paste, plan, results, settings


def prepare() -> None:
    """Runs as Python starts, in every process of the command."""
    seed = int(rank) if (rank := os.environ.get("RANK", "")).isdecimal() else 0
    random.seed(seed)
    when_imported("numpy.random", lambda: sys.modules["numpy.random"].seed(seed))
    when_imported("torch", lambda: sys.modules["torch"].manual_seed(seed))
    _report_exceptions()
    if settings.REMEDIES:
        paste.install(plan.chosen())


def _report_exceptions() -> None:
    show = sys.excepthook

    def report_then_show(
        kind: type[BaseException], fault: BaseException, traceback: TracebackType | None
    ) -> None:
        # Helpers may fail by design, as those do with which Inductor tests the C++ compiler.
        if isinstance(fault, Exception) and (results.is_program or paste.has_pasted()):
            results.fail_with(results.describe(fault))
        show(kind, fault, traceback)

    sys.excepthook = report_then_show
