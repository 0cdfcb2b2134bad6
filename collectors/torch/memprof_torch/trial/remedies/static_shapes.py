from __future__ import annotations

import re

import torch

from ..plan import Edit
from ..survey import Program
from .refusal import Refusal

SUMMARY = "Keep cuDNN from planning or tuning again for each new shape."
ATTENTION_NAME = re.compile("attention|attn", re.IGNORECASE)


def _has_attention(program: Program) -> bool:
    parts = (part for model in program.models for part in model.parts())
    return any(ATTENTION_NAME.search(way + type(part).__name__) for way, part in parts)


def edits(program: Program) -> list[Edit]:
    if program.device.type != "cuda":
        raise Refusal("The model is not on a CUDA device.")
    if not (program.changes_shapes or any(model.generates for model in program.models)):
        raise Refusal("The model's inputs keep their shapes.")
    lines = []
    if torch.backends.cuda.cudnn_sdp_enabled() and _has_attention(program):
        lines.append("torch.backends.cuda.enable_cudnn_sdp(False)")
    if torch.backends.cudnn.benchmark:
        lines.append("torch.backends.cudnn.benchmark = False")
    if not lines:
        raise Refusal("No setting of cuDNN would help. Pad or resize the inputs to a few sizes.")
    return [program.first_subject().site.edit(*lines)]


def caveat(_: Program) -> str:
    return "cuDNN keeps its plans, so the gain lasts only while new shapes keep coming."
