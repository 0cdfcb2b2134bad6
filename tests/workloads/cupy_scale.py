"""CuPy scales a vector of 256 MiB again and again, for as many seconds as it is told."""

import sys
import time

import cupy

values = cupy.ones(1 << 26, dtype=cupy.float32)
values *= 2
print("started", flush=True)
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    values *= 2
    cupy.cuda.Device().synchronize()
