"""Waits for a DataLoader."""

import unittest

from harness import needs_torch, run

SLOW_DATA = """
    import time

    class Slow(torch.utils.data.Dataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            time.sleep(0.02)
            return x[0]

    def infer(loader):
        model = Net()
        print(sum(len(model(batch)) for batch in loader))
"""


@needs_torch
class Loading(unittest.TestCase):
    def test_each_slow_fetch_is_recorded(self) -> None:
        result = run(SLOW_DATA + "\n    infer(torch.utils.data.DataLoader(Slow()))")
        self.assertEqual(result.stdout, "3\n")
        times_ns, calls = zip(*result.only.loads)
        self.assertEqual(calls, ("_SingleProcessDataLoaderIter.__next__",) * 3)
        self.assertGreaterEqual(min(times_ns), 20e6)

    def test_a_thread_that_prefetches_is_left_out(self) -> None:
        program = """
    from concurrent.futures import ThreadPoolExecutor
    infer(ThreadPoolExecutor().submit(list, torch.utils.data.DataLoader(Slow())).result())
"""
        self.assertEqual(run(SLOW_DATA + program).only.loads, [])

    def test_a_loader_inside_a_worker_is_left_out(self) -> None:
        program = """
    class Nested(torch.utils.data.IterableDataset):
        def __iter__(self):
            yield from torch.utils.data.DataLoader(Slow())

    infer(torch.utils.data.DataLoader(Nested(), batch_size=None, num_workers=1))
"""
        calls = {call for _, call in run(SLOW_DATA + program).only.loads}
        self.assertEqual(calls, {"_MultiProcessingDataLoaderIter.__next__"})

    def test_nothing_is_recorded_in_an_idle_period(self) -> None:
        result = run(SLOW_DATA + "\n    infer(torch.utils.data.DataLoader(Slow()))", tracing=False)
        self.assertEqual([load for process in result.processes for load in process.loads], [])
