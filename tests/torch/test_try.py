"""`memprof try` from end to end, with no GPU. tests/command/test_try.c has its other cases."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import HERE, ONE_CPU, needs_torch

MEMPROF = Path(os.environ.get("MEMPROF", HERE.parents[1] / "build" / "memprof")).resolve()

# With gradients, a step takes hundreds of times as long.
SLOW_WITH_GRADIENTS = """\
import os, time, torch

class Net(torch.nn.Linear):
    def forward(self, x):
        time.sleep(0.05 if self.weight.requires_grad else 0)
        return super().forward(x)

def main():
\tmodel = Net(4, 4).eval()
\tfor _ in range(int(os.environ.get("STEPS", 10**9))):
\t\ty = model(torch.randn(2, 4))
\tprint(y.requires_grad)

main()
"""

TWO_RANKS = """\
import os, torch

torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

def note_process(_=None):
    with open("pids", "a") as pids:
        print(os.getpid(), os.getppid(), file=pids)

note_process()
samples = torch.randn(10**5, 4)
data = torch.utils.data.DataLoader(samples, num_workers=1, worker_init_fn=note_process)
for x in data:
    model(x).sum().backward()
    optimizer.step()
"""


@needs_torch
class Try(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory(prefix="memprof-try-")
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)

    def output_of(self, *command, **variables):
        environment = {
            **os.environ,
            **ONE_CPU,
            "PATH": f"{MEMPROF.parent}:{os.environ['PATH']}",
            "MEMPROF_DB": str(self.folder / "memprof.db"),
            "MEMPROF_TRIAL_SECONDS": "0.05",
            **variables,
        }
        done = subprocess.run(
            command, cwd=self.folder, env=environment, input="", capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_the_cookbooks_loop_makes_the_change_once(self):
        page = (HERE.parents[1] / "man" / "memprof-cookbook.7").read_text()
        script = re.search(r"^import json.*?(?=^\.Ed)", page, re.M | re.S)[0].replace("\\e", "\\")
        (self.folder / "improve.py").write_text(script)
        (self.folder / "net.py").write_text(SLOW_WITH_GRADIENTS)
        command = [sys.executable, "net.py"]
        said = self.output_of(sys.executable, "improve.py", "--only", "no_grad", "--", *command)
        self.assertRegex(said, r"\Aadded no_grad: [0-9.]+x\n\Z")
        self.assertEqual(self.output_of(*command, STEPS="1"), "False\n")
        rows = self.output_of("memprof", "sql", "--format", "csv", "SELECT status FROM trials")
        self.assertEqual(rows.split(), ["status", "faster", "not_applicable"])

    def test_torchrun_leaves_no_rank_or_worker(self):
        (self.folder / "ranks.py").write_text(TWO_RANKS)
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
        torchrun += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
        torchrun += ["--local-addr", "127.0.0.1"]
        options = ["--only", "fused_attention", "--format", "json"]
        result = json.loads(self.output_of("memprof", "try", *options, "--", *torchrun, "ranks.py"))
        self.assertEqual(result["baseline"]["step"], "one optimizer step")
        pids = set((self.folder / "pids").read_text().split())
        self.assertEqual(len(pids), 5)
        self.assertEqual([pid for pid in pids if Path("/proc", pid).exists()], [])
