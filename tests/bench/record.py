"""What recording costs, as ratios to the same program without it. Needs an idle GPU.

python record.py [--short WORKLOAD...] [--long WORKLOAD...] [--seconds 60]
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
MEMPROF = os.environ.get("MEMPROF", str(WORKLOADS.parents[1] / "build" / "memprof"))
NCU = ["ncu", "--profile-from-start", "off", "--cache-control", "none", "--clock-control", "none"]
NCU += ["--metrics", "dram__bytes_read.sum,dram__bytes_write.sum", "--log-file", os.devnull]


def note_peak_memory(pid, peaks):
    """memprof and its samplers, but not the program."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        peak = re.search(r"VmHWM:\s*(\d+) kB", status)
        if peak and status.startswith("Name:\tmemprof"):
            peaks[pid] = int(peak[1]) * 1024
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                note_peak_memory(child, peaks)
    except OSError:  # it has just ended
        pass


def run(command):
    """Gives the output, the wall time and the sum of memprof's processes' peak memory."""
    peaks = {}
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        while process.poll() is None:
            note_peak_memory(process.pid, peaks)
            time.sleep(0.02)
        wall_s = time.perf_counter() - began
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{text[-2000:]}")
    return text, wall_s, sum(peaks.values())


def recorded(command, folder):
    return [MEMPROF, "record", "--db", Path(folder) / "bench.db", "--", *command]


def short_runs(name, repeats):
    """Runs with and without memprof take turns, since a host's speed drifts."""
    command = [sys.executable, WORKLOADS / "workloads.py", name]
    results = {"plain": [], "recorded": []}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(repeats):
            for way, line in [("plain", command), ("recorded", recorded(command, folder))]:
                text, wall_s, memory = run(line)
                step_ms = float(re.search(r"median step: ([\d.]+)", text)[1])
                results[way].append((step_ms, wall_s, memory))
    plain, ours = ([statistics.median(x) for x in zip(*runs)] for runs in results.values())
    print(
        f"{name:15} step {ours[0] / plain[0]:.3f}x ({ours[0]:.2f} / {plain[0]:.2f} ms)"
        f"  wall {ours[1] - plain[1]:+.1f} s  memory {ours[2] / 2**20:.0f} MiB",
        flush=True,
    )


def rate_of(command):
    text, _, memory = run(command)
    return json.loads(re.search(r'\{"steps_per_s.*', text)[0])["steps_per_s"], memory


def long_run(arguments, seconds):
    """The peers run for less time: one keeps every event in memory, and the other crawls."""
    command = [sys.executable, WORKLOADS / "measured_run.py", *arguments]
    before, _ = rate_of([*command, "--seconds", seconds / 4])
    with tempfile.TemporaryDirectory() as folder:
        ours, memory = rate_of(recorded([*command, "--seconds", seconds], folder))
        database_bytes = (Path(folder) / "bench.db").stat().st_size
    after, _ = rate_of([*command, "--seconds", seconds / 4])
    torch_profiler, _ = rate_of([*command, "--seconds", 0.3, "--profiler", "torch"])
    ncu, _ = rate_of([*NCU, *command, "--profiler", "ncu"])
    plain = (before + after) / 2
    print(
        f"{' '.join(arguments):15} steps done: memprof {ours / plain:.1%}"
        f"  torch.profiler {torch_profiler / plain:.1%}  ncu {ncu / plain:.2%}"
        f"  (plain {before:.1f}/s before, {after:.1f}/s after)"
        f"  memory {memory / 2**20:.0f} MiB  database {database_bytes / 1e6:.1f} MB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--short", nargs="*", default=["resnet", "decode"])
    parser.add_argument(
        "--long", nargs="*", default=["resnet", "decode", "train", "decode --graph"]
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    for name in args.short:
        short_runs(name, args.repeats)
    for line in args.long:
        long_run(line.split(), args.seconds)


if __name__ == "__main__":
    main()
