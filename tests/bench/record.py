"""What recording costs, as ratios to the same program without it. Needs an idle GPU.

python record.py [--short WORKLOAD...] [--long WORKLOAD...] [--seconds 60]
"""

import argparse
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
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output = ""
        self.peaks = {}

    def await_line(self, start):
        """Gives the words after `start`."""
        for line in self.process.stdout:
            self.output += line
            if line.startswith(start):
                return line.removeprefix(start).split()
        raise RuntimeError(f"{self.command} ended early:\n{self.output[-2000:]}")

    def turn(self, seconds, profiler="none"):
        """Gives the steps done, and the seconds that they took."""
        print(seconds, profiler, file=self.process.stdin, flush=True)
        steps, took_s = self.await_line("steps")
        note_peak_memory(self.process.pid, self.peaks)
        return int(steps), float(took_s)

    def finish(self):
        """Gives the wall time, and the sum of the peak memory of memprof's processes."""
        self.process.stdin.close()
        while self.process.poll() is None:
            note_peak_memory(self.process.pid, self.peaks)
            time.sleep(0.02)
        if self.process.returncode:
            raise RuntimeError(f"{self.command} failed:\n{self.process.stdout.read()[-2000:]}")
        return time.perf_counter() - self.began, sum(self.peaks.values())


def recorded(command, database):
    return [MEMPROF, "record", "--db", database, "--", *command]


def short_runs(name, repeats, database):
    """Runs with and without memprof take turns, since a host's speed drifts."""
    command = [sys.executable, WORKLOADS / "workloads.py", name]
    results = {"plain": [], "recorded": []}
    for _ in range(repeats):
        for way, line in [("plain", command), ("recorded", recorded(command, database))]:
            run = Run(line)
            wall_s, memory = run.finish()
            results[way].append((float(run.await_line("median step:")[0]), wall_s, memory))
    plain, ours = ([statistics.median(x) for x in zip(*runs)] for runs in results.values())
    print(
        f"{name:15} step {ours[0] / plain[0]:.3f}x ({ours[0]:.2f} / {plain[0]:.2f} ms)"
        f"  wall {ours[1] - plain[1]:+.1f} s  memory {ours[2] / 2**20:.0f} MiB",
        flush=True,
    )
    for way, runs in results.items():
        print(f"  {way:9}", *(f" {ms:.2f} ms in {wall_s:.1f} s" for ms, wall_s, _ in runs))


def steps_per_s(turns):
    steps, seconds = map(sum, zip(*turns))
    return steps / seconds


class LongRun:
    """The plain program gets a short turn after each of the recorded one's, to follow the drift.

    The peers run for less time: one keeps every event in memory, and the other crawls.
    """

    TURNS = 12

    def __init__(self, workload, database):
        command = [sys.executable, WORKLOADS / "measured_run.py", *workload.split()]
        self.workload, self.database = workload, database
        self.runs = Run(command), Run(recorded(command, database)), Run([*NCU, *command])

    def measure(self, seconds):
        plain, ours, ncu = self.runs
        turn_s = seconds / self.TURNS
        plain.turn(0)
        pairs = [(ours.turn(turn_s), plain.turn(turn_s / 8)) for _ in range(self.TURNS)]
        our_rate, plain_rate = map(steps_per_s, zip(*pairs))
        _, memory = ours.finish()
        torch_rate = steps_per_s([plain.turn(0.3, "torch")])
        ncu_rate = steps_per_s([ncu.turn(0, "ncu")])
        plain.finish()
        ncu.finish()
        shares = (steps_per_s([one]) / steps_per_s([other]) for one, other in pairs)
        print(
            f"{self.workload:15} of {plain_rate:.1f} steps/s: memprof {our_rate / plain_rate:.1%}"
            f"  torch.profiler {torch_rate / plain_rate:.1%}  ncu {ncu_rate / plain_rate:.2%}"
            f"  memory {memory / 2**20:.0f} MiB"
            f"  database {self.database.stat().st_size / 1e6:.1f} MB\n  by turn:",
            *(f"{share:.0%}" for share in shares),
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
    with tempfile.TemporaryDirectory() as folder:
        for name in args.short:
            short_runs(name, args.repeats, Path(folder) / "short.db")
        long_runs = [LongRun(name, Path(folder) / f"{name}.db") for name in args.long]
        for long_run in long_runs:
            for run in long_run.runs:
                run.await_line("ready")
        for long_run in long_runs:
            long_run.measure(args.seconds)


if __name__ == "__main__":
    main()
