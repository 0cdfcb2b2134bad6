"""Keeps our code from harming the program: Dynamo does not compile it, and its faults stay inside.

Dynamo meets a wrapper of ours in two ways. Python may call it while Dynamo watches for new frames:
the marks set here make Dynamo pass over it. Or Dynamo may inline it into a graph that it is
tracing: for that, each wrapper begins by passing the call on if is_dynamo_compiling().
"""

from __future__ import annotations

import functools
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

from . import capture

Function = TypeVar("Function", bound=Callable[..., Any])

_eval_frame = torch._C._dynamo.eval_frame
is_dynamo_compiling: Callable[[], bool] = (
    getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", None)
    or torch._utils.is_compiling
)


def _skip(function: Function, callees_too: bool) -> Function:
    if hasattr(_eval_frame, "set_code_exec_strategy"):
        action = _eval_frame._FrameAction
        callees = action.SKIP if callees_too else action.DEFAULT
        strategy = _eval_frame._FrameExecStrategy(action.SKIP, callees)
        _eval_frame.set_code_exec_strategy(function.__code__, strategy)
    else:
        _eval_frame.skip_code(function.__code__)
    return function


def transparent(function: Function) -> Function:
    """For code that calls the program's: Dynamo skips this frame and treats the next as usual."""
    return _skip(function, callees_too=False)


def hidden(function: Function) -> Function:
    """Dynamo skips this frame and all that it calls."""
    return _skip(function, callees_too=True)


def guarded(feature: str) -> Callable[[Function], Function]:
    """For our own work: hidden from Dynamo. After a fault it leaves a note and returns None."""

    def guard(function: Function) -> Function:
        @functools.wraps(function)
        @hidden
        def run(*args: Any) -> Any:
            # Before torch 2.7 a mark does not reach the callees.
            watcher = _eval_frame.set_eval_frame(None)
            try:
                with torch._C.DisableTorchFunction():  # or tensor subclasses would see us look
                    return function(*args)
            except Exception as fault:
                if not _came_from_signal_handler(fault):
                    capture.note_fault(feature, fault)
                    return None
                raise
            finally:
                _eval_frame.set_eval_frame(watcher)

        return cast(Function, run)

    return guard


def preceded(function: Callable[..., Any], action: Callable[[Any], None]) -> Callable[..., Any]:
    """Wraps one of the program's calls. `action` comes first, with its first argument or None."""

    @functools.wraps(function)
    @transparent
    def act_then_call(*args: Any, **kwargs: Any) -> Any:
        if not is_dynamo_compiling():
            action(args[0] if args else None)
        return function(*args, **kwargs)

    return act_then_call


def _came_from_signal_handler(fault: Exception) -> bool:
    """A handler runs inside whatever code it interrupts, and its exception is the program's."""
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(fault.__traceback__))


def has_compiled() -> bool:
    """Whether Dynamo has been given any code. Optimizers import it in eager programs too."""
    frames = sys.modules.get("torch._dynamo.convert_frame")
    return bool(frames and getattr(getattr(frames, "input_codes", None), "seen", True))


def is_building_graph() -> bool:
    """True while a compiler or tracer runs modules and ops to learn what they do."""
    guards = sys.modules.get("torch._guards")
    context = getattr(guards, "_TLS", None)
    return bool(
        getattr(context, "tracing_context", None)
        or getattr(context, "compile_context", None)
        or torch._C._get_tracing_state()
    )
