"""What recording costs, as ratios to the same program without it. Needs an idle GPU.

python record.py [--short WORKLOAD...] [--long WORKLOAD...] [--seconds 60]

All runs import their libraries at once, which takes long and varies more than what is measured.
Then they have the GPU one at a time.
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
        """Gives the sum of the peak memory of memprof's processes."""
        self.process.stdin.close()
        while self.process.poll() is None:
            note_peak_memory(self.process.pid, self.peaks)
            time.sleep(0.02)
        if self.process.returncode:
            raise RuntimeError(f"{self.command} failed:\n{self.process.stdout.read()[-2000:]}")
        return sum(self.peaks.values())

    def run_script(self):
        """Gives the median step in ms, the seconds to the very end, and memprof's memory."""
        began = time.perf_counter()
        print(file=self.process.stdin)
        memory = self.finish()
        return float(self.await_line("median step:")[0]), time.perf_counter() - began, memory


def program(workload):
    return [sys.executable, WORKLOADS / "measured_run.py", *workload.split()]


def recorded(command, database, *options):
    return [MEMPROF, "record", "--db", database, *options, "--", *command]


class ShortRuns:
    """Twenty traced steps, in each way by turns, since a host's speed drifts."""

    def __init__(self, workload, database, repeats):
        command = [*program(workload), "--script"]
        self.workload = workload
        traced = recorded(command, database, "--all")
        dram_only = ["env", "MEMPROF_COUNTERS=dram", *traced]
        self.ways = {"plain": command, "recorded": traced, "DRAM only": dram_only}
        self.runs = [Run(line) for line in [*self.ways.values()] * repeats]

    def measure(self):
        results = [run.run_script() for run in self.runs]
        ways = {way: results[at :: len(self.ways)] for at, way in enumerate(self.ways)}
        plain_ms, plain_s, _ = map(statistics.median, zip(*ways["plain"]))
        for way, runs in ways.items():
            step_ms, wall_s, memory = map(statistics.median, zip(*runs))
            print(
                f"{self.workload:15} {way:9} step {step_ms / plain_ms:.3f}x"
                f"  wall {wall_s - plain_s:+.1f} s  memory {memory / 2**20:.0f} MiB\n  by run:",
                *(f"{ms:.2f} ms, {seconds:.1f} s;" for ms, seconds, _ in runs),
            )


def steps_per_s(turns):
    steps, seconds = map(sum, zip(*turns))
    return steps / seconds


class LongRun:
    """The plain program gets a short turn after each of the recorded one's, to follow the drift.

    The peers run for less time: one keeps every event in memory, and the other crawls.
    """

    TURNS = 30

    def __init__(self, workload, database, seconds):
        command = program(workload)
        self.workload, self.database, self.turn_s = workload, database, seconds / self.TURNS
        self.runs = Run(command), Run(recorded(command, database))
        self.ncu = Run([*NCU, *command])

    def measure(self):
        plain, ours = self.runs
        plain.turn(0)
        pairs = [(ours.turn(self.turn_s), plain.turn(self.turn_s / 4)) for _ in range(self.TURNS)]
        our_rate, self.plain_rate = map(steps_per_s, zip(*pairs))
        memory = ours.finish()
        torch_rate = steps_per_s([plain.turn(0.3, "torch")])
        plain.finish()
        shares = [steps_per_s([one]) / steps_per_s([other]) for one, other in pairs]
        # The first turn has the first capture window. This leaves out the process's own speed.
        window_s = pairs[0][0][1] * (1 - shares[0] / statistics.median(shares))
        print(
            f"{self.workload:15} memprof {our_rate / self.plain_rate:.1%}"
            f" of {self.plain_rate:.1f} steps/s  torch.profiler {torch_rate / self.plain_rate:.1%}"
            f"  first window {window_s:.1f} s  memory {memory / 2**20:.0f} MiB"
            f"  database {self.database.stat().st_size / 1e6:.1f} MB\n  by turn:",
            *(f"{share:.0%}" for share in shares),
        )

    def measure_ncu(self):
        share = steps_per_s([self.ncu.turn(0, "ncu")]) / self.plain_rate
        self.ncu.finish()
        print(f"{self.workload:15} ncu {share:.3%}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--short", nargs="*", default=["resnet", "decode"])
    parser.add_argument(
        "--long", nargs="*", default=["resnet", "decode", "train", "decode --graph"]
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        short = [ShortRuns(workload, folder / "short.db", args.repeats) for workload in args.short]
        long = [
            LongRun(workload, folder / f"{workload}.db", args.seconds) for workload in args.long
        ]
        for benchmark in short + long:
            for run in benchmark.runs:
                run.await_line("ready")
        for benchmark in short + long:
            benchmark.measure()
        for benchmark in long:
            benchmark.measure_ncu()


if __name__ == "__main__":
    main()
