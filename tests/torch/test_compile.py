"""torch.compile: nothing changes, and kernels lie on the modules that they came from."""

import functools
import tempfile
import textwrap
import unittest
from pathlib import Path

from harness import PREAMBLE, TORCH_VERSION, needs_torch, run

# Scalar C++ kernels, which spare Inductor most of its work for the C++ compiler.
QUICK_INDUCTOR = """
import torch._inductor.config as config
config.cpp.vec_isa_ok = False
config.fx_graph_cache = True
if hasattr(config, "cpp_cache_precompile_headers"):
    config.cpp_cache_precompile_headers = False
"""
run_inductor = functools.partial(run, preamble=PREAMBLE + QUICK_INDUCTOR)

# Prints each graph that Dynamo makes and its counts of frames and breaks, for many kinds of use.
DYNAMO_REPORT = """
    from torch._dynamo.utils import counters

    class Breaking(Block):
        def forward(self, x):
            x = self.act(self.up(x))
            torch._dynamo.graph_break()
            return self.down(x)

    class OwnCall(Block):
        def __call__(self, x):
            return super().__call__(x)

    def backend(graph, inputs):
        print([node.name for node in graph.graph.nodes])
        return graph.forward

    def with_hook():
        net = Net()
        net.head.register_forward_hook(lambda module, inputs, output: output * 2)
        return net

    def by_method(net, **options):
        net.compile(**options)
        return net

    def by_function(net, **options):
        return torch.compile(lambda x: net(x).sin(), **options)

    def by_step(net, **options):
        optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9)
        def step(x):
            loss = net(x).sum()
            loss.backward()
            optimizer.step()
            return loss
        return torch.compile(step, **options)

    def report(how, net, fullgraph):
        torch._dynamo.reset()
        counters.clear()
        compiled = how(net, backend=backend, fullgraph=fullgraph)
        print([compiled(x[:rows]).sum().item() for rows in (4, 4, 4, 4, 3, 2)])
        print(dict(counters["frames"]), dict(counters["stats"]), len(counters["graph_break"]))

    for how in (torch.compile, by_method, by_function):
        report(how, Net(), True)
        report(how, with_hook(), True)
        report(how, nn.Sequential(OwnCall(), nn.ReLU()), how is not by_method)
        report(how, nn.Sequential(Block(), Breaking(), Block()), False)
    report(by_step, Net(), False)
"""

# Before that, the nodes of a backward graph do not know their modules.
NAMES_BACKWARD = TORCH_VERSION >= (2, 5)

MATMULS = ["blocks.0.up", "blocks.0.down", "blocks.1.up", "blocks.1.down", "head"]


def generated_code(cache: Path) -> list[list[str]]:
    """The lines of each wrapper's call() function, oldest wrapper first."""
    files = sorted(cache.rglob("*.py"), key=lambda path: path.stat().st_mtime_ns)
    texts = (path.read_text().partition("def call(")[2] for path in files)
    bodies = (text.partition("return (")[0].splitlines() for text in texts if text)
    # A `del` just before the return is left out unless some other line follows it.
    return [[line for line in body if line.split()[:1] != ["del"]] for body in bodies]


@needs_torch
class Dynamo(unittest.TestCase):
    def test_graphs_breaks_and_recompiles_are_the_same(self) -> None:
        recorded = run(DYNAMO_REPORT)
        self.assertEqual(recorded.stdout, run(DYNAMO_REPORT, recorded=False).stdout)
        self.assertTrue(recorded.only.ops)

    def test_higher_order_op_runs_while_ops_are_recorded(self) -> None:
        result = run("""
            import torch._dynamo
            class Choice(nn.Module):
                def forward(self, x):
                    return torch.cond(x.sum() > 0, lambda x: x + 1, lambda x: x - 1, (x,)).neg()
            print(Choice()(torch.ones(1)).item())
        """)
        self.assertEqual(result.stdout, "-2.0\n")
        self.assertEqual(result.only.places("aten::neg"), [("Choice", "f")])


@needs_torch
class Inductor(unittest.TestCase):
    def check_training(self, set_up: str, root: str) -> None:
        program = textwrap.dedent(set_up) + "\nstep(x.requires_grad_()).sum().backward()"
        process = run_inductor(program).only
        self.assertEqual(process.passes, [(root, True)])
        matmuls = [process.place(op) for op in process.ops if op.name.endswith("mm")]
        self.assertEqual(matmuls[:5], [(name, "f") for name in MATMULS])
        if NAMES_BACKWARD:
            self.assertCountEqual(matmuls[5:], [(name, "b") for name in MATMULS] * 2)
        else:
            self.assertEqual([phase for _, phase in matmuls[5:]], ["b"] * 10)
        for phase in "fb" if NAMES_BACKWARD else "f":
            self.assertLessEqual({"blocks.0.act", "blocks.1.act"}, set(process.layers(phase)))
        gelu = next(op for op in process.ops if op.name.startswith("inductor::"))
        self.assertEqual(gelu.operands, ["i:0:float32:4,16:16,1::0", "o:0:float32:4,16:16,1::0"])
        first_matmul = next(op for op in process.ops if op.name.endswith("mm"))
        for op in (gelu, first_matmul):
            self.assertRegex(op.lines[0], r"s:models.py:\d+")

    def test_compiled_module(self) -> None:
        self.check_training("step = torch.compile(model, fullgraph=True)", "Net")

    def test_compiled_function(self) -> None:
        self.check_training("step = torch.compile(lambda x: model(x))", "CompiledFunction")

    def test_blocks_that_share_compiled_code(self) -> None:
        self.check_training("step = model\nfor block in model.blocks: block.compile()", "Net")

    def test_fault_in_the_marks_leaves_layers_outside_compiled_code(self) -> None:
        program = """
            import memprof_torch
            memprof_torch.inductor._origins_of = None
            model.head = torch.compile(model.head)
            with torch.no_grad():
                model(x), model(x)
        """
        with tempfile.TemporaryDirectory() as cache:
            process = run_inductor(program, faulty=True, TORCHINDUCTOR_CACHE_DIR=cache).only
        (note,) = process.notes
        self.assertIn("the layers inside compiled code may be missing", note)
        self.assertEqual(process.layers().count("blocks.1.act"), 2)
        self.assertEqual(process.places("aten::addmm"), [(name, "f") for name in MATMULS])

    def test_capture_that_starts_inside_an_untraced_call(self) -> None:
        """As under mode="reduce-overhead", which warms up and then captures within the call."""
        program = """
            import torch._inductor.cudagraph_trees
            from torch._inductor.compile_fx import CompiledFxGraph
            call = CompiledFxGraph.__call__
            def call_while_capturing(graph, inputs):
                set_control(False, True)
                outputs = call(graph, inputs)
                set_control(False)
                return outputs
            for block in model.blocks: block.compile()
            model(x.requires_grad_())
            CompiledFxGraph.__call__ = call_while_capturing
            model(x).sum().backward()
        """
        process = run_inductor(program, tracing=False).only
        for phase in "fb" if NAMES_BACKWARD else "f":
            self.assertLessEqual(set(MATMULS[:4]), set(process.layers(phase)))

    def test_same_kernels_and_the_users_cache_stays_clean(self) -> None:
        program = """
            from torch._dynamo.utils import counters
            model.compile()
            with torch.no_grad():
                print(model(x).tolist(), counters["inductor"]["fxgraph_cache_hit"])
        """
        with tempfile.TemporaryDirectory() as cache:
            first, plain, again = (
                run_inductor(program, recorded=recorded, TORCHINDUCTOR_CACHE_DIR=cache)
                for recorded in (True, False, True)
            )
            marked_code, plain_code = generated_code(Path(cache))
        self.assertEqual(first.stdout, plain.stdout)
        self.assertTrue(plain.stdout.endswith(" 0\n") and again.stdout.endswith(" 1\n"))
        self.assertEqual([line for line in marked_code if "memprof" not in line], plain_code)
        self.assertIn("blocks.1.act", again.only.layers())
        self.assertEqual(again.only.layers(), first.only.layers())
