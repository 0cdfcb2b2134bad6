"""Runs code right after the program has imported a module, without importing it for the program."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType


class _Watcher:
    """A finder that lets the others find the module, and then adds to what its loader does."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name = name
        self._action = action
        self._searching = False
        self._done = False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._searching or self._done:
            return None
        self._searching = True
        try:
            spec = find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            self._follow(spec)
        return spec

    def _follow(self, spec: ModuleSpec) -> None:
        assert spec.loader
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            # One loader may serve many modules, as that of a zip file does.
            if module.__name__ == self._name and not self._done:
                self._done = True
                self._action()

        spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]


def when_imported(name: str, action: Callable[[], None]) -> None:
    """Calls `action` once, at the end of the module's import, or now if that is past."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(name, action))
