"""Writes the file that `memprof try` follows. Its fields are separated by tabs.

    phase    startup|warmup|compiling|timing|tracing  STEPS
    offer    REMEDY  yes|in_use|no  GROUP  TEXT   the first baseline; a group's remedies are rivals
    block    PATH  BYTES                          the same: a repeated block, and what it touches
    paste    REMEDY  FILE  LINE  TEXT             one line to insert before LINE; see plan.py
    caveat   REMEDY  TEXT
    step     TEXT                                 what one step is
    time     STEP_NS  SPREAD_NS  STEPS            see timing.py
    restart                                       a baseline: forget the time of the one before
    startup  NS                                   all the time that was not spent on steady steps
    memory   BYTES
    outputs  same|similar|differs|unknown  DIFFERENCE  TOLERANCE  TEXT
    note     TEXT
    failed   out_of_memory|crashed|recompiles|not_applicable|too_few_steps  TEXT
    end      stopped|finished                     we stopped the program, or it ended by itself

An empty field is unknown. Only one rank writes, but any process may write `failed`.
"""

from __future__ import annotations

import contextlib
import os
import re

from . import settings

LONGEST_CAUSE = 300
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|ALLOC_FAILED|^MemoryError", re.I)

is_program = False  # this process has begun a step
has_failed = False  # by an exception


def write(*fields: object) -> None:
    texts = ("" if field is None else str(field) for field in fields)
    line = "\t".join(texts).replace("\n", " ") + "\n"
    # The folder is gone if memprof is.
    with contextlib.suppress(OSError), open(settings.RESULT_FILE, "ab", buffering=0) as file:
        file.write(line.encode(errors="surrogateescape"))


def is_first_to(act: str) -> bool:
    """True in one process of a run. The workers of a pool have no ranks to tell them apart."""
    try:
        os.mkdir(f"{settings.RESULT_FILE}.{act}")
    except OSError:
        return False
    return True


def note_startup() -> None:
    """Every process that imports torch comes here, also long after the program has started."""
    if not os.path.exists(settings.RESULT_FILE) or not os.path.getsize(settings.RESULT_FILE):
        write("phase", "startup", 0)


def describe(fault: BaseException) -> str:
    text = str(fault).strip()
    if "Traceback (most recent call last)" in text:  # that of a worker
        text = text.splitlines()[-1]
    words = " ".join(text.partition("\n\n")[0].split())
    return f"{type(fault).__name__}: {words}".rstrip(": ")[:LONGEST_CAUSE]


def fail_with(cause: str) -> None:
    global has_failed
    has_failed = True
    write("failed", "out_of_memory" if _OUT_OF_MEMORY.search(cause) else "crashed", cause)
