"""Records real programs on a GPU, into one database that all the tests share.

With $KEEP_CAPTURES naming a folder, every raw capture is left there, and the database too.
"""

import functools
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
MEMPROF = os.environ.get("MEMPROF", str(ROOT / "build" / "memprof"))
MIB = 1 << 20
OF_MAIN_KIND = (
    "session_id = :s"
    " AND step_kind = (SELECT name FROM step_kinds WHERE session_id = :s AND is_main)"
)

_scratch = tempfile.TemporaryDirectory(prefix="memprof-gpu-")
SCRATCH = Path(_scratch.name)
os.environ["MEMPROF_DB"] = str(Path(os.environ.get("KEEP_CAPTURES", SCRATCH)) / "gpu.db")


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200)
    if done.returncode != status:
        raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stderr[-3000:]}")
    return done


def memprof(*arguments, status=0):
    return run(MEMPROF, *arguments, status=status)


def python(script, *arguments):
    return (sys.executable, str(WORKLOADS / script), *arguments)


def plain_step_ms(*command):
    """The step time that a workload prints when it runs without memprof."""
    return float(re.search(r"median step: (\S+)", run(*command).stdout)[1])


class Session:
    def __init__(self, name, done=None):
        self.name = name
        self.done = done

    def rows(self, sql, **values):
        """:s in the query is this session's id."""
        db = sqlite3.connect(os.environ["MEMPROF_DB"])
        try:
            found = db.execute("SELECT max(id) FROM sessions WHERE name = ?", [self.name])
            return db.execute(sql, {"s": found.fetchone()[0], **values}).fetchall()
        finally:
            db.close()

    def column(self, sql, **values):
        return [row[0] for row in self.rows(sql, **values)]

    def value(self, sql, **values):
        return self.rows(sql, **values)[0][0]

    def main_kind(self, figure):
        return self.value(f"SELECT {figure} FROM step_kinds WHERE session_id = :s AND is_main")

    def layer(self, path, figure="read_bytes"):
        return self.value(
            f"SELECT {figure} FROM layers WHERE session_id = :s AND layer = :p", p=path
        )

    def step_bytes(self):
        return self.main_kind("read_bytes + write_bytes")

    def share_on_layers(self):
        named = "SELECT sum(read_bytes + write_bytes) FROM layers WHERE session_id = :s"
        return self.value(named + " AND layer != '(no layer)'") / self.step_bytes()

    def warnings(self):
        return self.column("SELECT text FROM notes WHERE session_id = :s AND severity = 'warning'")

    def notes(self):
        return " ".join(self.column("SELECT text FROM notes WHERE session_id = :s"))


def recording_of(name, command, *options):
    kept = os.environ.get("KEEP_CAPTURES")
    keep = ["--keep-capture", Path(kept) / name] if kept else []
    return (MEMPROF, "record", "--name", name, *keep, *options, "--", *command)


def record(name, command, *options, status=0):
    done = run(*recording_of(name, command, *options), status=status)
    if "stored session" not in done.stderr:
        raise AssertionError(done.stderr[-3000:])
    return Session(name, done)


@functools.cache
def workload(*arguments, script="workloads.py"):
    return record(re.sub(r"\W+", "_", " ".join(arguments)), python(script, *arguments))


def scenario(name, *options, status=0):
    return record(name, python("scenarios.py", name), *options, status=status)


class GpuTest(unittest.TestCase):
    def figure(self, label, value):
        """Prints what was measured, for the manual."""
        print(f"\n    {label}: {value}", end=" ", flush=True)

    def assert_near(self, label, value, expected, percent):
        self.figure(label, f"{value:.4g} against {expected:.4g} ({value / expected - 1:+.1%})")
        self.assertLessEqual(abs(value - expected), expected * percent / 100, label)
