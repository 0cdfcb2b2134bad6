"""What `memprof try` asks of one run, through the environment."""

import os
import time

STARTED_NS = time.monotonic_ns()

# Shared by all runs of one `memprof try`.
FOLDER = os.path.abspath(os.environ["MEMPROF_TRIAL"])
RESULT_FILE = os.path.abspath(os.environ["MEMPROF_TRIAL_RESULT"])

# A baseline has none.
REMEDIES = [name for name in os.environ.get("MEMPROF_TRIAL_REMEDIES", "").split(",") if name]
LAYER_PATTERNS = os.environ.get("MEMPROF_TRIAL_LAYERS", "").splitlines()

# memprof applies this remedy itself, by changing the command.
BATCH = "batch"

TRACES = os.environ.get("MEMPROF_TRIAL_TRACE") != "0" and bool(os.environ.get("MEMPROF_CAPTURE"))
TIMED_NS = int(float(os.environ.get("MEMPROF_TRIAL_SECONDS", "2")) * 1e9)

# How long a process that has stopped waits to be killed.
LINGER_S = float(os.environ.get("MEMPROF_TRIAL_LINGER", "10"))
