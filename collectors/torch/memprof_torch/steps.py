"""Finds where a program's steps begin, from its outermost calls and its optimizer."""

from __future__ import annotations

from collections.abc import Hashable

# Training may turn into evaluation for good, which must not keep a window open for ever.
MAX_EVALUATIONS_IN_STEP = 16


class Steps:
    """A training step begins at the first call after an optimizer step, so it holds all of its
    micro-batches. Any other begins when a model that has run in this step is called again."""

    def __init__(self) -> None:
        self.has_optimizer = False
        self.is_training = False  # an optimizer has stepped
        self._is_due = True
        self._evaluations = 0  # calls without gradients since the optimizer's step
        self._called: set[Hashable] = set()

    def on_optimizer_step(self) -> None:
        self.is_training = self._is_due = True
        self._evaluations = 0

    def begins_with_module(self, model: Hashable, has_gradients: bool) -> bool:
        self._evaluations += not has_gradients
        is_within_training = self.is_training and self._evaluations <= MAX_EVALUATIONS_IN_STEP
        return self._begins(model, self.has_optimizer if has_gradients else is_within_training)

    def begins_with_closure(self) -> bool:
        """The optimizer is about to call the model, from inside a range of its own."""
        return self._begins(None, may_repeat=True)

    def begins_with_generation(self) -> bool:
        """generate() is about to call the model. In training, that is part of a larger step."""
        self._is_due |= not self.is_training
        begins = self._is_due
        if begins:
            self._called.clear()
        return begins

    def begins_with_replay(self, graph: Hashable) -> bool:
        """A graph may hold the optimizer's work, whose step() then never runs again."""
        return self._begins(graph, may_repeat=False)

    def _begins(self, callee: Hashable, may_repeat: bool) -> bool:
        begins = self._is_due or (callee in self._called and not may_repeat)
        if begins:
            self._is_due = False
            self._called.clear()
        self._called.add(callee)
        return begins
