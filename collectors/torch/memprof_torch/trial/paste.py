"""Pastes lines into the program's source as Python loads it. No file is changed or cached."""

from __future__ import annotations

import ast
import collections
import os
import runpy
import sys
import tokenize
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any

from . import plan

_lines: dict[str, dict[int, list[str]]] = {}  # by real path, and the line that they go before
_placeless: dict[tuple[str, int], list[str]] = collections.defaultdict(list)
_loaded: set[str] = set()


def install(changes: list[plan.Change]) -> None:
    for _, place, text in plan.insertions(changes):
        if place.file:
            by_line = _lines.setdefault(os.path.realpath(place.file), {})
            by_line.setdefault(place.line, []).append(text)
        else:
            _placeless[place.subject].append(text)
    if _lines:
        _follow_imports()
        if _is_edited(sys.argv[0]):
            sys.setprofile(_replace_script)


def has_pasted() -> bool:
    return bool(_loaded)


def missed_files() -> list[str]:
    """Those that the program has not loaded, or not in a way that we follow."""
    return sorted(set(_lines) - _loaded)


def on_first_use(kind: str, number: int, subject: object) -> None:
    """Runs the lines that have no place in a file, as in a program given by `python -c`."""
    if lines := _placeless.pop((kind, number), None):
        exec("\n".join(lines), {kind: subject})


def _is_edited(path: str) -> bool:
    return os.path.realpath(path) in _lines


def _compile_edited(path: str) -> CodeType:
    """Every original line keeps its number, for tracebacks, source lines and inspect."""
    real_path = os.path.realpath(path)
    _loaded.add(real_path)
    text, numbers = [], [0]
    with tokenize.open(path) as file:
        for number, line in enumerate(file, 1):
            added = [pasted + "\n" for pasted in _lines[real_path].get(number, ())]
            text += [*added, line]
            numbers += [number] * (len(added) + 1)
    tree = ast.parse("".join(text), path)
    node: Any
    for node in ast.walk(tree):
        if getattr(node, "end_lineno", None):
            node.lineno, node.end_lineno = numbers[node.lineno], numbers[node.end_lineno]
            if node.lineno == node.end_lineno:
                node.end_col_offset = max(node.col_offset, node.end_col_offset)
    return compile(tree, path, "exec", dont_inherit=True)


def _follow_imports() -> None:
    """Also covers `python -m`, and runpy.run_path(), by which a spawned process loads a script."""
    get_code = SourceFileLoader.get_code

    def get_edited_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        may_be_edited = os.path.basename(loader.path) in names  # realpath() is slow
        if may_be_edited and _is_edited(loader.path):
            return _compile_edited(loader.path)
        return get_code(loader, name)

    def compile_script(source: Any, path: str, mode: str) -> Any:
        if _is_edited(path):
            return _compile_edited(path)
        return compile(source, path, mode, dont_inherit=True)

    names = {os.path.basename(place.file) for _, place, _ in plan.insertions(plan.chosen())}
    SourceFileLoader.get_code = get_edited_code  # type: ignore[method-assign,assignment]
    runpy.compile = compile_script  # type: ignore[attr-defined]


def _replace_script(frame: FrameType, event: str, _: Any) -> None:
    """The interpreter reads the main script itself. As that starts, the edited one runs instead."""
    if event == "call" and frame.f_globals.get("__name__") == "__main__":
        sys.setprofile(None)
        sys.call_tracing(exec, (_compile_edited(frame.f_code.co_filename), frame.f_globals))
        sys.exit()
