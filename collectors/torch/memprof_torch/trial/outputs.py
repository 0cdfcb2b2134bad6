"""Keeps samples of the first steps' outputs and losses, and compares them with the baseline's.

Two calls are compared only while their inputs agree. Generated text, for one, goes its own way
after a near-tie between two tokens, and all that follows differs by right.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

COMPARED_STEPS = 4  # a CUDA graph is replayed from the third or fourth
MOST_CALLS = 32
MOST_TENSORS = 8  # of one call's inputs, or of its outputs
MOST_VALUES = 1 << 14  # of one tensor

# For the largest difference over the largest value, after a whole model. By the coarsest format in
# use, and a few times what reordering and fusing its ops is seen to change.
TOLERANCES = {"float32": 1e-3, "tf32": 1e-2, "float16": 2e-2, "bfloat16": 6e-2}
USUAL_WEIGHTS, DEEPEST_FACTOR = 100, 2.5  # rounding grows with the root of a model's depth
NOISE_FACTOR = 3  # times the difference between two baselines
UPDATE_FACTOR = 4  # a backward pass and an update magnify rounding
CLOSE_LOSS, WRONG_LOSS = 0.1, 0.5  # where dropout has drawn other numbers
UNRELATED = 0.5  # outputs that differ by this much have little in common

_SAMPLED_TYPES = {  # those for which take() exists
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64),
}


class Sample(NamedTuple):
    shape: tuple[int, ...]
    values: torch.Tensor
    last_position: Sample | None = None  # of [batch, position, ...]


class Call(NamedTuple):
    step: int
    inputs: dict[str, Sample]
    outputs: dict[str, Sample]
    figures: dict[str, Sample]  # the loss and the gradients' norm that came of it


class Verdict(NamedTuple):
    word: str
    difference: float | None
    tolerance: float | None
    text: str


def _is_plain(tensor: torch.Tensor) -> bool:
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and tensor.dtype in _SAMPLED_TYPES
        and not (tensor.is_nested or tensor.is_meta)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def tensors_in(value: Any, path: str = "", depth: int = 3) -> Iterator[tuple[str, torch.Tensor]]:
    parts: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, torch.Tensor):
        if _is_plain(value):
            yield path, value
    elif isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, (list, tuple)):
        parts = enumerate(value[:MOST_TENSORS])
    elif dataclasses.is_dataclass(value) or not path:  # deeper down, an object may be a cache
        parts = getattr(value, "__dict__", {}).items()
    for key, part in parts if depth else ():
        yield from tensors_in(part, f"{path}[{key!r}]", depth - 1)


def _sample(tensor: torch.Tensor, mask: torch.Tensor | None = None) -> Sample:
    """Takes the same elements whatever the layout. Those at padded positions become 0."""
    tensor = tensor.detach()
    count = tensor.numel()
    generator = torch.Generator().manual_seed(0)
    indexes = torch.arange(min(count, MOST_VALUES), device="cpu")
    if count > MOST_VALUES:
        indexes = torch.randint(count, (MOST_VALUES,), generator=generator, device="cpu")
    values = tensor.take(indexes.to(tensor.device)).cpu()
    if values.is_complex():
        values = values.abs()
    elif count and mask is not None and tensor.dim() > 2 and tensor.shape[:2] == mask.shape:
        values[mask.cpu().flatten()[indexes // (count // mask.numel())] == 0] = 0
    last = _sample(tensor[:, -1]) if tensor.dim() == 3 and count else None
    return Sample(tuple(tensor.shape), values, last)


def _samples(value: Any, mask: Any = None) -> dict[str, Sample]:
    mask = mask if isinstance(mask, torch.Tensor) and mask.dim() == 2 else None
    found = list(tensors_in(value))[:MOST_TENSORS]
    return {path: _sample(tensor, mask) for path, tensor in found}


def _random_state(device: torch.device) -> list[Any]:
    backend = getattr(torch, device.type) if device.type in ("cuda", "npu") else None
    state = backend.get_rng_state(device) if backend else torch.get_rng_state()
    return list(state.tolist())


class Record:
    """One run's samples."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.draws_random = False  # in a model
        self._random_before: list[Any] = []

    def begin_call(self, step: int, inputs: dict[Any, Any], device: torch.device) -> Call | None:
        """None if there is no room for it."""
        if len(self.calls) == MOST_CALLS:
            return None
        self.calls.append(Call(step, _samples(inputs), {}, {}))
        self._random_before = _random_state(device)
        return self.calls[-1]

    def end_call(self, call: Call, output: Any, mask: Any, device: torch.device) -> None:
        """Another thread may have begun a later call."""
        call.outputs.update(_samples(output, mask))
        self.draws_random |= _random_state(device) != self._random_before

    def add_loss(self, loss: Any) -> None:
        for _, tensor in tensors_in(loss):
            if self.calls and tensor.numel() == 1:
                self.calls[-1].figures.setdefault("loss", _sample(tensor))

    def add_gradients(self, optimizer: Any) -> None:
        # With this attribute, a GradScaler has left them scaled.
        if not self.calls or getattr(optimizer, "grad_scale", None) is not None:
            return
        weights = (weight for group in optimizer.param_groups for weight in group["params"])
        gradients = [tensor for weight in weights for _, tensor in tensors_in(weight.grad)]
        if gradients:
            norms = [torch.linalg.vector_norm(tensor).float() for tensor in gradients]
            norm = torch.stack([norm.to(norms[0].device) for norm in norms]).norm()
            self.calls[-1].figures.setdefault("norm of the gradients", _sample(norm))


def tolerance_for(formats: list[str], weights: int) -> float:
    """`weights` counts the model's tensors."""
    depth_factor = min(max(math.sqrt(weights / USUAL_WEIGHTS), 1), DEEPEST_FACTOR)
    return float(f"{depth_factor * max(TOLERANCES[name] for name in formats):.2g}")


def _difference(new: Sample, old: Sample) -> float:
    if new.shape != old.shape:
        is_last_only = len(new.shape) == 3 and new.shape[1] == 1
        if is_last_only and new.last_position and old.last_position:
            return _difference(new.last_position, old.last_position)
        return math.inf
    after, before = new.values.double(), old.values.double()
    differs = (after != before) & ~(after.isnan() & before.isnan())
    if not differs.any():
        return 0.0
    if not old.values.is_floating_point():
        return float(differs.double().mean())
    errors = (after - before).abs().where(differs, 0.0)
    if not errors.isfinite().all():
        return math.inf
    # A few huge values, such as those that mask logits, must not hide a change to the rest.
    sizes = before.abs().nan_to_num(0.0, 0.0)
    typical = errors.median() / sizes.median() / 2 if sizes.median() > 0 else 0.0
    return max(float(errors.max() / sizes.max()), float(typical))


def _inputs_agree(new: Call, old: Call, tolerance: float) -> bool:
    """A remedy may add or reshape the other inputs, as a static cache does the mask."""
    shared = [path for path in old.inputs if path in new.inputs]
    for path in shared:
        after, before = new.inputs[path], old.inputs[path]
        limit = tolerance if before.values.is_floating_point() else 0
        if (after.shape == before.shape or path == shared[0]) and _difference(
            after, before
        ) > limit:
            return False
    return new.step == old.step


class _Finding(NamedTuple):
    difference: float
    tolerance: float
    what: str

    def excess(self) -> float:
        return self.difference / self.tolerance


def _findings(pairs: list[tuple[Call, Call]], tolerance: float) -> Iterator[_Finding]:
    is_training = any(old.figures for _, old in pairs)
    for new, old in pairs:
        # After an update, outputs drift apart even between two runs of one program.
        for path, before in {} if is_training and old.step else old.outputs.items():
            if before.values.isfinite().any():
                after = new.outputs.get(path)
                difference = _difference(after, before) if after else math.inf
                yield _Finding(difference, tolerance, f"output{path}")
        for name, before in old.figures.items():
            if name in new.figures and before.values.isfinite().all():
                factor = UPDATE_FACTOR if old.step or name != "loss" else 1
                yield _Finding(_difference(new.figures[name], before), factor * tolerance, name)


def compare(new: Record, old: Record, tolerance: float, redraws: bool) -> Verdict:
    pairs = []
    for pair in zip(new.calls, old.calls):
        if not _inputs_agree(*pair, tolerance):
            break
        pairs.append(pair)
    if new.calls and old.calls and not pairs:
        text = "The model's inputs differ from run to run, even with the same seeds."
        return Verdict("unknown", None, None, text)
    findings = list(_findings(pairs, tolerance))
    if not findings:
        return Verdict("unknown", None, None, "The model returns no finite tensor to compare.")

    worst = max(findings, key=_Finding.excess)
    largest = max(findings, key=lambda finding: finding.difference)
    steps = len({old.step for _, old in pairs})
    first_steps = f"the first {steps} steps" if steps > 1 else "the first step"
    if worst.excess() <= 1:
        subject = (
            "outputs, losses and gradients" if any(old.figures for _, old in pairs) else "outputs"
        )
        return Verdict("same", *largest[:2], f"The {subject} of {first_steps} agree.")
    losses = [finding for finding in findings if finding.what == "loss"]
    if redraws and old.draws_random and worst.difference < math.inf:
        return _judge_by_loss(losses, first_steps)
    figures_agree = all(found.excess() <= 1 for found in findings if "output" not in found.what)
    if losses and figures_agree and worst.difference < min(UNRELATED, 8 * tolerance):
        text = (
            f"The losses and gradients of {first_steps} agree, but single values of {worst.what} "
            f"differ by up to {worst.difference:.2g} of the largest."
        )
        return Verdict("similar", *worst[:2], text)
    if worst.difference == math.inf:
        text = f"The {worst.what} has another shape, or values that are not finite."
    else:
        text = f"The {worst.what} differs by {worst.difference:.2g} of its largest value."
    return Verdict("differs", *worst[:2], text)


def _judge_by_loss(losses: list[_Finding], first_steps: str) -> Verdict:
    cause = "The model draws random numbers, as dropout does, and the change makes it draw others"
    if not losses:
        return Verdict("unknown", None, None, f"{cause}.")
    difference = max(losses).difference
    word = "similar" if difference <= CLOSE_LOSS else "unknown"
    text = f"{cause}. The loss of {first_steps} differs by up to {max(difference, 0.001):.1%}."
    return Verdict("differs" if difference > WRONG_LOSS else word, difference, CLOSE_LOSS, text)
