"""Which steps get a window of the allocator's history, and what the tensors are held as."""

import textwrap
import unittest

import harness

PREAMBLE = """
import torch, allocator_stand_in as allocator
from memprof_torch import memory
memory.POLL_INTERVAL_S = 0
model = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.BatchNorm1d(6))
x = torch.ones(3, 4)
"""


def run(program, **options):
    return harness.run(program, preamble=PREAMBLE, **options)


def windows(text):
    return [[line.split("\t") for line in part.splitlines()] for part in text.split("window\t")[1:]]


def calls(text):
    return [int(window[0][2]) for window in windows(text)]


def held(window):
    found, role = set(), None
    for kind, *fields in window:
        role = fields[1] if kind == "role" else role
        if kind == "held":
            found.add((role, fields[2], fields[3]))
    return found


@harness.needs_torch
class MemoryTest(unittest.TestCase):
    def test_a_window_holds_a_whole_training_step(self):
        result = run("""
            spare = torch.nn.Embedding(5, 7)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
            for _ in range(8):
                (model(x) + model(x)).sum().backward()
                optimizer.step()
                optimizer.zero_grad()
            print(allocator.switches)
        """)
        self.assertEqual(result.stdout.strip(), str([("all", None), (None, None)] * 2))
        last = windows(result.files["memory"])[-1]
        self.assertEqual("".join(line[2] for line in last if line[0] == "phase"), "g-g-b-o-")
        expected = {(role, "6,4", "0") for role in ("weight", "gradient", "optimizer")}
        expected |= {("input", "3,4", ""), ("weight", "5,7", "Embedding")}
        self.assertLessEqual(expected, held(last))

    def test_growth_earns_a_window_and_caches_are_found(self):
        result = run("""
            class KVCache:
                def __init__(self):
                    self.layers = [{"keys": torch.ones(2, 9)}]
            model[1].layer_idx = 0
            model.register_buffer("k_cache", torch.ones(8, 8))
            model.register_buffer("cos_cached", torch.ones(7, 7))
            model.register_forward_hook(lambda *_: {"past_key_values": KVCache()})
            for step in range(12):
                allocator.allocated_bytes += 2000 * (step == 9)
                with torch.no_grad():
                    model(x)
        """)
        self.assertEqual(calls(result.files["memory"]), [0, 2, 9])
        expected = {("kv_cache", "2,9", "1"), ("kv_cache", "8,8", "Sequential")}
        expected.add(("weight", "7,7", "Sequential"))
        self.assertLessEqual(expected, held(windows(result.files["memory"])[-1]))

    def test_unusual_modules_and_gradients_are_no_fault(self):
        result = run("""
            unused = torch.nn.LazyLinear(3), torch.jit.trace(torch.nn.Linear(4, 9), x)
            table = torch.nn.Embedding(5, 7, sparse=True)
            table(torch.tensor([1, 2])).sum().backward()
        """)
        expected = {("gradient", "2,7", "Embedding"), ("weight", "5,7", "Embedding")}
        self.assertLessEqual(expected, held(windows(result.files["memory"])[-1]))

    def test_the_programs_own_history_is_left_alone(self):
        program = """
            model(x).sum().backward()
            torch.cuda.memory._record_memory_history()
            for _ in range(4):
                model(x).sum().backward()
            print(allocator.switches)
        """
        result = run(program, faulty=True)
        self.assertEqual(result.stdout.strip(), str([("all", None), (None, None), ("all", "all")]))
        self.assertEqual(calls(result.files["memory"]), [0])
        self.assertIn("leaves it alone", result.only.notes[0])

    def test_only_a_failure_that_ends_the_work_is_kept(self):
        failing = textwrap.dedent("""
            hook = model[1].register_forward_hook(lambda *_: allocator.run_out())
            try:
                model(x)
            except torch.cuda.OutOfMemoryError:
                hook.remove()
        """)
        (window,) = windows(run(failing).files["oom"])
        self.assertIn(str(1 << 40), next(line for line in window if line[0] == "oom"))
        files = run(failing + "    model(x)").files
        self.assertNotIn("oom", files)
        self.assertIn("\nabandoned\n", files["memory"])

    def test_a_failure_while_loading_shows_the_weights(self):
        (window,) = windows(run("allocator.run_out()", faulty=True).files["oom"])
        self.assertIn(("weight", "6,4", "Sequential"), held(window))
