from __future__ import annotations

from typing import Any

from ... import sources
from ..plan import Edit
from ..survey import Program
from .refusal import InUse, Refusal

SUMMARY = "Use scaled_dot_product_attention, which never stores the matrix of scores."


def _implementation(module: Any) -> str | None:
    return getattr(vars(module).get("config"), "_attn_implementation", None)


def _has_users_hook(module: Any) -> bool:
    """Transformers has hooks of its own there."""
    hooks = (getattr(hook, "func", hook) for hook in module._forward_hooks.values())
    codes = (getattr(hook, "__code__", None) for hook in hooks)
    is_attention = "Attention" in type(module).__name__
    return is_attention and any(not code or sources.is_users(code.co_filename) for code in codes)


def edits(program: Program) -> list[Edit]:
    found, kinds = [], set()
    for model in program.models:
        parts = [(way, part) for way, part in model.parts() if hasattr(part, "_supports_sdpa")]
        kinds |= {_implementation(part) for _, part in parts}
        for way, part in parts:
            is_inner = any(way.startswith(outer) and way != outer for outer, _ in parts)
            if is_inner or _implementation(part) != "eager":
                continue
            if not part._supports_sdpa or not hasattr(part, "set_attn_implementation"):
                raise Refusal(f"This Transformers cannot switch {type(part).__name__} to it.")
            if "output_attentions" in model.arguments or part.config.output_attentions:
                raise Refusal("The program asks for the attention weights.")
            if any(map(_has_users_hook, part.modules())):
                raise Refusal(
                    "The program has a hook on an attention layer, which may read its weights."
                )
            found.append(model.site.edit(f'$it{way}.set_attn_implementation("sdpa")'))
    if not found and kinds - {None, "eager"}:
        raise InUse("The model's attention is fused already.")
    if not found:
        raise Refusal("memprof can switch the attention only of a Transformers model.")
    return found


def caveat(_: Program) -> str:
    return 'Passing attn_implementation="sdpa" where the model is loaded does the same.'
