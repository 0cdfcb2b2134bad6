"""Makes steps of the program's calls, and looks closely at the first of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch

from .. import history
from ..steps import Steps
from . import outputs, paste, plan, settings, usage
from .phases import Phases
from .survey import Model, Program

MOST_UPDATES_IN_STEP = 16  # an optimizer may fall out of use


class Watch(NamedTuple):
    """A call whose output we look at."""

    model: Model | None
    compared: outputs.Call | None = None
    surveys_parts: bool = False


class Run:
    def __init__(self, start_hooks: Callable[[], None]) -> None:
        self.is_capturing = False
        self.program = Program(is_surveyed=not settings.REMEDIES and not plan.load("plan"))
        self._record = outputs.Record()
        self.phases = Phases(self.program, self._record, start_hooks)
        self._steps = Steps()
        self._updates = 0  # by optimizers, in this step
        self._awaits_call = False  # the step has begun, but its first call is yet to come
        self._compared_until = outputs.COMPARED_STEPS

    def begin_call(
        self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Watch | None:
        if self.is_capturing or self.phases.is_over:
            return None
        model, is_new = None, False
        if isinstance(callee, torch.nn.Module):
            model = self.program.known_model(callee)
            is_new = model is None
            model = model or self._add_model(callee)
            if model is None:
                return None
        key: Hashable = model.number if model else callee.__name__
        if model or self._steps.is_training:
            begins = self._steps.begins_with_module(key, torch.is_grad_enabled())
        else:  # the optimizer's work may be inside it, out of our sight
            begins = self._steps.begins_with_replay(key)
        tensors = history.tensors_in((*args, *kwargs.values()))
        if not model and self.phases.step < outputs.COMPARED_STEPS:
            self._add_compiled_function(callee, args)
        if begins and not self._awaits_call:
            self.phases.begin_step(begins_generation=False)
        self._awaits_call = False
        if not self.phases.is_timing:
            return None
        self.phases.note_call(key, [tuple(tensor.shape) for tensor in tensors])
        later_watch = Watch(model) if model and model.watches_logits() else None
        if self.phases.step >= self._compared_until:
            if not is_new:
                return later_watch
            self.phases.pace.steps[-1].is_steady = False
        inputs = dict([*enumerate(args), *kwargs.items()])
        call = self._record.begin_call(self.phases.step, inputs, self.program.device)
        if not call:
            return later_watch
        is_first = bool(model and self.program.is_surveyed and not model.was_surveyed)
        return Watch(model, call, is_first)

    def end_call(self, watch: Watch, kwargs: dict[str, Any], output: Any) -> None:
        model = watch.model
        if watch.compared:
            mask = kwargs.get("attention_mask")
            self._record.end_call(watch.compared, output, mask, self.program.device)
            self.program.note_formats()
        if model and watch.compared and self.program.is_surveyed:
            self.program.note_output(self.phases.step, model, output)
        if model and watch.surveys_parts:
            model.was_surveyed, model.arguments = True, frozenset(kwargs)
            model.logits = usage.Logits() if hasattr(model.target, "generate") else None
        if model and model.logits and model.watches_logits():
            model.logits.watch(output)

    def _add_model(self, module: torch.nn.Module) -> Model | None:
        model = self.program.add_model(module)
        if model:
            paste.on_first_use("model", model.number, model.target)
        return model

    def _add_compiled_function(self, function: Any, args: tuple[Any, ...]) -> None:
        for module in self.program.add_compiled_function(function, args):
            if model := self._add_model(module):
                model.is_wrapped_by_compile = True
        paste.on_first_use("function", 0, function)

    def on_generate(self, module: torch.nn.Module, options: dict[str, Any]) -> None:
        """Setting up the cache belongs to the first step of the call."""
        model = self.program.known_model(module) or self._add_model(module)
        if model is None or self.phases.is_over:
            return
        if not model.generates:
            model.note_generation(options)
        if self._steps.begins_with_generation():
            self._awaits_call = True
            self.phases.begin_step(begins_generation=True)
            self.phases.pace.most_tokens = options.get("max_new_tokens") or options.get(
                "max_length"
            )

    def on_replay(self, graph: Any) -> None:
        if not self.phases.is_over and self._steps.begins_with_replay(id(graph)):
            self.phases.begin_step(begins_generation=False)

    def on_capture(self, is_programs_own: bool) -> None:
        self.is_capturing = True
        if self.phases.is_timing:
            self.phases.pace.disturb()
            if is_programs_own:
                self.phases.pace.start_over()

    def on_backward(self, loss: Any) -> None:
        self.program.has_backward = True
        # Only now is an optimizer's step() sure to come.
        self._steps.has_optimizer = self.program.has_made_optimizer
        if self.phases.step < self._compared_until and not self.is_capturing:
            self._record.add_loss(loss)
            self.program.note_backward()

    def before_update(self, optimizer: Any, has_closure: bool) -> None:
        if id(optimizer) not in self.program.optimizers:
            paste.on_first_use("optimizer", self.program.add_optimizer(optimizer).number, optimizer)
        if self.is_capturing or self.phases.is_over:
            return
        if has_closure and self._steps.begins_with_closure():
            self.phases.begin_step(begins_generation=False)
        elif not self._steps.is_training and self.phases.step < self._compared_until:
            self._record.add_gradients(optimizer)

    def after_update(self, optimizer: Any) -> None:
        """Of several optimizers, as in a GAN, the last to come into use ends the step."""
        self._updates += 1
        is_last = id(optimizer) == next(reversed(self.program.optimizers))
        if not is_last and self._updates < MOST_UPDATES_IN_STEP:
            return
        self._updates = 0
        if not self._steps.is_training and self.phases.step > 0 and self.phases.is_timing:
            self.phases.pace.start_over()  # that was the evaluation before training
            self._compared_until = self.phases.step + outputs.COMPARED_STEPS
        self._steps.on_optimizer_step()
