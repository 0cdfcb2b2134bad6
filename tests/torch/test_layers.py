"""Names of layers."""

import unittest

from harness import needs_torch, run

BLOCKS = [f"blocks.{i}{part}" for i in range(2) for part in ("", ".up", ".act", ".down")]
NET = ["Net", *BLOCKS, "head"]


@needs_torch
class LayerNames(unittest.TestCase):
    def test_paths_classes_and_containers(self) -> None:
        process = run("model(x)").only
        self.assertEqual(process.layers(), NET)
        self.assertEqual(process.passes, [("Net", True)])
        self.assertEqual(process.classes["blocks"], "ModuleList")
        self.assertEqual(process.classes["blocks.1.act"], "GELU")
        self.assertEqual(process.parents["blocks.1"], "blocks")
        self.assertEqual(process.parents["blocks"], "Net")

    def test_submodule_called_directly_has_its_owners_path(self) -> None:
        process = run("model.forward(x)").only
        self.assertEqual(process.layers(), NET[1:])
        self.assertEqual([name for name, _ in process.passes], ["blocks.0", "blocks.1", "head"])

    def test_two_models_do_not_collide(self) -> None:
        process = run("teacher = Net(); model(x); teacher(x)").only
        self.assertEqual(process.layers(), [*NET, "Net#2", *(f"Net#2.{n}" for n in NET[1:])])

    def test_wrappers_add_no_prefix(self) -> None:
        process = run("""
            import torch.distributed as dist
            dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
            model.blocks[0] = torch.compile(model.blocks[0], backend="eager")
            nn.parallel.DistributedDataParallel(model)(x)
            dist.destroy_process_group()
        """).only
        self.assertLessEqual(set(process.layers()), set(NET))
        self.assertEqual(process.classes["blocks.0"], "Block")
        self.assertEqual((process.passes, process.rank), ([("Net", True)], 0))

    def test_modules_made_for_each_call_stay_one_layer(self) -> None:
        process = run("""
            class Fresh(nn.Module):
                def forward(self, x):
                    return nn.Softmax(-1)(x)
            for _ in range(50):
                Fresh()(x)
        """).only
        self.assertEqual(process.classes, {"Fresh": "Fresh", "Fresh.Softmax": "Softmax"})
        self.assertEqual(sum(instrumented for _, instrumented in process.passes), 2)

    def test_module_attached_later(self) -> None:
        process = run("model(x); model.blocks[1].act = nn.Sequential(nn.ReLU()); model(x)").only
        self.assertEqual(process.classes["blocks.1.act.0"], "ReLU")

    def test_shared_function_is_named_under_each_user(self) -> None:
        process = run("""
            model.blocks[1].act = model.blocks[0].act
            helper = nn.Tanh()
            plain = Block.forward
            Block.forward = lambda self, x: helper(plain(self, x))
            model(x)
        """).only
        self.assertEqual(
            [name for name in process.layers() if name and name.endswith(("act", "Tanh"))],
            ["blocks.0.act", "blocks.0.Tanh", "blocks.1.act", "blocks.1.Tanh"],
        )

    def test_odd_names_stay_in_their_field(self) -> None:
        process = run(r"""
            odd = nn.Sequential()
            odd.add_module("a\tb\nc层", nn.ReLU())
            odd(x)
        """).only
        self.assertEqual(process.layers(), ["Sequential", "a b c层"])

    def test_threads_keep_their_own_nesting(self) -> None:
        process = run("""
            import threading
            both_inside = threading.Barrier(2)
            def wait(*_):
                both_inside.wait()
            model(x)
            model.head.register_forward_pre_hook(wait)
            threads = [threading.Thread(target=model, args=(x,)) for _ in range(2)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
        """).only
        self.assertEqual(process.layers(), NET * 3)
        self.assertEqual(len({span.thread for span in process.spans}), 3)
