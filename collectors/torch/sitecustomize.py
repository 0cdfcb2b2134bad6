"""Python runs this at start-up, because `memprof record` puts its folder on PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _run_hidden_sitecustomize() -> None:
    """Runs the user's or the system's module of this name, which this one hides."""
    here = os.path.dirname(os.path.realpath(__file__))
    elsewhere = [folder for folder in sys.path if os.path.realpath(folder) != here]
    spec = PathFinder.find_spec(__name__, elsewhere)
    if spec and spec.loader:
        module = sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(module)


# The command may run any Python, also one too old to parse the package.
_is_wanted = os.environ.get("MEMPROF_CAPTURE") or os.environ.get("MEMPROF_TRIAL")
if _is_wanted and sys.hexversion >= 0x03090000:
    import memprof_torch

    memprof_torch.wait_for_torch()
_run_hidden_sitecustomize()
