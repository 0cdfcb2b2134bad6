"""The arithmetic of comparing times and outputs, on made-up runs."""

import math
import unittest

from harness import load_alone, needs


@needs("torch")
class Times(unittest.TestCase):
    def setUp(self):
        self.timing = load_alone("timing")

    def steps(self, durations, shapes=None, warm_up=0, round_length=0):
        steps = []
        for index, duration_ns in enumerate(durations):
            step = self.timing.Step(bool(round_length) and index % round_length == 0)
            step.duration_ns, step.is_steady = duration_ns, index >= warm_up
            step.shapes = [shapes[index] if shapes else 1]
            steps.append(step)
        return steps

    def test_warm_up_and_one_stall_do_not_count(self):
        steps = self.steps([9000, 9000, *[100] * 20, 5000, *[100] * 20], warm_up=2)
        self.assertEqual(self.timing.summarize(steps), (100, 0, 41))

    def test_steps_of_varying_shape_are_compared_one_with_one(self):
        lengths = [900, 800, 700, 600, 100, 300, 200, 400]
        baseline = self.steps(lengths, lengths)
        halved = self.steps([length // 2 for length in lengths], lengths, warm_up=4)
        self.assertEqual(self.timing.summarize(baseline), (500, None, 8))
        self.assertEqual(self.timing.compare(halved, baseline), (250, 0, 4))
        later = self.steps([50] * 12, [*lengths, 1, 2, 3, 4], warm_up=8)
        self.assertIsNone(self.timing.compare(later, baseline))

    def test_a_token_carries_its_share_of_the_prefill(self):
        baseline = self.steps([500, 100, 100, 100] * 5, [9, 1, 1, 1] * 5, 1, round_length=4)
        faster = self.steps([500, 20, 20, 20] * 5, [9, 1, 1, 1] * 5, 6, round_length=4)
        self.assertEqual(self.timing.summarize(baseline).step_ns, 200)
        self.assertEqual(self.timing.compare(faster, baseline), (140, 0, 8))


@needs("torch")
class Outputs(unittest.TestCase):
    def verdict(self, old_calls, new_calls, redraws=False, draws_random=False):
        """A call is its input, its output, and perhaps its loss."""
        import torch

        outputs = load_alone("outputs")
        records = []
        for calls in (new_calls, old_calls):
            record, cpu = outputs.Record(), torch.device("cpu")
            for step, (given, output, *loss) in enumerate(calls):
                call = record.begin_call(step, {0: torch.tensor(given)}, cpu)
                record.end_call(call, torch.tensor(output), None, cpu)
                record.add_loss([torch.tensor(value) for value in loss])
            record.draws_random = draws_random
            records.append(record)
        return outputs.compare(*records, 1e-3, redraws).word

    def test_rounding_passes_and_faults_do_not(self):
        old = [1.0, 2.0, 3.0, -math.inf, -1e9]
        for new, word in (
            ([1.0001, 2.0, 3.0, -math.inf, -1e9], "same"),
            ([1.1, 2.2, 3.3, -math.inf, -1e9], "differs"),
            ([math.nan, 2.0, 3.0, -math.inf, -1e9], "differs"),
            ([1.0, 2.0, 3.0, 0.0, -1e9], "differs"),
            ([1.0, 2.0], "differs"),
        ):
            self.assertEqual(self.verdict([(1, old)], [(1, new)]), word, new)

    def test_outputs_that_are_all_nan_prove_nothing(self):
        self.assertEqual(self.verdict([(1, [math.nan])], [(1, [math.nan])]), "unknown")

    def test_texts_are_compared_until_they_part(self):
        old = [(1, [0.5, 0.5001]), (2, [1.0, 9.0]), (3, [4.0, 4.0])]
        self.assertEqual(
            self.verdict(old, [(1, [0.5001, 0.5]), (7, [9.0, 1.0]), (3, [0, 1])]), "same"
        )

    def test_other_random_numbers_excuse_only_a_model_that_draws_them(self):
        old = [(1, [1.0, 0.0], 2.0)]
        for loss, redraws, draws_random, word in (
            (2.1, True, True, "similar"),
            (2.1, True, False, "differs"),
            (2.1, False, True, "differs"),
            (2.6, True, True, "unknown"),
            (4.0, True, True, "differs"),
        ):
            self.assertEqual(
                self.verdict(old, [(1, [0.0, 1.0], loss)], redraws, draws_random), word
            )
