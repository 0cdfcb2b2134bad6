"""Reads PyTorch's caching allocator for CUDA, as lines of the file that memory.py describes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import capture, shield

MAX_EVENTS = 600_000  # in one window; an allocation makes three

_EVENTS = {
    "alloc": "a",
    "free_requested": "f",
    "free_completed": "c",
    "segment_alloc": "s",
    "segment_map": "m",
    "segment_free": "r",
    "segment_unmap": "r",
}

_is_switching = False


def is_native() -> bool:
    """cudaMallocAsync and allocators of the program's own have no history and no snapshots."""
    return bool(torch.cuda.get_allocator_backend() == "native")


def is_recording() -> bool:
    return bool(torch._C._cuda_isHistoryEnabled())


def record(is_on: bool) -> None:
    """Without stacks, an event costs the allocator a store in a ring. Switching off empties it."""
    global _is_switching
    _is_switching = True
    try:
        torch.cuda.memory._record_memory_history(
            "all" if is_on else None, context=None, stacks="python", max_entries=MAX_EVENTS
        )
    finally:
        _is_switching = False


def before_program_switches(action: Callable[[], None]) -> None:
    """Calls `action` whenever the program itself switches the history on or off."""

    def wrap(switch: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(switch)
        @shield.hidden
        def act_then_switch(*args: Any, **kwargs: Any) -> Any:
            if not _is_switching:
                action()
            return switch(*args, **kwargs)

        return act_then_switch

    for name in ("_record_memory_history_impl", "_record_memory_history_legacy"):
        setattr(torch.cuda.memory, name, wrap(getattr(torch.cuda.memory, name)))


def allocated_bytes(device: Any, figure: str = "current") -> int:
    """The public functions flatten and sort all the statistics first."""
    return int(torch.cuda.memory_stats_as_nested_dict(device)["allocated_bytes"]["all"][figure])


def blocks() -> dict[int, list[str]]:
    """By device: what is reserved and allocated now."""
    lines: dict[int, list[str]] = {}
    for segment in torch.cuda.memory._snapshot()["segments"]:
        device, address = segment["device"], segment["address"]
        if device not in lines:
            lines[device] = [f"before\t{allocated_bytes(device, 'peak')}\n"]
        flags = f"{segment['is_expandable']:d}\t{any(segment['segment_pool_id']):d}"
        lines[device].append(f"segment\t{address}\t{segment['total_size']}\t{flags}\n")
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                sizes = f"{block['size']}\t{block['requested_size']}"
                lines[device].append(f"block\t{address}\t{sizes}\n")
            address += block["size"]
    return lines


def events() -> dict[int, list[str]] | None:
    """By device, since record(). None if the ring has overflowed."""
    traces = torch.cuda.memory._snapshot()["device_traces"]
    if any(len(trace) >= MAX_EVENTS for trace in traces):
        return None
    return {
        device: [
            f"{letter}\t{event['time_us']}\t{event['addr']}\t{event['size']}\n"
            for event in trace
            if (letter := _EVENTS.get(event["action"]))
        ]
        for device, trace in enumerate(traces)
        if trace
    }


def limits(device: int) -> str:
    """The capacity is what the allocator could hold: its own memory and all that is free."""
    capacity_bytes = 0
    if not (capture.graph_captures or capture.is_capturing_graph()):
        free_bytes, total_bytes = torch.cuda.mem_get_info(device)
        capacity_bytes = free_bytes + torch.cuda.memory_reserved(device)
        if hasattr(torch.cuda, "get_per_process_memory_fraction"):
            fraction = torch.cuda.get_per_process_memory_fraction(device)
            capacity_bytes = min(capacity_bytes, int(fraction * total_bytes))
    return f"after\t{allocated_bytes(device, 'peak')}\t{capacity_bytes}\n"
