"""Finds where in the user's code a line about an object can go, and the object's name there.

The best place is just before the outermost loop that leads to the object's use. By then the program
has loaded, moved and wrapped it, and the line runs once.
"""

from __future__ import annotations

import ast
import functools
import inspect
import keyword
import linecache
import os
import re
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import torch

from .. import layers, sources
from .plan import Edit, Place

MOST_ITEMS = 64  # of a list or dict that may hold the object
LONGEST_PATH = 4  # of attributes and items

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Site(NamedTuple):
    place: Place
    name: str  # an expression

    def edit(self, *lines: str) -> Edit:
        """In the lines, `$it` is the object. Any other `$word` is a new variable."""
        source = "".join(linecache.getlines(self.place.file))

        def spell(match: re.Match[str]) -> str:
            if match[1] == "it":
                return self.name
            word = match[1]
            while word in _variables(source):
                word += "_"
            return word

        level = "\t" if "\t" in self.place.indent else "    "
        spelled = (re.sub(r"\$(\w+)", spell, line) for line in lines)
        return Edit(self.place, [line.replace("    ", level) for line in spelled])


class _Mark:
    """Tells a frame from a later call of the same function, without keeping its variables alive.
    It is kept as the frame's trace function, which nothing calls unless a debugger is on."""

    has_returned = False

    def __call__(self, *_: Any) -> None:
        return None


class _Candidate(NamedTuple):
    site: Site | None  # None if the object has no name there
    is_loop: bool
    mark: _Mark


_marks: list[_Mark] = []
_made_at: dict[int, list[tuple[str, int]]] = {}


def _user_frames() -> list[FrameType]:
    """Outermost first."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if sources.is_users(frame.f_code.co_filename):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _mark(frame: FrameType) -> _Mark:
    if not isinstance(frame.f_trace, _Mark):
        frame.f_trace = mark = _Mark()
        _marks.append(mark)
        return mark
    return frame.f_trace


def note_returns() -> None:
    """Called in later steps. A function that has returned by then may be one that is called for
    every step, so no line goes in it."""
    running = [frame.f_trace for frame in _user_frames()]
    for mark in _marks:
        mark.has_returned |= mark not in running


def note_making(target: object) -> None:
    """No line about an object can go before a statement that was running while it was made."""
    lines = [(frame.f_code.co_filename, frame.f_lineno) for frame in _user_frames()]
    _made_at[layers.identity(target)] = lines


def where_made(target: object) -> str | None:
    """The user's innermost line, as "train.py:12"."""
    lines = _made_at.get(layers.identity(target))
    return f"{os.path.basename(lines[-1][0])}:{lines[-1][1]}" if lines else None


class Finder:
    """Made while the program is using the object."""

    def __init__(self, target: object) -> None:
        self._candidates = [
            candidate for frame in _user_frames() for candidate in _candidates_in(frame, target)
        ]

    def best(self) -> Site | None:
        lasting = [found for found in self._candidates if not found.mark.has_returned]
        loops = (index for index, found in enumerate(lasting) if found.is_loop)
        split = next(loops, len(lasting)) + 1
        ordered = [*reversed(lasting[:split]), *lasting[split:]]
        return next((found.site for found in ordered if found.site), None)


@functools.cache
def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # the file has changed since it was loaded
        return ast.parse("")


@functools.cache
def _variables(source: str) -> set[str]:
    fields = ("id", "arg", "name", "asname")
    return {getattr(node, field, "") for node in ast.walk(_parse(source)) for field in fields}


def _statements_around(frame: FrameType) -> list[ast.stmt]:
    """Those of the frame's own function that hold its current line, outermost first."""
    if frame.f_code.co_name.startswith("<") and frame.f_code.co_name != "<module>":
        return []  # a lambda or a comprehension
    tree = _parse("".join(linecache.getlines(frame.f_code.co_filename)))
    around: list[ast.stmt] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and node.lineno <= frame.f_lineno <= (node.end_lineno or 0):
            around = [] if isinstance(node, _SCOPES) else [*around, node]
    return around


def _candidates_in(frame: FrameType, target: object) -> Iterator[_Candidate]:
    around = _statements_around(frame)
    variables = {**frame.f_globals, **frame.f_locals}
    names = _names_of(target, variables) if around else []
    file = frame.f_code.co_filename
    for index, statement in enumerate(around):
        is_loop = isinstance(statement, _LOOPS)
        if not is_loop and statement is not around[-1]:
            continue
        for outer in reversed(around[:index]):  # the lines stay outside `with torch.no_grad():`
            if isinstance(outer, ast.With) and outer.body[0] is statement:
                statement = outer
        line = linecache.getline(file, statement.lineno)
        indent = line[: statement.col_offset]
        can_precede = not indent.strip() and not line.lstrip().startswith("elif ")
        usable = (name for root, name in names if not _binds(statement, root))
        name = next(usable, None) if can_precede and not _makes(statement, file, target) else None
        place = Place(
            os.path.abspath(file), statement.lineno, indent, variables.get("torch") is torch
        )
        yield _Candidate(Site(place, name) if name else None, is_loop, _mark(frame))


def _binds(statement: ast.stmt, variable: str) -> bool:
    return any(
        isinstance(node, ast.Name) and node.id == variable and isinstance(node.ctx, ast.Store)
        for node in ast.walk(statement)
    )


def _makes(statement: ast.stmt, file: str, target: object) -> bool:
    if not isinstance(target, (torch.nn.Module, torch.optim.Optimizer)):
        return False  # its address may be that of a module that is gone
    lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
    made_at = _made_at.get(layers.identity(target), [])
    return any(made_in == file and line in lines for made_in, line in made_at)


def _names_of(target: object, variables: dict[str, Any]) -> list[tuple[str, str]]:
    """The shortest expressions for the object, each with the variable that it starts from."""
    level = [(name, name, value) for name, value in variables.items() if name.isidentifier()]
    found: list[tuple[str, str]] = []
    seen: set[int] = set()
    for _ in range(LONGEST_PATH):
        found += [(root, name) for root, name, value in level if value is target]
        holders, level = level, []
        for root, name, value in holders:
            if value is not target and id(value) not in seen:
                seen.add(id(value))
                level += [(root, name + step, part) for step, part in _parts_of(value)]
    return found


def _parts_of(value: object) -> Iterator[tuple[str, object]]:
    """Runs none of the program's code, such as a property."""
    kind = type(value)
    if issubclass(kind, torch.nn.Module):
        for name, child in vars(value).get("_modules", {}).items():
            yield step_to_child(value, name), child
    if kind in (list, tuple, dict):
        container: Any = value
        if len(container) <= MOST_ITEMS:
            for key, item in list(container.items() if kind is dict else enumerate(container)):
                if type(key) in (int, str):
                    yield f"[{key!r}]", item
    elif kind.__dictoffset__ and not issubclass(kind, (type, ModuleType, torch.Tensor)):
        attributes = inspect.getattr_static(value, "__dict__", None)
        if inspect.isgetsetdescriptor(attributes) or inspect.ismemberdescriptor(attributes):
            for name, part in list(object.__getattribute__(value, "__dict__").items()):
                if str(name).isidentifier() and not name.startswith("_"):
                    yield f".{name}", part


def step_to_child(parent: object, name: str) -> str:
    is_list = isinstance(parent, (torch.nn.Sequential, torch.nn.ModuleList))
    if is_list and name.isdecimal():
        return f"[{list(vars(parent)['_modules']).index(name)}]"
    is_public = not name.startswith("_") or name in layers.WRAPPED_NAMES
    if name.isidentifier() and is_public and not keyword.iskeyword(name):
        return f".{name}"
    return f'.get_submodule("{name}")'
