"""Backward and optimizer work."""

import unittest

from harness import TORCH_VERSION, needs_torch, run

TRAIN = """
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    for _ in range(4):
        model(x).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    print([parameter.tolist() for parameter in model.parameters()])
"""


def roles_of(process, name, phase):
    """For each such op, "w" for each tensor that is a weight and "-" for each other."""
    ops = [op for op in process.ops if op.name == name and process.place(op)[1] == phase]
    return [
        "".join("-w"[":weight:" in text] for text in op.operands if text[0] in "io") for op in ops
    ]


@needs_torch
class Training(unittest.TestCase):
    def test_backward_lies_on_the_forward_layer(self) -> None:
        process = run("model(x).sum().backward()").only
        self.assertEqual(
            process.places("aten::gelu_backward"), [("blocks.1.act", "b"), ("blocks.0.act", "b")]
        )
        # The engine sums a bias's gradient after the node has returned.
        linears = ["head", "blocks.1.down", "blocks.1.up", "blocks.0.down", "blocks.0.up"]
        self.assertEqual(process.places("aten::sum"), [(name, "b") for name in linears])

    def test_accumulation_lies_on_the_parameters_owner(self) -> None:
        process = run("""
            class Borrower(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.owner = nn.Linear(8, 8)
                def forward(self, x):
                    return x * self.owner.bias
            borrower = Borrower()
            borrower.owner.bias.grad = torch.zeros(8)
            borrower(x).sum().backward()
        """).only
        self.assertEqual(process.places("aten::add_"), [("owner", "b")])

    def test_recomputation_is_backward_work_and_no_pass(self) -> None:
        process = run("""
            from torch.utils.checkpoint import checkpoint
            def forward(x):
                for block, reentrant in zip(model.blocks, (True, False)):
                    x = checkpoint(block, x, use_reentrant=reentrant)
                return x
            model.forward = forward
            model(x.requires_grad_()).sum().backward()
        """).only
        self.assertEqual(process.passes, [("Net", True)])
        backward = [("blocks.1.act", "b"), ("blocks.0.act", "b")]
        self.assertEqual(process.places("aten::gelu")[2:], backward)
        self.assertEqual(process.places("aten::gelu_backward"), backward)

    def test_optimizer_has_spans_and_results_are_the_same(self) -> None:
        result = run(TRAIN)
        self.assertEqual(result.stdout, run(TRAIN, recorded=False).stdout)
        self.assertEqual(result.only.layers("o"), [None] * 8)
        self.assertEqual(result.only.places("aten::_foreach_lerp_"), [(None, "o")] * 2)

    def test_unscaling_is_optimizer_work(self) -> None:
        process = run("""
            scaler = torch.amp.GradScaler("cpu")
            scaler.scale(model(x).sum()).backward()
            scaler.step(torch.optim.SGD(model.parameters(), 0.1))
        """).only
        unscaling = process.places("aten::_amp_foreach_non_finite_check_and_unscale_")
        self.assertEqual(unscaling, [(None, "o")])

    def test_passes_inside_a_closure_are_not_optimizer_work(self) -> None:
        process = run("""
            optimizer = torch.optim.SGD(model.parameters(), 0.1, foreach=True)
            optimizer.step(lambda: model(x).sum().backward())
        """).only
        self.assertEqual(process.places("aten::gelu")[0], ("blocks.0.act", "f"))
        self.assertEqual(process.places("aten::gelu_backward")[0], ("blocks.1.act", "b"))
        self.assertEqual(process.places("aten::_foreach_add_"), [(None, "o")])

    def test_the_loss_in_a_closure_is_not_optimizer_work_either(self) -> None:
        process = run("""
            optimizer = torch.optim.SGD(model.parameters(), 0.1, foreach=True)
            for _ in range(4): optimizer.step(lambda: model(x).sinh().sum().backward())
        """).only
        self.assertEqual(set(process.places("aten::sinh")), {(None, "")})
        self.assertEqual(set(process.places("aten::_foreach_add_")), {(None, "o")})

    def test_gradients_are_not_copied_and_graphs_are_freed(self) -> None:
        result = run("""
            import weakref
            addresses, outputs = [], []
            model.head.bias.register_hook(lambda gradient: addresses.append(gradient.data_ptr()))
            model.blocks[0].register_forward_hook(lambda *io: outputs.append(weakref.ref(io[2])))
            model(x).sum().backward()
            print(addresses == [model.head.bias.grad.data_ptr()], outputs[0]() is None)
        """)
        self.assertEqual(result.stdout, "True True\n")

    @unittest.skipIf(TORCH_VERSION < (2, 8), "FSDP2 needs a GPU")
    def test_fsdp2_keeps_names_and_weights(self) -> None:
        result = run(
            """
            import torch.distributed as dist
            from torch.distributed.fsdp import fully_shard
            rank = int(os.fork() == 0)
            dist.init_process_group("gloo", store=dist.FileStore("store"), rank=rank, world_size=2)
            mesh = dist.device_mesh.init_device_mesh("cpu", (2,))
            for module in (*model.blocks, model):
                fully_shard(module, mesh=mesh)
            optimizer = torch.optim.SGD(model.parameters(), 0.1, foreach=False)
            for _ in range(3):
                model(x).sum().backward()
                optimizer.step()
            dist.destroy_process_group()
            if rank == 0:
                os.wait()
        """,
            GLOO_SOCKET_IFNAME="lo",
        )
        self.assertCountEqual([process.rank for process in result.processes], [0, 1])
        for process in result.processes:
            self.assertEqual(process.classes["blocks.0"], "Block")
            self.assertEqual(roles_of(process, "aten::addmm", "f"), ["w-w-"] * 10)
            # Four gradients of inputs, which read a weight, and five of weights, in two steps.
            self.assertCountEqual(roles_of(process, "aten::mm", "b"), ["-w-"] * 8 + ["---"] * 10)
            self.assertEqual(roles_of(process, "aten::add_", "o"), ["w-w"] * 20)
            groups = {op.name: process.groups.get(op.start_ns) for op in process.ops}
            for name in ("c10d::_allgather_base_", "c10d::_reduce_scatter_base_"):
                self.assertEqual(groups[name], (2, "[0, 1]"))
