"""A Triton kernel that adds two vectors of 256 MiB."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_vectors(a, b, out, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + offsets, tl.load(a + offsets) + tl.load(b + offsets))


a, b, out = (torch.ones(1 << 26, device="cuda") for _ in range(3))
for _ in range(20):
    add_vectors[(a.numel() // 1024,)](a, b, out, block=1024)
torch.cuda.synchronize()
