"""Start-up, child processes, sudden ends and faults."""

import signal
import tempfile
import unittest
from pathlib import Path

from harness import PREAMBLE, needs_torch, run


class StartUp(unittest.TestCase):
    def test_users_own_sitecustomize_runs(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "sitecustomize.py").write_text("print('ran'); answer = 42")
            program = "import sitecustomize; print(sitecustomize.answer)"
            for recorded in (True, False):
                result = run(program, preamble="", recorded=recorded, PYTHONPATH=folder)
                self.assertEqual(result.stdout, "ran\n42\n")

    def test_torch_is_not_imported_for_the_program(self) -> None:
        result = run("import sys; print('torch' in sys.modules)", preamble="")
        self.assertEqual((result.stdout, result.processes), ("False\n", []))

    def test_nothing_is_loaded_outside_a_recording(self) -> None:
        program = "import sys; print('memprof_torch' in sys.modules)"
        self.assertEqual(run(program, preamble="", recorded=False).stdout, "False\n")

    def test_old_torch_gets_a_note_that_forked_workers_repeat(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "torch.py").write_text("__version__ = '2.1.2+cu121'")
            program = """
                import os, torch, memprof_torch
                if os.fork() == 0:
                    memprof_torch.capture.flush()
                else:
                    os.wait()
            """
            result = run(program, preamble="", faulty=True, PYTHONPATH=folder)
        self.assertEqual((result.status, len(result.processes)), (0, 2))
        for process in result.processes:
            self.assertIn("PyTorch 2.1.2+cu121 is older than 2.4", process.notes[0])

    def test_something_else_named_torch(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "torch.py").write_text("lumens = 3")
            program = "import torch; print(torch.lumens)"
            result = run(program, preamble="", faulty=True, PYTHONPATH=folder)
        self.assertEqual((result.status, result.stdout), (0, "3\n"))
        self.assertIn("layer names may be missing", result.only.notes[0])


@needs_torch
class Processes(unittest.TestCase):
    def test_the_first_parameter_tells_the_sampler_of_a_model(self) -> None:
        program = """
            import os, torch
            path = os.path.join(os.environ["MEMPROF_CAPTURE"], "model")
            print(os.path.exists(path))
            torch.nn.Linear(1, 1)
            print(os.path.exists(path))
            """
        self.assertEqual(run(program, preamble="").stdout, "False\nTrue\n")

    def test_neither_dynamo_nor_cuda_is_started(self) -> None:
        result = run(
            """
            model(x).sum().backward()
            print("torch._dynamo" in sys.modules, torch.cuda.is_initialized())
        """,
            new_python=True,
        )
        self.assertEqual(result.stdout, "False False\n")

    def test_fork_and_spawn_write_their_own_files(self) -> None:
        result = run(
            """
            import multiprocessing
            def work(rank):
                os.environ["RANK"] = str(rank)
                model(x)
            if __name__ == "__main__":
                work(0)
                for rank, method in enumerate(("fork", "spawn"), 1):
                    child = multiprocessing.get_context(method).Process(target=work, args=(rank,))
                    child.start()
                    child.join()
        """,
            new_python=True,
        )
        self.assertCountEqual([process.rank for process in result.processes], [0, 1, 2])
        for process in result.processes:
            self.assertEqual(process.passes, [("Net", True)])

    def test_data_loader_workers_are_left_alone(self) -> None:
        result = run("""
            def collate(rows):
                return nn.ReLU()(torch.stack(rows))
            if __name__ == "__main__":
                for batch in torch.utils.data.DataLoader(x, 2, num_workers=1, collate_fn=collate):
                    model(batch)
        """)
        self.assertEqual([name for name, _ in result.only.passes], ["Net", "Net"])

    def test_sigkill_loses_no_finished_pass(self) -> None:
        result = run("model(x); model(x); os.kill(os.getpid(), 9)", faulty=True)
        self.assertEqual((result.status, len(result.only.passes)), (-signal.SIGKILL, 2))

    def test_cupti_is_yielded_to_a_cuda_profiler_only(self) -> None:
        result = run("""
            from torch.profiler import ProfilerActivity, profile
            with profile(activities=[ProfilerActivity.CPU]) as profiler:
                model(x)
            print(sum(event.name == "aten::gelu" for event in profiler.events()))
            print(open("calls").read().count("yield"))
            profiler = torch.autograd.profiler.profile()
            profiler.kineto_activities.add(ProfilerActivity.CUDA)
            with profiler:
                pass
        """)
        self.assertEqual(result.stdout, "2\n0\n")
        self.assertEqual(result.tracer_calls[-1], "yield_cupti 0")

    def test_tracer_is_warned_of_each_capture_and_each_replaying_thread(self) -> None:
        result = run("""
            import contextlib, threading
            def call(method):
                with contextlib.suppress(AttributeError, RuntimeError, TypeError):  # with no GPU
                    getattr(torch.cuda.CUDAGraph, method)(None)
            for method in ("capture_begin", "replay", "replay", "capture_begin"):
                call(method)
            threading.Thread(target=call, args=["replay"]).start()
        """)
        self.assertEqual(result.tracer_calls, ["capture_begins 0", "thread_will_replay 0"] * 2)


@needs_torch
class Faults(unittest.TestCase):
    def test_programs_exception_passes_through(self) -> None:
        result = run("""
            try:
                model(torch.ones(3))
            except RuntimeError as error:
                print("shapes" in str(error), torch._C._len_torch_dispatch_stack())
            model(x)
        """)
        self.assertEqual((result.stdout, len(result.only.passes)), ("True 0\n", 2))

    def test_our_fault_costs_one_feature_and_leaves_a_note(self) -> None:
        program = """
            model(x).sum().backward()
            print(model(x), model.head.bias.grad)
        """
        expected = run(program, recorded=False).stdout
        for name, feature, has_layers, has_ops in (
            ("layers.of_outermost", "layer names", False, False),
            ("operands.describe", "op shapes", True, False),
            ("layers.parameter_owners", "the layers of backward work", True, True),
            ("periods.Stopwatch.begin_call", "the untraced step time", True, True),
        ):
            with self.subTest(name):
                preamble = f"{PREAMBLE}import memprof_torch as m; m.{name} = None\n"
                result = run(program, preamble=preamble, faulty=True)
                self.assertEqual((result.status, result.stdout), (0, expected))
                (note,) = result.only.notes
                self.assertIn(f"so {feature} may be missing: TypeError", note)
                self.assertEqual(result.only.layers().count("head"), 2 * has_layers)
                self.assertEqual(bool(result.only.ops), has_ops)

    def test_signal_handlers_exception_reaches_the_program(self) -> None:
        result = run("""
            import memprof_torch, signal
            def give_up(*_):
                raise TimeoutError
            signal.signal(signal.SIGALRM, give_up)
            memprof_torch.layers.of_outermost = lambda _: signal.raise_signal(signal.SIGALRM)
            try:
                model(x)
            except TimeoutError:
                print("timed out")
        """)
        self.assertEqual(result.stdout, "timed out\n")

    def test_recording_that_ends_before_the_program(self) -> None:
        result = run("""
            model(x)
            path = f"{os.getpid()}.torch"
            os.rename(path, "kept.torch")
            os.symlink("/dev/full", path)
            import memprof_torch
            with open("own", "w") as own:  # takes the place of our descriptor
                os.dup2(own.fileno(), memprof_torch.capture._file[0])
            print(model(x).shape, model(x).shape)
            os.remove(path)
            assert os.path.getsize("own") == 0
        """)
        self.assertEqual(result.stdout, "torch.Size([4, 2]) torch.Size([4, 2])\n")
        self.assertEqual(len(result.only.passes), 1)

    def test_missing_tracer_library(self) -> None:
        process = run("model(x)", faulty=True, MEMPROF_TRACER="missing.so").only
        self.assertIn("missing.so", process.notes[0])
        self.assertIn("head", process.layers())
