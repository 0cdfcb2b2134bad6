"""This process's side of a recording: the control page, the tracer library and the file of lines.

The file is $MEMPROF_CAPTURE/<pid>.torch. Its fields are separated by tabs, times are
time.time_ns(), and a launch belongs to the innermost span and op of its thread that cover it.

    layer   ID  PARENT_ID  CLASS  PATH            before the id's first use; 0 is no layer
    span    TID  START  END  LAYER_ID  PHASE      f, b or o
    pass    TID  START  END  LAYER_ID  INSTRUMENTED
    op      TID  START  END  NAME  OPERAND...     see operands.py
    period  LAYER_ID  CALLS  MEDIAN_NS            between calls, while tracing was off
    rank    N
    memory  BYTES
    note    TEXT
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import threading
import traceback
from collections.abc import Iterator

_FOLDER = os.path.abspath(os.environ["MEMPROF_CAPTURE"])
_TRACER = os.environ.get("MEMPROF_TRACER", "")
_SEPARATORS = str.maketrans("\t\n\r\0", "    ")

# Both flags of the control page as one number: spans are wanted while `control[0]` is not 0.
control: memoryview
_flags: memoryview

# Set by the first fault. From then on every wrapper only passes its call on.
stood_down = False

_lines: list[str] = []
_layer_lines: list[str] = []  # kept, since a forked child has to write them again
_layers_written = 0
_notes: set[str] = set()
_lock = threading.RLock()

_spans: list[tuple[int, int, int, int, str]] = []

# Takes (thread, start_ns, end_ns, layer_id, phase). They become text in one go, which is cheaper.
add_span = _spans.append
write = _lines.append  # takes one line, with its newline


def open_control() -> None:
    global control, _flags
    with open(os.path.join(_FOLDER, "control"), "rb") as file:
        _flags = memoryview(mmap.mmap(file.fileno(), 2, access=mmap.ACCESS_READ))
    control = _flags.cast("H")
    os.register_at_fork(after_in_child=_start_own_file)


def is_tracing() -> bool:
    return _flags[0] != 0


def is_capturing_graph() -> bool:
    return _flags[1] != 0


def clean(text: str) -> str:
    return text.translate(_SEPARATORS)


def declare_layer(parent_id: int, class_name: str, path: str) -> int:
    """Returns the new layer's id."""
    with _lock:
        layer_id = len(_layer_lines) + 1
        _layer_lines.append(f"layer\t{layer_id}\t{parent_id}\t{clean(class_name)}\t{clean(path)}\n")
    return layer_id


def write_span(thread: int, start_ns: int, end_ns: int, layer_id: int, phase: str) -> None:
    add_span((thread, start_ns, end_ns, layer_id, phase))


def flush() -> None:
    global _layers_written, stood_down
    if not _lines and not _spans:
        return
    with _lock:
        lines, spans = _lines[:], _spans[:]
        del _lines[: len(lines)], _spans[: len(spans)]
        lines += map("span\t%d\t%d\t%d\t%d\t%s\n".__mod__, spans)
        layers = _layer_lines[_layers_written:]
        _layers_written += len(layers)
        try:
            # Opened each time: a program may close descriptors that it does not know.
            with open(os.path.join(_FOLDER, f"{os.getpid()}.torch"), "ab") as file:
                file.write("".join(layers + lines).encode(errors="replace"))
        except OSError:  # a full disk, or the recording is over: nowhere to leave a note
            stood_down = True


def _start_own_file() -> None:
    global _layers_written, _lock
    _lock = threading.RLock()
    _lines.clear()
    _spans.clear()
    _layers_written = 0


def note(text: str) -> None:
    """Tells the user something, once."""
    if text not in _notes:
        _notes.add(text)
        write(f"note\t{clean(text)}\n")
        flush()


def _describe(fault: Exception) -> str:
    place = traceback.extract_tb(fault.__traceback__)[-1]
    return f"{type(fault).__name__}: {fault} ({os.path.basename(place.filename)}:{place.lineno})"


def stand_down(fault: Exception) -> None:
    global stood_down
    if not stood_down:
        stood_down = True
        note(f"PyTorch layer names stop here after a fault in memprof: {_describe(fault)}")


@contextlib.contextmanager
def optional(feature: str) -> Iterator[None]:
    """Turns a fault in the block, such as a private API that this torch lacks, into a note."""
    try:
        yield
    except Exception as fault:
        note(f"PyTorch: going on without {feature}: {_describe(fault)}")


@functools.cache
def _tracer() -> ctypes.CDLL | None:
    with optional("the tracer library"):
        return ctypes.CDLL(_TRACER)
    return None


def tell_tracer(function: str, *arguments: int) -> None:
    library = _tracer() if _TRACER else None
    if library:
        getattr(library, function)(*arguments)
