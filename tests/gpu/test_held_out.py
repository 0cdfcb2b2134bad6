"""Predictions and estimates for networks that nothing was fitted to.

This gives the figures of memprof-estimates(7), and those of memprof-advice(7) for the batch curve.
"""

import contextlib
import os
import sqlite3
import statistics
import sys

from harness import (
    OF_MAIN_KIND,
    SCRATCH,
    WORKLOADS,
    GpuTest,
    memprof,
    plain_step_ms,
    python,
    workload,
)

sys.path.insert(0, str(WORKLOADS))
from other_models import HELD_OUT

# Leaves what a trace has: shapes and times, but no counters, addresses or roles.
AS_A_TRACE = """
    UPDATE task SET read_bytes = NULL, write_bytes = NULL, total_bytes = NULL;
    DELETE FROM task_metric;
    DELETE FROM operand_address;
    UPDATE operand SET role = NULL;
    UPDATE session SET analysis_version = 0;
"""


def recorded(name, *options):
    return workload(name, *options, script="other_models.py")


def copy_without_counters():
    path = SCRATCH / "without_counters.db"
    with contextlib.closing(sqlite3.connect(os.environ["MEMPROF_DB"])) as db:
        db.execute("VACUUM INTO ?", [str(path)])
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(AS_A_TRACE)
    return path


class HeldOut(GpuTest):
    def test_the_range_holds_what_compiling_saves(self):
        held, widths, errors = [], [], []
        for name in HELD_OUT:
            eager = recorded(name)
            real = eager.step_bytes() - recorded(name, "--compile").step_bytes()
            for saved, low, high in eager.rows(
                "SELECT saved_bytes, saved_bytes_low, saved_bytes_high FROM actions"
                f" WHERE {OF_MAIN_KIND} AND remedy = 'compile'"
            ):
                self.figure(name, f"{real:.3g} against {saved:.3g} ({low:.3g} to {high:.3g})")
                held.append(low <= real <= high)
                widths.append((high - low) / eager.step_bytes())
                errors.append(abs(saved - real) / eager.step_bytes())
        self.figure("held", f"{sum(held)} of {len(held)} that were advised to compile")
        self.figure("median width", f"{statistics.median(widths):.0%} of the step")
        self.figure("median error", f"{statistics.median(errors):.1%} of the step")
        self.assertGreaterEqual(sum(held), 0.75 * len(HELD_OUT))

    def test_times_on_the_batch_curve(self):
        errors = []
        for name, (batch, _) in HELD_OUT.items():
            curve = recorded(name).column(
                f"SELECT time_ns FROM batch_curve WHERE {OF_MAIN_KIND} AND batch = :b", b=4 * batch
            )
            for predicted_ns in curve:
                real_ms = plain_step_ms(*python("other_models.py", name, "--batch", 4 * batch))
                errors.append(predicted_ns / (1e6 * real_ms) - 1)
                self.figure(name, f"{errors[-1]:+.1%}")
        self.assertGreaterEqual(len(errors), 0.75 * len(HELD_OUT))
        self.assertLessEqual(statistics.median(map(abs, errors)), 0.15)

    def test_bytes_estimated_from_shapes(self):
        sessions = [recorded(name) for name in HELD_OUT]
        path, errors = copy_without_counters(), []
        for session in sessions:
            query = (
                "SELECT read_bytes + write_bytes FROM step_kinds WHERE is_main AND session_id = "
                + str(session.value("SELECT :s"))
            )
            estimate = float(memprof("sql", "--db", path, query).stdout.split()[-1])
            errors.append(estimate / session.step_bytes() - 1)
            self.figure(session.name, f"{errors[-1]:+.1%}")
        self.assertLessEqual(statistics.median(map(abs, errors)), 0.15)
