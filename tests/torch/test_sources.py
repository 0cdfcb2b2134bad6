"""The source lines of ops and layers."""

import unittest

from harness import needs_torch, run

# A comment names each line that a test looks for.
LIBRARY = """
import torch
class Gate(torch.nn.Module):
    def forward(self, x):
        return x.sigmoid()  # line 5
"""
PROGRAM = f"""
import os, sys
os.mkdir("site-packages")
open("site-packages/gates.py", "w").write({LIBRARY!r})
sys.path.append("site-packages")
from gates import Gate
from torch.utils.checkpoint import checkpoint

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.gate = torch.nn.Linear(4, 4), Gate()
    def forward(self, x):
        x = self.fc(x)  # fc
        x = x[:, :2]  # slice
        x = checkpoint(self.gate, x, use_reentrant=False)  # gate
        return x.tanh()  # tanh

model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=True)
for _ in range(5):
    x = torch.ones(2, 4).to(torch.float64).float()  # input
    y = model(x)  # model
    loss = y.exp().sum()  # loss
    loss.backward()
    optimizer.step()  # step
"""


def line(comment):
    (number,) = (
        n for n, text in enumerate(PROGRAM.split("\n"), 2) if text.endswith("# " + comment)
    )
    return f"s:program.py:{number}"


@needs_torch
class Sources(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.process = run(PROGRAM).only

    def lines_of(self, name):
        return {tuple(op.lines) for op in self.process.ops if op.name == "aten::" + name}

    def test_an_op_has_the_users_line_and_the_librarys(self):
        self.assertEqual(self.lines_of("addmm"), {(line("fc"),)})
        self.assertEqual(self.lines_of("sigmoid"), {(line("gate"), "l:gates.py:5")})

    def test_a_backward_op_has_the_line_of_its_forward_op(self):
        self.assertEqual(self.lines_of("tanh_backward"), {(line("tanh"),)})
        self.assertEqual(self.lines_of("slice_backward"), {(line("slice"),)})
        self.assertEqual(self.lines_of("mm"), {(line("fc"),)})
        self.assertEqual(self.lines_of("sigmoid_backward"), self.lines_of("sigmoid"))

    def test_a_layer_has_the_line_that_calls_it(self):
        expected = {"Net": "model", "fc": "fc", "gate": "gate", None: "step"}
        self.assertEqual(self.process.lines, {key: [line(name)] for key, name in expected.items()})
        self.assertEqual(self.lines_of("_foreach_add_"), {(line("step"),)})

    def test_work_outside_any_module_has_its_line(self):
        self.assertEqual(self.lines_of("exp"), {(line("loss"),)})
        self.assertEqual(self.lines_of("_to_copy"), {(line("input"),)})
