"""Finds the lines of code behind an op or a module call, as fields for the file of lines.

    s:FILE:LINE     the innermost frame of the user's own code
    l:FILE:LINE     the innermost frame of a library other than torch, if one lies inside that

Stacks are walked only in instrumented calls, and once for each layer.
"""

from __future__ import annotations

import enum
import functools
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from types import FrameType

import torch

from . import capture, timeline

Frame = tuple[str, int, str]  # file, line, function

_IGNORED_FOLDERS = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, __file__))
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = re.compile(r"/(site|dist)-packages/")
# They pass a call on. collectors/join/frames.c has the same list.
_WRAPPERS = {
    *("__call__", "inner", "new_forward"),
    *("wrapped", "wrapped_forward", "wrapped_func", "wrapper"),
}
_TRACEBACK_FRAME = re.compile(r'^ *File "(.+)", line (\d+), in (\S+)', re.MULTILINE)


class _Owner(enum.Enum):
    IGNORED = enum.auto()
    LIBRARY = enum.auto()
    USER = enum.auto()


class _Thread(threading.local):
    node = ""  # the forward line of the autograd node that is running
    kernel = ""  # the line of the part of a compiled graph that is running


this_thread = _Thread()


@functools.cache
def _owner_and_path(file: str) -> tuple[_Owner, str]:
    path = capture.clean(os.path.abspath(file))
    if file.startswith("<") or path.startswith(_IGNORED_FOLDERS):
        return _Owner.IGNORED, path
    if _INSTALLED.search(path):
        return _Owner.LIBRARY, path
    # A console script, such as `vllm`, only starts a library.
    is_launcher = os.path.dirname(path) == os.path.dirname(sys.executable)
    return _Owner.IGNORED if is_launcher or path.startswith(
        _STANDARD_LIBRARY
    ) else _Owner.USER, path


def is_users(file: str) -> bool:
    return _owner_and_path(file)[0] is _Owner.USER


def _fields(frames: Iterable[Frame]) -> str:
    """`frames` go outwards. Each field has a tab before it."""
    library = ""
    for file, line, function in frames:
        owner, path = _owner_and_path(file)
        if owner is _Owner.USER:
            return f"\ts:{path}:{line}{library}"
        if owner is _Owner.LIBRARY and not library and function not in _WRAPPERS:
            library = f"\tl:{path}:{line}"
    return library


def _stack() -> Iterator[Frame]:
    """Ends where a backward pass began, as it does by itself on autograd's own threads."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "_engine_run_backward":
        # Inductor's generated files lie in a cache, but are named as modules of torch.
        if not str(frame.f_globals.get("__name__")).startswith("torch."):
            yield frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name
        frame = frame.f_back


def of_caller() -> str:
    return _fields(_stack())


@functools.lru_cache(maxsize=4096)
def of_traceback(text: str) -> str:
    """From the stack that Dynamo keeps with a node of its graph."""
    frames = reversed(_TRACEBACK_FRAME.findall(text))
    return _fields((file, int(line), function) for file, line, function in frames)


def _inside(inner: str, outer: str) -> str:
    """Library code that runs apart from its caller takes the user's line from `outer`."""
    if not inner.startswith("\tl:"):
        return inner or outer
    return outer.partition("\tl:")[0] + inner


def of_op() -> str:
    """Also remembers the line for the op's autograd node, which was made just before the op ran."""
    if this_thread.kernel:
        return _inside(this_thread.kernel, of_caller() or this_thread.node)
    if torch._C._current_graph_task_id() == -1:
        source = of_caller()
    elif torch.is_grad_enabled():  # checkpointing runs forward code again
        source = _inside(of_caller(), this_thread.node)
    else:
        return this_thread.node or of_caller()
    timeline.of_this_thread().note_source(source)
    return source


def write_layer(layer_id: int) -> None:
    """The layer is being called. 0 is the optimizer."""
    if source := of_caller():
        capture.write(f"source\t{layer_id}{source}\n")
