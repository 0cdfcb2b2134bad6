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


class Run:
    def __init__(self, command):
        self.command = list(map(str, command))
        self.output = tempfile.TemporaryFile("w+")  # noqa: SIM115 (it lasts as long as the run)
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=self.output, stderr=self.output
        )

    def text(self):
        return os.pread(self.output.fileno(), 1 << 20, 0).decode(errors="replace")

    def await_ready(self):
        while "ready" not in self.text() and self.process.poll() is None:
            time.sleep(0.1)

    def finish(self):
        """Gives the wall time, and the sum of the peak memory of memprof's processes."""
        peaks = {}
        while self.process.poll() is None:
            note_peak_memory(self.process.pid, peaks)
            time.sleep(0.02)
        if self.process.returncode:
            raise RuntimeError(f"{self.command} failed:\n{self.text()[-2000:]}")
        return time.perf_counter() - self.began, sum(peaks.values())

    def steps_per_s(self):
        """Lets a waiting run go. Gives its rate and memprof's memory."""
        os.write(self.process.stdin.fileno(), b"\n")
        _, memory = self.finish()
        return json.loads(re.search(r'\{"steps_per_s.*', self.text())[0])["steps_per_s"], memory


def recorded(command, folder):
    return [MEMPROF, "record", "--db", Path(folder) / "bench.db", "--", *command]


def short_runs(name, repeats):
    """Runs with and without memprof take turns, since a host's speed drifts."""
    command = [sys.executable, WORKLOADS / "workloads.py", name]
    results = {"plain": [], "recorded": []}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(repeats):
            for way, line in [("plain", command), ("recorded", recorded(command, folder))]:
                run = Run(line)
                wall_s, memory = run.finish()
                step_ms = float(re.search(r"median step: ([\d.]+)", run.text())[1])
                results[way].append((step_ms, wall_s, memory))
    plain, ours = ([statistics.median(x) for x in zip(*runs)] for runs in results.values())
    print(
        f"{name:15} step {ours[0] / plain[0]:.3f}x ({ours[0]:.2f} / {plain[0]:.2f} ms)"
        f"  wall {ours[1] - plain[1]:+.1f} s  memory {ours[2] / 2**20:.0f} MiB",
        flush=True,
    )


def long_run(arguments, seconds):
    """All five runs import their libraries at once, and then take turns on the GPU.

    The peers run for less time: one keeps every event in memory, and the other crawls.
    """
    command = [sys.executable, WORKLOADS / "measured_run.py", *arguments, "--wait"]
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            Run([*command, "--seconds", seconds / 6]),
            Run(recorded([*command, "--seconds", seconds], folder)),
            Run([*command, "--seconds", seconds / 6]),
            Run([*command, "--seconds", 0.3, "--profiler", "torch"]),
            Run([*NCU, *command, "--profiler", "ncu"]),
        ]
        for run in runs:
            run.await_ready()
        rates, memories = zip(*[run.steps_per_s() for run in runs])
        database_bytes = (Path(folder) / "bench.db").stat().st_size
    before, ours, after, torch_profiler, ncu = rates
    memory = memories[1]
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
