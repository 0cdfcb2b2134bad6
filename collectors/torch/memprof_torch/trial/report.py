"""Turns what a run has gathered into lines of results.py, and keeps the baseline's for later."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from .. import layers
from . import outputs, paste, plan, remedies, results, settings
from .remedies import compile_blocks
from .survey import Program
from .timing import Figure, Step, has_rounds


class _Reference(NamedTuple):
    record: outputs.Record
    coarsest_format: str
    weights: int
    noise: float = 0.0  # between two baselines


def announce_changes() -> str | None:
    """Gives the reason if the run cannot apply all that it was asked to."""
    changes = plan.chosen() if settings.REMEDIES else []
    missing = set(settings.REMEDIES) - {settings.BATCH, *(change.remedy for change in changes)}
    if plan.LAYER_REMEDY in missing and settings.LAYER_PATTERNS:
        paths = sorted(plan.load("plan").layers, key=lambda path: path.count("."))
        examples = f" Paths are like {', '.join(paths[1:6])}." if paths[1:] else ""
        return f"No layer matches {' or '.join(settings.LAYER_PATTERNS)}.{examples}"
    if missing:
        return f"The baseline found no use for {' or '.join(sorted(missing))}."
    if not results.is_first_to("announce"):
        return None
    for remedy, place, text in plan.insertions(changes):
        results.write("paste", remedy, place.file, place.line, text)
    for change in changes:
        if change.caveat:
            subject = f"For {change.remedy}: " if len(changes) > 1 else ""
            results.write("caveat", change.remedy, subject + change.caveat)
    return None


def check_pasting() -> None:
    if files := paste.missed_files():
        text = f"The program loads {files[0]} in a way that memprof cannot add lines to."
        results.write("failed", "not_applicable", text)


def time(
    figure: Figure | None, steps: list[Step], first_step_ns: int, peak_bytes: int | None
) -> None:
    if peak_bytes is not None:
        results.write("memory", peak_bytes)
    if figure is None:
        steady = sum(step.is_steady for step in steps)
        text = f"Only {steady} of the program's {len(steps)} steps came after its warm-up."
        if steady > 1:
            text = "Its steps differ in shape, and the baseline did not time the same ones."
        results.write("failed", "too_few_steps", text)
        return
    results.write("time", *figure)
    excess_ns = (step.duration_ns - figure.step_ns for step in steps if not step.is_steady)
    warm_up_ns = sum(max(ns, 0) for ns in excess_ns)
    results.write("startup", first_step_ns - settings.STARTED_NS + warm_up_ns)


def step(program: Program, steps: list[Step]) -> None:
    steady = [step for step in steps if step.is_steady]
    generates = any(model.generates for model in program.all_models)
    usual = statistics.mode(tuple(step.callees) for step in steady or steps)
    names = {model.number: type(model.target).__name__ for model in program.all_models}
    callees = [names.get(callee, f"{callee}()") for callee in dict.fromkeys(usual)]  # type: ignore[call-overload]
    text = f"one call of {' and '.join(callees[:3])}" if callees else "one replay of a CUDA graph"
    if program.optimizers and not any(step.begins_generation for step in steady):
        passes = max(map(usual.count, usual), default=1)
        text = "one optimizer step" + (f" of {passes} forward passes" if passes > 1 else "")
        if len(program.optimizers) > 1:
            text = f"one step of each of {len(program.optimizers)} optimizers"
    elif generates:
        text = "one token of generate()" + ", with its share of the prefill" * has_rounds(steps)
    results.write("step", text)
    if program.is_surveyed and program.has_made_optimizer and not program.optimizers:
        results.write(
            "note",
            "The program has an optimizer, but it made no step while steps were timed.",
        )
    if "cuda_graphs" in settings.REMEDIES and not program.replays_graphs:
        hint = "TORCH_LOGS=perf_hints shows why."
        if generates:
            hint = "Transformers does that only on a GPU, and not in beam search."
        results.write("note", f"No CUDA graph was replayed. {hint}")
    if program.is_surveyed and sum(step.begins_generation for step in steps) == 1:
        results.write(
            "note",
            "Only the first call of generate() was timed. Every length is new there, so later "
            "calls may be much faster, and gain less.",
        )


def compare_outputs(program: Program, record: outputs.Record) -> None:
    reference: _Reference | None = plan.load("outputs")
    if reference is None:
        weights = sum(len(list(model.target.parameters())) for model in program.models)
        plan.save("outputs", _Reference(record, program.coarsest_format(), weights))
        return
    if settings.BATCH in settings.REMEDIES:
        results.write("outputs", "unknown", None, None, "Another batch size gives other outputs.")
        return
    formats = [reference.coarsest_format, program.coarsest_format()]
    if "bf16_autocast" in settings.REMEDIES:
        formats.append("bfloat16")
    tolerance = outputs.tolerance_for(formats, reference.weights)
    tolerance = max(tolerance, outputs.NOISE_FACTOR * reference.noise)
    redraws = bool(settings.REMEDIES) and any(change.redraws for change in plan.chosen())
    verdict = outputs.compare(record, reference.record, tolerance, redraws)
    if not settings.REMEDIES and verdict.difference is not None:
        plan.save("outputs", reference._replace(noise=max(reference.noise, verdict.difference)))
    elif tolerance >= outputs.UNRELATED:
        text = "The outputs differ widely even between two runs of the unchanged program."
        verdict = outputs.Verdict("unknown", verdict.difference, None, text)
    results.write("outputs", *verdict)


def offers(program: Program) -> None:
    changes = []
    for remedy in remedies.ALL:
        try:
            change = remedy.offer(program)
        except remedies.Refusal as refusal:
            results.write("offer", remedy.id, refusal.word, remedy.group, refusal)
        except Exception as fault:  # an unusual model must not cost the other remedies their turn
            reason = f"memprof could not inspect the program for it: {results.describe(fault)}"
            results.write("offer", remedy.id, remedies.Refusal.word, remedy.group, reason)
        else:
            changes.append(change)
            results.write("offer", remedy.id, "yes", remedy.group, remedy.module.SUMMARY)
    edits = {}
    for model in program.models:
        layers.of_outermost(model.target)
        blocks = {layers.identity(block) for _, block in compile_blocks.blocks_of(program, model)}
        for way, part in model.parts():
            layer = layers.by_module.get(layers.identity(part))
            if layer and program.was_called(part):
                edits[layer.path] = model.site.edit(remedies.compiling.line("$it" + way, part))
            if layer and layers.identity(part) in blocks:
                results.write("block", layer.path, program.bytes_touched_by(part))
    plan.save("plan", plan.Plan(changes, edits))
