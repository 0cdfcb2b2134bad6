"""Runs one of workloads.py for the accuracy tests and benchmarks.

With --ncu it runs one steady step for `ncu --profile-from-start off`. With --script it waits for a
line on stdin, and then does just what workloads.py does. Otherwise each line asks for a turn, as
"SECONDS [torch|ncu]", and is answered with "steps STEPS SECONDS".
"""

import argparse
import contextlib
import importlib
import sys
import time

import torch
import workloads

WARM_UP_STEPS = 3
SLOW_IMPORTS = {"resnet": "torchvision", "train": "timm"}
LLAMA_MODULE = "transformers.models.llama.modeling_llama"
PROFILERS = {
    "none": contextlib.nullcontext,
    "torch": lambda: torch.profiler.profile(record_shapes=True, with_stack=True),
    "ncu": torch.cuda.profiler.profile,
}


def warm_step(name, as_graph):
    torch.manual_seed(0)
    batch, build = workloads.WORKLOADS[name]
    _, step = build(batch)
    run = workloads.as_cuda_graph(step) if as_graph else step
    for _ in range(WARM_UP_STEPS):
        run()
    torch.cuda.synchronize()
    return run


def take_turn(run, seconds, profiler="none"):
    """Runs at least one step."""
    steps = 0
    with PROFILERS[profiler]():
        began = last = time.perf_counter()
        while not steps or last - began < float(seconds):
            run()
            torch.cuda.synchronize()
            last = time.perf_counter()
            steps += 1
    print("steps", steps, last - began, flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=workloads.WORKLOADS)
    parser.add_argument("--graph", action="store_true")
    parser.add_argument("--ncu", action="store_true")
    parser.add_argument("--script", action="store_true")
    args = parser.parse_args()

    # The GPU is left alone until the first turn, so that many runs can get this far at once.
    importlib.import_module(SLOW_IMPORTS.get(args.workload, LLAMA_MODULE))
    print("ready", flush=True)
    if args.script:
        input()
        sys.argv.remove("--script")
        workloads.main()
        return
    run = None
    for line in ["0 ncu"] if args.ncu else sys.stdin:
        run = run or warm_step(args.workload, args.graph)
        take_turn(run, *line.split())


if __name__ == "__main__":
    main()
