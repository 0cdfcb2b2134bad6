"""Names the layers and ops of an unmodified PyTorch program. See memprof-pytorch(7).

Every Python process under `memprof record` imports this file, so it does next to nothing until the
program itself imports torch.
"""

import functools
import os
import sys
from collections.abc import Callable

from .imports import when_imported

OLDEST_TORCH = (2, 4)


def wait_for_torch() -> None:
    """Installs a recorder's hooks once all the modules that they need have been imported."""
    needed, install = {
        "cupti": ({"torch"}, _install_cuda),
        "torch_npu": ({"torch", "torch_npu"}, _install_npu),  # either may import the other
    }[os.environ.get("MEMPROF_RECORDER", "cupti")]

    if os.environ.get("MEMPROF_TRIAL"):
        from . import trial

        trial.prepare()
        install = functools.partial(_install_trial, install)

    def on_import(name: str) -> None:
        needed.remove(name)
        if not needed:
            _install(install)

    for name in sorted(needed):
        when_imported(name, functools.partial(on_import, name))


def _install(install_hooks: Callable[[], None]) -> None:
    from . import capture

    with capture.optional(capture.LAYERS):
        capture.open_control()
        version = sys.modules["torch"].__version__
        if tuple(map(int, version.split(".")[:2])) < OLDEST_TORCH:
            capture.note(
                f"PyTorch {version} is older than {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]}, the oldest "
                "version that memprof supports. Kernels are recorded as usual, but their layers "
                "and ops may be missing, and so may the advice that needs them."
            )
        install_hooks()


def _install_cuda() -> None:
    from . import (
        backward,
        calls,
        capture,
        compiled,
        graphs,
        inductor,
        loading,
        memory,
        modes,
        optimizer,
        process,
    )

    for feature, install in (
        (capture.GRAPHS, graphs.install),
        (capture.LAYERS, calls.install),
        (capture.PROCESS, process.install),
        (capture.MEMORY, memory.install),
        (capture.OPS, modes.install),
        (capture.OPTIMIZER, optimizer.install),
        (capture.COMPILED_LAYERS, compiled.install),
        (capture.COMPILED_LAYERS, inductor.install),
        (capture.BACKWARD, backward.install),
        (capture.LOADING, loading.install),
    ):
        with capture.optional(feature):
            install()


def _install_npu() -> None:
    from .npu import hooks

    hooks.install()


def _install_trial(install_recorder: Callable[[], None]) -> None:
    stock_call = sys.modules["torch"].nn.Module.__call__
    from .trial import hooks, results, settings

    if settings.TRACES:
        install_recorder()
    elif install_recorder is _install_cuda:
        from . import inductor

        inductor.install()  # its marks are part of the key to what earlier runs have compiled
    hooks.install(stock_call)
    results.note_startup()
