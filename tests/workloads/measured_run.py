"""Runs one of workloads.py for the accuracy tests and benchmarks, and prints its times as JSON.

python measured_run.py decode --graph --seconds 60
"""

import argparse
import contextlib
import importlib
import json
import statistics
import time

import torch
import workloads

WARM_UP_STEPS = 3
SLOW_IMPORTS = {"resnet": "torchvision", "train": "timm"}
LLAMA_MODULE = "transformers.models.llama.modeling_llama"


def profiled_by(tool):
    if tool == "torch":
        return torch.profiler.profile(record_shapes=True, with_stack=True)
    # ncu is told to wait for this with `--profile-from-start off`.
    return torch.cuda.profiler.profile() if tool == "ncu" else contextlib.nullcontext()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=workloads.WORKLOADS)
    parser.add_argument("--graph", action="store_true")
    parser.add_argument("--seconds", type=float, default=0, help="at least one step is run")
    parser.add_argument("--profiler", choices=["torch", "ncu"])
    parser.add_argument("--wait", action="store_true", help="import, then wait for a line on stdin")
    args = parser.parse_args()
    if args.wait:
        importlib.import_module(SLOW_IMPORTS.get(args.workload, LLAMA_MODULE))
        print("ready", flush=True)
        input()

    torch.manual_seed(0)
    batch, build = workloads.WORKLOADS[args.workload]
    _, step = build(batch)
    run = workloads.as_cuda_graph(step) if args.graph else step
    run()  # loads the kernels, which is no part of the steady rate
    for _ in range(WARM_UP_STEPS if args.profiler else 0):
        run()
    torch.cuda.synchronize()

    seconds = []
    with profiled_by(args.profiler):
        began = last = time.perf_counter()
        while not seconds or last - began < args.seconds:
            run()
            torch.cuda.synchronize()
            now = time.perf_counter()
            seconds.append(now - last)
            last = now
    rate = len(seconds) / (last - began)
    print(json.dumps({"steps_per_s": rate, "median_s": statistics.median(seconds)}))


if __name__ == "__main__":
    main()
