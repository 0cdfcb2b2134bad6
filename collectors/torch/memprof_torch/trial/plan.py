"""The lines of every remedy, as the baseline leaves them for later runs. This needs no torch."""

from __future__ import annotations

import functools
import os
import pickle
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from . import settings

LAYER_REMEDY = "compile_blocks"


class Place(NamedTuple):
    """Before a statement of the user's code."""

    file: str  # empty if there is no such place; the lines then run when `subject` is first used
    line: int
    indent: str = ""
    has_torch: bool = False  # whether that name is bound there
    subject: tuple[str, int] = ("", 0)  # "model" or "optimizer", and its number in order of use


class Edit(NamedTuple):
    place: Place
    lines: list[str]  # without the place's indentation


class Change(NamedTuple):
    remedy: str
    edits: list[Edit]
    caveat: str = ""
    redraws: bool = False  # the model may draw other random numbers from the same seed


class Plan(NamedTuple):
    changes: list[Change]  # in the order in which they can be combined
    layers: dict[str, Edit]  # by path: what compiles that layer alone


def save(name: str, value: object) -> None:
    path = os.path.join(settings.FOLDER, name)
    draft = f"{path}.{os.getpid()}"  # each worker of a pool takes itself for the first rank
    with open(draft, "wb") as file:
        pickle.dump(value, file)
    os.replace(draft, path)


def load(name: str) -> Any:
    """None if no earlier run has saved it."""
    try:
        with open(os.path.join(settings.FOLDER, name), "rb") as file:
            return pickle.load(file)
    except FileNotFoundError:
        return None


@functools.cache
def chosen() -> list[Change]:
    """What this run applies. A remedy that does not apply is left out."""
    plan: Plan = load("plan") or Plan([], {})
    changes = [change for change in plan.changes if change.remedy in settings.REMEDIES]
    if settings.LAYER_PATTERNS and LAYER_REMEDY in settings.REMEDIES:
        changes = [change for change in changes if change.remedy != LAYER_REMEDY]
        if edits := [plan.layers[path] for path in _matching_paths(list(plan.layers))]:
            changes.append(Change(LAYER_REMEDY, edits, redraws=True))
    return changes


def _matching_paths(paths: list[str]) -> list[str]:
    """The outermost of those that match, or lie in a container that does."""
    matches = [
        path
        for path in paths
        for pattern in settings.LAYER_PATTERNS
        if path == pattern or fnmatchcase(path, pattern) or fnmatchcase(path, pattern + ".*")
    ]
    return [
        path
        for path in dict.fromkeys(matches)
        if not any(path.startswith(outer + ".") for outer in matches)
    ]


def insertions(changes: list[Change]) -> list[tuple[str, Place, str]]:
    """Each line as it is pasted, with its remedy and place."""
    found = []
    imported: set[Place] = set()
    for change in changes:
        for place, lines in change.edits:
            uses_torch = any("torch." in line for line in lines)
            if uses_torch and not place.has_torch and place not in imported:
                imported.add(place)
                lines = ["import torch", *lines]
            found += [(change.remedy, place, place.indent + line) for line in lines]
    return found
