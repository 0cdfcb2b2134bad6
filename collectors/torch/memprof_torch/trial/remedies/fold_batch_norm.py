from __future__ import annotations

import json
import textwrap

from torch import nn

from ... import layers
from ..plan import Edit
from ..survey import Model, Program
from .refusal import Refusal

SUMMARY = "Fold each BatchNorm into the convolution before it."
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
FUSE = "torch.nn.utils.fuse_conv_bn_eval"

# For a model in which each pair is declared side by side, and nothing else looks like one.
BY_ORDER = (
    "for $parent in list($it.eval().modules()):",
    "    $parts = list($parent.named_children())",
    "    for ($conv_name, $conv), ($norm_name, $norm) in zip($parts, $parts[1:]):",
    "        if type($conv) is torch.nn.Conv2d and isinstance($norm, torch.nn.BatchNorm2d):",
    f"            setattr($parent, $conv_name, {FUSE}($conv, $norm))",
    "            setattr($parent, $norm_name, {rest})",
)
BY_NAME = (
    "    $conv, $norm = $it.get_submodule($conv_name), $it.get_submodule($norm_name)",
    f"    $it.set_submodule($conv_name, {FUSE}($conv.eval(), $norm.eval()))",
    "    $it.set_submodule($norm_name, {rest})",
)


def _has_activation(norm: nn.Module) -> bool:
    return type(norm).__name__ == "BatchNormAct2d"  # of timm


def _has_hooks(module: nn.Module) -> bool:
    """They would be lost, or see other values. Pruning and weight_norm are hooks too."""
    return bool(module._forward_hooks or module._forward_pre_hooks)


def _pairs(program: Program, model: Model) -> list[tuple[str, str]]:
    """By what the first call showed: each norm took the output of one convolution, untouched."""
    names = {layers.identity(part): name for name, part in model.target.named_modules()}
    pairs = []
    for name, norm in model.target.named_modules():
        source, *others = program.feeds.get(layers.identity(norm), [0])
        is_plain = type(norm) in NORMS or _has_activation(norm)
        if is_plain and not norm.training and norm.track_running_stats and not others:
            conv = model.target.get_submodule(names[source]) if source in names else None
            if type(conv) in CONVOLUTIONS and not (_has_hooks(conv) or _has_hooks(norm)):
                pairs.append((names[source], name))
    convs = [conv for conv, _ in pairs]
    return [pair for pair in pairs if convs.count(pair[0]) == 1]


def _neighbours(model: Model) -> set[tuple[str, str]]:
    found = set()
    for path, parent in model.target.named_modules():
        parts = [(f"{path}.{name}".lstrip("."), part) for name, part in parent.named_children()]
        for (conv_name, conv), (norm_name, norm) in zip(parts, parts[1:]):
            if type(conv) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d):
                found.add((conv_name, norm_name))
    return found


def _edit(model: Model, pairs: list[tuple[str, str]]) -> Edit:
    rest = "torch.nn.Identity()"
    if any(_has_activation(model.target.get_submodule(norm)) for _, norm in pairs):
        rest = f'getattr($norm, "act", {rest})'
    lines: tuple[str, ...] = BY_ORDER
    if set(pairs) != _neighbours(model):
        listed = textwrap.wrap(
            json.dumps(pairs, ensure_ascii=False)[1:-1],
            88,
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines = (
            "for $conv_name, $norm_name in [",
            *(f"    {text}" for text in listed),
            "]:",
            *BY_NAME,
        )
    return model.site.edit(*(line.replace("{rest}", rest) for line in lines))


def edits(program: Program) -> list[Edit]:
    if program.will_train():
        raise Refusal("BatchNorm can be folded only in a program that does not train.")
    found = [_edit(model, pairs) for model in program.models if (pairs := _pairs(program, model))]
    if not found:
        raise Refusal("No BatchNorm in eval mode was seen to follow a convolution.")
    return found


def caveat(_: Program) -> str:
    return "The folded model cannot be trained, and its state_dict has other keys."
