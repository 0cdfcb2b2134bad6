"""Makes CPU torch look as if it had a CUDA allocator, with one allocation in each window."""

import time

import torch
from memprof_torch import capture, holders

switches = []
observers = []
allocated_bytes = 4096


def switch(enabled, context, *rest):
    switches.append((enabled, context))


def snapshot(*_):
    block = {"state": "active_allocated", "size": 1024, "requested_size": 1000}
    segment = {"device": 0, "address": 1 << 30, "total_size": 2 << 20, "blocks": [block]}
    segment |= {"is_expandable": False, "segment_pool_id": (0, 0)}
    event = {
        "action": "alloc",
        "addr": (1 << 30) + 1024,
        "size": 8,
        "time_us": time.time_ns() // 1000,
    }
    return {"segments": [segment], "device_traces": [[event]]}


def statistics(_):
    return {"allocated_bytes": {"all": {"current": allocated_bytes, "peak": allocated_bytes}}}


def run_out():
    observers[0](0, 1 << 40, 1 << 33, 1 << 20)
    raise torch.cuda.OutOfMemoryError


holders.is_on_device = lambda tensor: True
capture.tell_tracer = lambda *_: None
torch._C._cuda_record_memory_history = switch
torch._C._cuda_isHistoryEnabled = lambda: bool(switches and switches[-1][0])
torch._C._cuda_attach_out_of_memory_observer = observers.append
torch._C._cuda_memorySnapshot = snapshot
torch.cuda.is_initialized = lambda: True
torch.cuda.get_allocator_backend = lambda: "native"
torch.cuda.memory_stats_as_nested_dict = statistics
torch.cuda.mem_get_info = lambda device: (1 << 32, 1 << 33)
torch.cuda.memory_reserved = lambda device: 2 << 20
torch.cuda.max_memory_allocated = lambda device: 0
torch.cuda.get_per_process_memory_fraction = lambda device: 1.0
torch.cuda.device_count = lambda: 1
torch.cuda._queued_calls[-1][0]()
