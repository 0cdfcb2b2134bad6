"""Runs programs as `memprof try` would, and reads what they report.

python -m unittest discover -s tests/trial
"""

import atexit
import collections
import contextlib
import importlib
import importlib.util
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

COLLECTOR = Path(__file__).resolve().parents[2] / "collectors" / "torch"
ONE_CPU = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
HEADER = "import torch\nfrom torch import nn\n"
STOPPED = 75

os.environ.update(ONE_CPU)


def needs(package):
    found = importlib.util.find_spec(package)
    return unittest.skipUnless(found, f"{sys.executable} has no {package}")


def load_alone(name):
    """A file of the package that needs no other."""
    path = COLLECTOR / "memprof_torch" / "trial" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Run:
    def __init__(self, status, output, text):
        self.status, self.output = status, output
        self.lines = collections.defaultdict(list)
        for line in text.splitlines():
            keyword, *fields = line.split("\t", 4 if line.startswith("paste") else -1)
            self.lines[keyword].append(fields)
        self.offers = {remedy: word for remedy, word, *_ in self.lines["offer"]}
        self.reasons = {remedy: text for remedy, _, _, text in self.lines["offer"]}
        self.pasted = [text for *_, text in self.lines["paste"]]
        self.places = {(Path(file).name, int(line)) for _, file, line, _ in self.lines["paste"]}

    def only(self, keyword):
        assert len(self.lines[keyword]) == 1, f"{dict(self.lines)}\n{self.output}"
        return self.lines[keyword][0]

    @property
    def verdict(self):
        return self.only("outputs")[0]


def _in_fork(environment, log):
    """Imports take longer than the tests do, so this process makes them once for all."""
    importlib.import_module("torch._dynamo")

    def become_program():
        atexit._clear()
        os.environ.update(environment)
        sys.path[:0] = [os.getcwd(), str(COLLECTOR)]
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
        if "MEMPROF_TRIAL" in environment:
            importlib.import_module("memprof_torch").wait_for_torch()
        try:
            runpy.run_path(os.path.abspath("program.py"), run_name="__main__")
        except Exception as fault:
            sys.excepthook(type(fault), fault, fault.__traceback__)
            raise
        atexit._run_exitfuncs()

    child = multiprocessing.get_context("fork").Process(target=become_program)
    child.start()
    child.join()
    return child.exitcode


class Trials(unittest.TestCase):
    arguments = None  # of a new Python; without them, program.py runs in a fork of this one

    def write(self, source, header=HEADER, **other_files):
        """Starts afresh with a new program."""
        temporary = tempfile.TemporaryDirectory(prefix="memprof-trial-")
        self.addCleanup(temporary.cleanup)
        self.folder, self.runs = Path(temporary.name).resolve(), 0
        (self.folder / "shared").mkdir()
        for name, text in {"program": source, **other_files}.items():
            (self.folder / f"{name}.py").write_text(header + textwrap.dedent(text))

    def baseline(self, source, **options):
        self.write(source, **options)
        return self.trial("")

    def trial(self, remedies, fails=None, **variables):
        self.runs += 1
        result = self.folder / "shared" / str(self.runs)
        status, output = self._run(
            MEMPROF_TRIAL=str(result.parent),
            MEMPROF_TRIAL_RESULT=str(result),
            MEMPROF_TRIAL_REMEDIES=remedies,
            **{"MEMPROF_TRIAL_SECONDS": "0", "MEMPROF_TRIAL_LINGER": "0", **variables},
        )
        run = Run(status, output, result.read_text())
        failures = run.lines["failed"]
        self.assertEqual(failures[0][0] if failures else None, fails, f"{failures}\n{output}")
        return run

    def run_pasted(self, run):
        """Does to the files what the user is told to, and runs the program without memprof."""
        for _, file, line, text in sorted(run.lines["paste"][::-1], key=lambda at: -int(at[2])):
            lines = Path(file).read_text().splitlines(keepends=True)
            lines.insert(int(line) - 1, text + "\n")
            Path(file).write_text("".join(lines))
        status, output = self._run()
        self.assertEqual(status, 0, output)
        return output

    def line_of(self, text, file="program.py"):
        lines = (self.folder / file).read_text().splitlines()
        return file, next(number for number, line in enumerate(lines, 1) if text in line)

    def _run(self, **variables):
        with tempfile.TemporaryFile("w+") as log, contextlib.ExitStack() as stack:
            stack.callback(os.chdir, os.getcwd())
            os.chdir(self.folder)
            if self.arguments:
                environment = {**os.environ, "PYTHONPATH": str(COLLECTOR), **variables}
                command = [sys.executable, *self.arguments]
                status = subprocess.call(command, env=environment, stdout=log, stderr=log)
            else:
                status = _in_fork(variables, log)
            log.seek(0)
            return status, log.read()
