"""Kernels whose faults are known must get the right cause and advice, and sound ones no advice."""

import csv
import functools
import os
from unittest import mock

from harness import ROOT, SCRATCH, WORKLOADS, GpuTest, python, record, run

DATA = ROOT / "tests" / "data" / "probes"
MAIN_PROBES = ("copy", "transpose", "strided_sum", "small_tiles", "few_blocks")


@functools.cache
def cuda_probes():
    run("nvcc", "-arch=native", "-o", SCRATCH / "probes", WORKLOADS / "probes.cu")
    return SCRATCH / "probes"


class Probes(GpuTest):
    def check(self, session, program, names=None):
        """An empty cause in expected.csv depends on the card, and is not checked."""
        found = {row[0]: row[1:] for row in session.rows((DATA / "found.sql").read_text())}
        with open(DATA / "expected.csv") as file:
            rows = [row for row in csv.DictReader(file) if row["program"] == program]
        for row in rows:
            if names is None or row["probe"] in names:
                with self.subTest(row["probe"]):
                    cause, advice = found[row["probe"]]
                    self.assertEqual(advice, row["advice"])
                    if row["cause"] and cause is not None:
                        self.assertEqual(cause, row["cause"])

    @mock.patch.dict(os.environ, MEMPROF_COUNTERS="all")
    def test_every_cuda_probe(self):
        self.check(record("cuda_probes", [cuda_probes(), "6"], "--all"), "cuda")

    @mock.patch.dict(os.environ, MEMPROF_COUNTERS="all")
    def test_every_pytorch_and_triton_probe(self):
        self.check(record("torch_probes", python("probes.py", "--calls", "6"), "--all"), "torch")

    def test_a_cuda_probe_with_default_options(self):
        for name in MAIN_PROBES:
            self.check(record(f"cuda_{name}", [cuda_probes(), "30", name]), "cuda", [name])

    def test_pytorch_probes_with_default_options(self):
        names = "matmul", "transpose", "triton_small_tiles", "few_blocks"
        session = record("torch_default", python("probes.py", "--calls", "30", *names))
        self.check(session, "torch", names)
