from __future__ import annotations

import torch

from ..plan import Edit
from ..survey import Model, Program
from .refusal import InUse, Refusal

SUMMARY = "Keep convolutions' weights and activations in the channels_last layout."


def _filters(model: Model) -> list[torch.Tensor]:
    """Those whose layout shows. With one channel or one pixel, the two layouts are the same."""
    weights = [weight for weight in model.target.parameters() if weight.dim() >= 4]
    if any(weight.dim() > 4 for weight in weights):
        return []  # the conversion would fail
    return [weight for weight in weights if 1 < weight.shape[1] < weight[0].numel()]


def _convolutions(model: Model) -> int:
    return sum(isinstance(part, torch.nn.Conv2d) for part in model.target.modules())


def edits(program: Program) -> list[Edit]:
    # One convolution, such as the patch embedding of a transformer, is not worth a trial.
    models = [model for model in program.models if _convolutions(model) > 1 and _filters(model)]
    if not models:
        raise Refusal("No module that the program calls is made of 2D convolutions.")
    wanting = [model for model in models if any(map(torch.Tensor.is_contiguous, _filters(model)))]
    if not wanting:
        raise InUse("The model is in channels_last already.")
    # A fused kernel would pair each weight with another's moments, which four steps may not show.
    if program.has_older_state:
        raise Refusal("The optimizer has state already, which would keep the old layout.")
    return [model.site.edit("$it.to(memory_format=torch.channels_last)") for model in wanting]
