from __future__ import annotations

from ..plan import Edit
from ..survey import Model, Program
from . import compiling
from .refusal import InUse, Refusal

SUMMARY = "Compile the step and replay it as a CUDA graph, which saves launching each kernel."
COPY_GRADIENTS = (
    "for $weight in $it.parameters():",
    "    if $weight.requires_grad:  # the next replay would overwrite its gradient",
    "        $weight.register_hook(torch.clone)",
)


def edits(program: Program) -> list[Edit]:
    if program.replays_graphs:
        raise InUse("The program replays CUDA graphs already.")
    if generators := [model for model in program.models if model.generates]:
        return [_static_cache(program, model) for model in generators]
    if program.device.type != "cuda":
        raise Refusal("The model is not on a CUDA device.")
    if any(model.keeps_outputs for model in program.models):
        raise Refusal("The program keeps the model's outputs, which each replay would overwrite.")
    accumulating = [model for model in program.models if model.keeps_gradients]
    return [
        *(model.site.edit(*COPY_GRADIENTS) for model in accumulating),
        *compiling.with_mode(program, "reduce-overhead", "triton.cudagraphs"),
    ]


def _static_cache(program: Program, model: Model) -> Edit:
    """With a cache of fixed size, generate() itself compiles the decode step into a graph."""
    given = model.generation_config
    config = given.target if given else model.target.generation_config
    if "static" in str(config.cache_implementation):
        raise InUse("generate() has a static cache already.")
    if model.is_given_cache or (given and not given.site.place.file):
        raise Refusal("The program gives generate() a cache or a configuration of its own.")
    if program.device.type == "npu":
        raise Refusal("The model is not on a CUDA device.")
    if given:
        return given.site.edit('$it.cache_implementation = "static"')
    return model.site.edit('$it.generation_config.cache_implementation = "static"')


def caveat(program: Program) -> str:
    if any(model.generates for model in program.models):
        return "generate() compiles again for a new batch size, or a longer text than before."
    return "Each step overwrites the outputs of the last: clone() any that you keep."
