"""This process's side of a recording: the control page, the tracer library and the file of lines.

The file is $MEMPROF_CAPTURE/<pid>.torch. Its fields are separated by tabs, times are
time.time_ns(), and a launch belongs to the innermost span and op of its thread that cover it.

    layer   ID  PARENT_ID  CLASS  PATH            before the id's first use; 0 is no layer
    spans   HEX                                   for each span, five little-endian 64-bit numbers:
                                                  TID, START, END, LAYER_ID, ord() of f, b or o
    pass    TID  START  END  LAYER_ID  INSTRUMENTED
    op      TID  START  END  NAME  OPERAND...  PLACE...     see operands.py and sources.py
    source  LAYER_ID  PLACE...                    where it is called; 0 is the optimizer
    group   TID  START  END  SIZE  RANKS          of the collective launched then
    load    START  END  CALL                      the main thread waited for a DataLoader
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
import struct
import threading
import traceback
from collections.abc import Iterator

# A run of `memprof try` that is only timed has no recorder.
FOLDER = os.path.abspath(os.environ.get("MEMPROF_CAPTURE") or os.environ["MEMPROF_TRIAL"])
_TRACER = os.environ.get("MEMPROF_TRACER", "")
_SEPARATORS = str.maketrans("\t\n\r\0", "    ")

# The features that can fail separately, as a note names them.
LAYERS = "layer names"
OPS = "op shapes"
SOURCES = "source lines"
COLLECTIVES = "the ranks of collectives"
LOADING = "the waits for data"
BACKWARD = "the layers of backward work"
OPTIMIZER = "the optimizer's row"
COMPILED_LAYERS = "the layers inside compiled code"
COMPILED_OPS = "the shapes of compiled kernels"
GRAPHS = "the layers of CUDA graphs"
PERIODS = "the untraced step time"
PROCESS = "the rank and the peak of device memory"
MEMORY = "what is in device memory"
TRACER = "the timing of capture windows by steps"
TRIAL = "the results of this trial"
PROFILER = "the kernels in the program's own torch.profiler trace"

FORWARD_PHASE, BACKWARD_PHASE, OPTIMIZER_PHASE = b"fbo"

# Both flags of the control page as one number: spans are wanted while `control[0]` is not 0.
control: memoryview
_flags: memoryview

# Set by a fault in LAYERS, on which the rest depends. Every wrapper then only passes its call on.
stood_down = False
failed_features: set[str] = set()

graph_captures: set[int] = set()  # id() of each torch.cuda.CUDAGraph that is being captured

_path = os.path.join(FOLDER, f"{os.getpid()}.torch")
_file: tuple[int, os.stat_result] | None = None
_lines: list[str] = []
_layer_lines: list[str] = []  # kept, since a forked child has to write them again
_layers_written = 0
_notes: dict[str, str] = {}  # their lines, kept for the same reason
_lock = threading.RLock()

_spans: list[int] = []

# Takes (thread, start_ns, end_ns, layer_id, phase). Decimal text would cost more than all else that
# a traced call of a module does, so spans are written as hex.
add_span = _spans.extend
write = _lines.append  # takes one line, with its newline


def open_control() -> None:
    global control, _flags
    if os.environ.get("MEMPROF_TRIAL"):  # there this process decides when to trace
        _flags = memoryview(bytearray(2))
    else:
        with open(os.path.join(FOLDER, "control"), "rb") as file:
            _flags = memoryview(mmap.mmap(file.fileno(), 2, access=mmap.ACCESS_READ))
    control = _flags.cast("H")
    os.register_at_fork(after_in_child=_start_own_file)


@functools.cache
def announce_model() -> None:
    """The sampler then waits for the model's steps before it reads more than DRAM bytes."""
    with contextlib.suppress(OSError):
        os.close(os.open(os.path.join(FOLDER, "model"), os.O_CREAT | os.O_WRONLY, 0o600))


def is_held_back() -> bool:
    """In a trial whose steps are yet to be timed, nothing may slow them."""
    return isinstance(_flags.obj, bytearray) and not is_tracing()


def release_tracing() -> None:
    """For a trial, once its steps have been timed."""
    _flags[0] = 1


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


def flush() -> None:
    global _layers_written, stood_down
    if not _lines and not _spans:
        return
    with _lock:
        lines, spans = _lines[:], _spans[:]
        del _lines[: len(lines)], _spans[: len(spans)]
        if spans:
            lines.append(f"spans\t{struct.pack(f'<{len(spans)}q', *spans).hex()}\n")
        layers = _layer_lines[_layers_written:]
        _layers_written += len(layers)
        try:
            _append("".join(layers + lines).encode(errors="replace"))
        except OSError:  # a full disk, or the recording is over: nowhere to leave a note
            stood_down = True


def _append(data: bytes) -> None:
    """A program may close or reuse descriptors that it does not know, so ours is checked first.
    That is much faster than opening the file each time, above all in a sandbox."""
    global _file
    try:
        is_ours = _file and os.path.samestat(os.fstat(_file[0]), _file[1])
    except OSError:
        is_ours = False
    if not (_file and is_ours):
        descriptor = os.open(_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        _file = descriptor, os.fstat(descriptor)
    while data:
        data = data[os.write(_file[0], data) :]


def _start_own_file() -> None:
    global _layers_written, _lock, _path, _file
    _file = None
    _path = os.path.join(FOLDER, f"{os.getpid()}.torch")
    _lock = threading.RLock()
    _lines[:] = _notes.values()
    _spans.clear()
    _layers_written = 0


def note(text: str) -> None:
    """Tells the user something, once."""
    if text not in _notes:
        _notes[text] = f"note\t{clean(text)}\n"
        write(_notes[text])
        flush()


def note_fault(feature: str, fault: Exception) -> None:
    """Leaves one note for each feature."""
    global stood_down
    if feature not in failed_features:
        failed_features.add(feature)
        place = traceback.extract_tb(fault.__traceback__)[-1]
        note(
            f"A PyTorch hook of memprof failed, so {feature} may be missing: "
            f"{type(fault).__name__}: {fault} ({os.path.basename(place.filename)}:{place.lineno})"
        )
    stood_down |= feature == LAYERS


@contextlib.contextmanager
def optional(feature: str) -> Iterator[None]:
    """Turns a fault in the block, such as a private API that this torch lacks, into a note."""
    try:
        yield
    except Exception as fault:
        note_fault(feature, fault)


@functools.cache
def _tracer() -> ctypes.CDLL | None:
    with optional(TRACER):
        return ctypes.CDLL(_TRACER)
    return None


def tell_tracer(function: str, *arguments: int) -> None:
    library = _tracer() if _TRACER else None
    if library:
        getattr(library, function)(*arguments)
