"""Where steps begin, for sequences of calls that no recording test runs."""

import runpy
import unittest

from harness import HERE

Steps = runpy.run_path(HERE.parents[1] / "collectors/torch/memprof_torch/steps.py")["Steps"]


def marked(calls, has_optimizer=False):
    """Puts | where a step begins. A letter is a model's call, a capital one with gradients, and a
    dot is an optimizer's step."""
    steps, text = Steps(), ""
    steps.has_optimizer = has_optimizer or "." in calls
    for call in calls:
        if call == ".":
            steps.on_optimizer_step()
        elif steps.begins_with_module(call.lower(), call.isupper()):
            text += "|"
        text += call
    return text


class Boundaries(unittest.TestCase):
    def test_models_that_run_in_turn_are_one_step(self):
        self.assertEqual(marked("ededed"), "|ed|ed|ed")

    def test_an_encoder_that_runs_once_does_not_hide_the_steps_after_it(self):
        self.assertEqual(marked("euuu"), "|eu|u|u")

    def test_training_without_an_optimizer(self):
        self.assertEqual(marked("MMM"), "|M|M|M")

    def test_micro_batches_and_a_second_optimizer_stay_in_their_step(self):
        self.assertEqual(marked("MMM..MMM.."), "|MMM..|MMM..")

    def test_a_short_evaluation_stays_in_its_step_but_a_long_one_has_its_own(self):
        self.assertEqual(marked("M.mmM.mmM."), "|M.|mmM.|mmM.")
        self.assertEqual(marked("M." + "m" * 18), "|M.|" + "m" * 16 + "|m|m")
