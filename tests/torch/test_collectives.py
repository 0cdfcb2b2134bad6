"""The groups of collectives, on three processes."""

import unittest

from harness import needs_torch, run

PROGRAM = """
    import torch.distributed as dist
    import torch.distributed._functional_collectives as functional
    rank = 1 if os.fork() == 0 else 2 if os.fork() == 0 else 0
    dist.init_process_group("gloo", store=dist.FileStore("store"), rank=rank, world_size=3)
    pair = dist.new_group([0, 2])

    class Parallel(Net):
        def forward(self, x):
            if rank != 1:
                dist.broadcast(torch.ones(5), 0, group=pair)
                functional.all_gather_tensor(torch.ones(7), 0, pair).sum()
            return super().forward(x)

    model = nn.parallel.DistributedDataParallel(Parallel())
    model(x).sum().backward()
    dist.barrier()
    dist.destroy_process_group()
    for _ in range(2 * (rank == 0)):
        os.wait()
"""


@needs_torch
class Collectives(unittest.TestCase):
    def test_each_kind_of_call_has_its_group_and_tensors(self) -> None:
        result = run(PROGRAM, GLOO_SOCKET_IFNAME="lo")
        (process,) = (process for process in result.processes if process.rank == 2)
        calls = {op.name: op for op in process.ops if op.start_ns in process.groups}
        gather = "_c10d_functional::all_gather_into_tensor"
        expected = {
            "c10d::allreduce_": (3, "[0, 1, 2]"),
            "c10d::broadcast_": (2, "[0, 2]"),
            gather: (2, "[0, 2]"),
        }
        self.assertEqual(
            {name: process.groups[calls[name].start_ns] for name in expected}, expected
        )
        self.assertIn("i:0:float32:5:1::0", calls["c10d::broadcast_"].operands)
        self.assertIn("o:0:float32:14:1::0", calls[gather].operands)
