"""Ops and their operands, and the choice of calls to instrument."""

import unittest

from harness import needs_torch, run


@needs_torch
class Operands(unittest.TestCase):
    def test_shapes_strides_roles_and_values(self) -> None:
        process = run("nn.Conv2d(3, 4, 2, stride=2, bias=False)(torch.ones(1, 3, 4, 4))").only
        (op,) = process.ops
        self.assertEqual(op.name, "aten::convolution")
        self.assertEqual(
            op.operands,
            [
                "i:0:float32:1,3,4,4:48,16,4,1::0",
                "i:1:float32:4,3,2,2:12,4,2,1:weight:0",
                *("v:3:[2, 2]", "v:4:[0, 0]", "v:5:[1, 1]", "v:6:False", "v:7:[0, 0]", "v:8:1"),
                "o:0:float32:1,4,2,2:16,4,2,1::0",
                "g",
            ],
        )

    def test_inference_mode_gives_the_same_ops_and_no_views(self) -> None:
        process = run("""
            with torch.inference_mode():
                model.blocks[0](x)
        """).only
        names = [op.name for op in process.ops]
        self.assertEqual(names, ["aten::addmm", "aten::gelu", "aten::addmm", "aten::add"])
        self.assertIn("i:2:float32:8,16:1,8:weight:0", process.ops[0].operands)

    def test_autocast_copy_of_a_weight_is_a_weight(self) -> None:
        process = run("""
            with torch.autocast("cpu", torch.bfloat16):
                model.head(x)
        """).only
        self.assertEqual(
            process.ops[-1].operands[1:3],
            ["i:1:bfloat16:4,8:8,1::0", "i:2:bfloat16:8,2:1,8:weight:0"],
        )

    def test_unusual_tensors_run_as_before(self) -> None:
        program = """
            class Odd(nn.Module):
                def forward(self, dense, nested):
                    sparse = dense.to_sparse() @ dense.t()
                    meta = torch.ones(2, device="meta") + 1
                    mapped = torch.vmap(torch.func.grad(lambda row: row.sin().sum()))(dense)
                    return sparse.sum() + mapped.sum() + nested.relu().unbind()[0].sum(), meta.shape
            print(Odd()(x, torch.nested.nested_tensor([x, x[:2]])))
            print(nn.LazyLinear(2)(x), nn.LSTM(8, 2)(x)[0], torch.jit.trace(model, x)(x))
            print(torch.fx.symbolic_trace(model)(x), torch.jit.script(model.head)(x))
        """
        self.assertEqual(run(program).stdout, run(program, recorded=False).stdout)


@needs_torch
class Instrumenting(unittest.TestCase):
    def test_first_and_third_call_of_each_shape(self) -> None:
        result = run("for rows in (4, 4, 4, 4, 2, 4): model(x[:rows])")
        instrumented = [flag for _, flag in result.only.passes]
        self.assertEqual(instrumented, [True, False, True, False, True, False])
        self.assertEqual(result.tracer_calls, [f"pass_begins {n}" for n in (-1, 1, -1, 3, -1, 4)])
        self.assertEqual(len(result.only.places("aten::gelu")), 3 * 2)

    def test_ops_between_calls_are_recorded_once_and_the_mode_comes_off(self) -> None:
        result = run("""
            import os
            depths = []
            for call in range(5):
                model(x).tanh().sum().backward()
                depths.append(torch._C._len_torch_dispatch_stack())
                if call == 2:
                    if not os.fork():
                        os._exit(torch._C._len_torch_dispatch_stack())
                    depths.append(os.wait()[1])
                    for _ in range(4100): x.neg()
            print(depths)
        """)
        self.assertEqual(result.stdout, "[0, 0, 1, 0, 0, 0]\n")
        names = [op.name for op in result.only.ops]
        self.assertEqual((names.count("aten::tanh"), names.count("aten::tanh_backward")), (1, 2))
        self.assertIn(names.count("aten::neg"), range(3900, 4000))

    def test_only_ops_in_autograds_graph_are_marked(self) -> None:
        result = run("""
            model.head(x)
            with torch.no_grad(): model.head(x[:1])
            model.head.requires_grad_(False)(x[:2])
        """)
        self.assertEqual(["g" in op.operands for op in result.only.ops], [True, False, False])

    def test_growing_mask_is_one_kind_of_step(self) -> None:
        result = run("""
            model(torch.ones(1, 5, 8), mask=torch.ones(1, 5))
            for length in range(6, 12):
                model(torch.ones(1, 1, 8), mask=torch.ones(1, length))
        """)
        repeats = [int(call.split()[1]) for call in result.tracer_calls]
        self.assertEqual(repeats, [-1, -1, 1, -1, 3, 4, 5])

    def test_ever_new_shapes_are_capped(self) -> None:
        result = run("""
            for rows in range(1, 100): model(torch.ones(rows, 8))
            set_control(False)
            for rows in range(100, 200): model(torch.ones(rows, 8))
        """)
        self.assertEqual(sum(flag for _, flag in result.only.passes), 16)
        self.assertEqual(result.tracer_calls.count("request_window 0"), 8)

    def test_graph_capture_has_spans_and_no_ops(self) -> None:
        result = run("set_control(False, True); model(x).sum().backward()")
        self.assertIn("blocks.1.up", result.only.layers("f"))
        self.assertIn("blocks.1.up", result.only.layers("b"))
        self.assertEqual(result.only.ops, [])

    def test_programs_own_mode_sees_nothing_of_ours(self) -> None:
        program = """
            from torch.utils.flop_counter import FlopCounterMode
            with FlopCounterMode(display=False) as counter:
                model(x).sum().backward()
            print(counter.get_total_flops())
        """
        result = run(program)
        self.assertEqual(result.stdout, run(program, recorded=False).stdout)
        self.assertEqual(result.only.ops, [])
