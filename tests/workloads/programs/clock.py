"""How these programs time themselves. Without a GPU they shrink, so that they can still be run."""

import statistics
import time

import torch

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"


def now():
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def print_median(marks, steps_between_marks=1):
    """Of the second half of the run, when all compiling is over."""
    seconds = [end - start for start, end in zip(marks, marks[1:])][len(marks) // 2 :]
    print(f"median step: {statistics.median(seconds) * 1e3 / steps_between_marks:.3f} ms")


def repeat(work, times, steps_each=1):
    marks = [now()]
    for _ in range(times):
        work()
        marks.append(now())
    print_median(marks, steps_each)
