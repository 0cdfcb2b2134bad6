"""Runs programs as `memprof record` would, and reads what they wrote.

The programs run under the Python that runs the tests:

    python -m unittest discover -s tests/torch
"""

from __future__ import annotations

import atexit
import functools
import importlib.metadata
import importlib.util
import multiprocessing
import os
import runpy
import struct
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
COLLECTOR = HERE.parents[1] / "collectors" / "torch"
PREAMBLE = "from models import *\n"
ONE_CPU = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
TORCH_VERSION = (
    tuple(map(int, importlib.metadata.version("torch").split(".")[:2]))
    if importlib.util.find_spec("torch")
    else (0, 0)
)

needs_torch = unittest.skipUnless(
    importlib.util.find_spec("torch"), f"{sys.executable} has no torch"
)


class Span(NamedTuple):
    thread: int
    start_ns: int
    end_ns: int
    layer: str | None
    phase: str


class Op(NamedTuple):
    thread: int
    start_ns: int
    end_ns: int
    name: str
    operands: list[str]
    lines: list[str]  # such as ["s:program.py:3", "l:library.py:12"], without folders


def _lines_in(fields: list[str]) -> list[str]:
    return [field[:2] + os.path.basename(field) for field in fields if field[:2] in ("s:", "l:")]


class Process:
    """One process's file. Reading it checks that each layer is declared before its use."""

    def __init__(self, path: Path) -> None:
        self.classes: dict[str, str] = {}
        self.parents: dict[str, str | None] = {}
        self.spans: list[Span] = []
        self.passes: list[tuple[str | None, bool]] = []
        self.ops: list[Op] = []
        self.periods: dict[str | None, tuple[int, int]] = {}
        self.lines: dict[str | None, list[str]] = {}  # by layer; None is the optimizer
        self.groups: dict[int, tuple[int, str]] = {}  # size and ranks, by the start of their op
        self.loads: list[tuple[int, str]] = []  # each wait's time in ns, and its call
        self.notes: list[str] = []
        self.rank: int | None = None
        self._paths: dict[str, str | None] = {"0": None}
        for line in path.read_text(encoding="utf-8").split("\n")[:-1]:
            kind, *fields = line.split("\t")
            self._read(kind, fields)

    def _read(self, kind: str, fields: list[str]) -> None:
        if kind == "layer":
            layer_id, parent_id, class_name, path = fields
            assert layer_id not in self._paths
            self._paths[layer_id] = path
            self.classes[path], self.parents[path] = class_name, self._paths[parent_id]
        elif kind == "spans":
            for *when, layer_id, phase in struct.iter_unpack("<5q", bytes.fromhex(fields[0])):
                self.spans.append(Span(*when, self._paths[str(layer_id)], chr(phase)))
        elif kind == "group":
            self.groups[int(fields[1])] = (int(fields[3]), fields[4])
        elif kind == "load":
            self.loads.append((int(fields[1]) - int(fields[0]), fields[2]))
        elif kind == "pass":
            self.passes.append((self._paths[fields[3]], fields[4] == "1"))
        elif kind == "op":
            thread, start_ns, end_ns = map(int, fields[:3])
            lines = _lines_in(fields)
            operands = fields[4 : len(fields) - len(lines)]
            self.ops.append(Op(thread, start_ns, end_ns, fields[3], operands, lines))
        elif kind == "source":
            self.lines[self._paths[fields[0]]] = _lines_in(fields)
        elif kind == "period":
            self.periods[self._paths[fields[0]]] = (int(fields[1]), int(fields[2]))
        elif kind == "rank":
            self.rank = int(fields[0])
        elif kind != "memory":
            assert kind == "note", kind
            self.notes += fields

    def layers(self, phase: str = "f") -> list[str | None]:
        """In the order in which their spans start."""
        return [span.layer for span in sorted(self.spans) if span.phase == phase]

    def place(self, op: Op) -> tuple[str | None, str]:
        """The layer and phase that a kernel launched at the end of the op would get."""
        around = [
            span
            for span in self.spans
            if span.thread == op.thread and span.start_ns <= op.end_ns <= span.end_ns
        ]
        innermost = max(around, key=lambda span: span.start_ns, default=None)
        return (innermost.layer, innermost.phase) if innermost else (None, "")

    def places(self, name: str) -> list[tuple[str | None, str]]:
        return [self.place(op) for op in self.ops if op.name == name]


class Run(NamedTuple):
    status: int
    stdout: str
    processes: list[Process]
    tracer_calls: list[str]
    files: dict[str, str]  # about device memory, by extension

    @property
    def only(self) -> Process:
        (process,) = self.processes
        return process


@functools.cache
def _workspace() -> tempfile.TemporaryDirectory[str]:
    """Holds the stand-in tracer, and a compile cache that all the tests share."""
    folder = tempfile.TemporaryDirectory(prefix="memprof-torch-")
    source = HERE / "tracer_stand_in.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", f"{folder.name}/tracer.so"], check=True)
    return folder


def _run_in_new_python(folder: Path, environment: dict[str, str]) -> int:
    with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
        command = [sys.executable, "program.py"]
        return subprocess.call(command, cwd=folder, env=environment, stdout=stdout, stderr=stderr)


def _run_in_fork(folder: Path, environment: dict[str, str]) -> int:
    """Importing torch takes longer than most tests do, so this process does it once for all."""
    os.environ.update(ONE_CPU)
    importlib.import_module("torch")

    def become_program() -> None:
        atexit._clear()  # this process's handlers would remove the workspace
        os.chdir(folder)
        os.environ.update(environment)
        sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
        for stream, name in ((sys.stdout, "stdout"), (sys.stderr, "stderr")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT), stream.fileno())
        if environment["MEMPROF_CAPTURE"]:
            importlib.import_module("memprof_torch").wait_for_torch()
        runpy.run_path("program.py", run_name="__main__")
        atexit._run_exitfuncs()

    child = multiprocessing.get_context("fork").Process(target=become_program)
    child.start()
    child.join()
    return child.exitcode


def run(
    program: str,
    *,
    recorded: bool = True,
    tracing: bool = True,
    preamble: str = PREAMBLE,
    faulty: bool = False,
    new_python: bool = False,
    **variables: str,
) -> Run:
    """Unless the run is meant to be `faulty`, it must exit with 0 and leave no note."""
    workspace = _workspace().name
    with tempfile.TemporaryDirectory(dir=workspace) as name:
        folder = Path(name)
        (folder / "control").write_bytes(bytes([tracing]).ljust(4096, b"\0"))
        (folder / "calls").touch()
        (folder / "program.py").write_text(preamble + textwrap.dedent(program), encoding="utf-8")
        paths = [str(COLLECTOR), str(HERE), *variables.pop("PYTHONPATH", "").split()]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(paths),
            **ONE_CPU,
            "TORCHINDUCTOR_CACHE_DIR": f"{workspace}/inductor",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "MEMPROF_CAPTURE": name if recorded else "",
            "MEMPROF_TRACER": f"{workspace}/tracer.so",
            **variables,
        }
        start = _run_in_new_python if new_python or not preamble else _run_in_fork
        status = start(folder, environment)
        stdout, stderr = ((folder / name).read_text() for name in ("stdout", "stderr"))
        processes = [Process(path) for path in sorted(folder.glob("*.torch"))]
        calls = (folder / "calls").read_text().splitlines()
        paths = (*folder.glob("*.memory"), *folder.glob("*.oom"))
        files = {path.suffix[1:]: path.read_text() for path in paths}
    if not faulty:
        notes = [note for process in processes for note in process.notes]
        assert status == 0 and not notes, f"{stderr}\n{notes}"
    return Run(status, stdout, processes, calls, files)
