"""PyTorch ops and Triton kernels whose faults are known, and sound ones beside them.

tests/data/probes/expected.csv has the right diagnosis of each. Every probe is a model of its own.

python probes.py [--calls N] [--no-modules] [NAME...]
"""

import argparse
import time

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32


@triton.jit
def product(a, b, c, n: tl.constexpr, k: tl.constexpr, tile: tl.constexpr, depth: tl.constexpr):
    rows = tl.program_id(1) * tile + tl.arange(0, tile)
    columns = tl.program_id(0) * tile + tl.arange(0, tile)
    inner = tl.arange(0, depth)
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, k, depth):
        left = tl.load(a + rows[:, None] * k + (start + inner)[None, :])
        right = tl.load(b + (start + inner)[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty))


@triton.jit
def move(source, target, rounds, stride: tl.constexpr, block: tl.constexpr):
    for i in range(rounds):
        offsets = (tl.program_id(0) * rounds + i) * block + tl.arange(0, block)
        tl.store(target + offsets, tl.load(source + offsets * stride))


def tiled(a, b, tile):
    (m, k), n = a.shape[-2:], b.shape[-1]
    c = a.new_empty(*a.shape[:-1], n)
    warps = 8 if tile >= 128 else 2
    product[(n // tile, m // tile)](a, b, c, n, k, tile, 64, num_warps=warps, num_stages=3)
    return c


def moved(x, blocks=None, stride=1):
    y = x.new_empty(x.numel() // stride)
    blocks = blocks or y.numel() // 1024
    move[(blocks,)](x, y, y.numel() // 1024 // blocks, stride, 1024)
    return y


@torch.library.custom_op("probes::product", mutates_args=())
def product_op(a: torch.Tensor, b: torch.Tensor, tile: int) -> torch.Tensor:
    return tiled(a, b, tile)


def replaced_bmm(a, b, libraries=[]):  # noqa: B006
    """cuBLAS picks good tiles, so this op gets another kernel, for the rest of the process."""
    if not libraries:
        libraries.append(torch.library.Library("aten", "IMPL"))
        libraries[0].impl("bmm", lambda a, b: tiled(a, b, 16), "CUDA")
    return torch.bmm(a, b)


# Each has its function, and the type and shapes of its arguments.
SQUARE = (4096, 4096)
PROBES = {
    "matmul": (lambda a: a @ a, BF16, (8192, 8192)),
    "copy": (torch.clone, BF16, (8192, 8192)),
    "transpose": (lambda a: a.t().contiguous(), BF16, (8192, 8192)),
    "strided_sum": (lambda x: x[::64].sum(), FP32, (1 << 28,)),
    "few_blocks": (lambda x: x.softmax(-1), FP32, (4, 1 << 22)),
    "custom_small_tiles": (lambda a, b: product_op(a, b, 16), BF16, SQUARE, SQUARE),
    "triton_matmul": (lambda a, b: tiled(a, b, 128), BF16, SQUARE, SQUARE),
    "triton_small_tiles": (lambda a, b: tiled(a, b, 16), BF16, SQUARE, SQUARE),
    "triton_copy": (moved, FP32, (1 << 26,)),
    "triton_few_blocks": (lambda x: moved(x, blocks=16), FP32, (1 << 24,)),
    "triton_strided": (lambda x: moved(x, stride=64), FP32, (1 << 28,)),
    # Other sizes, types and ops.
    "matmul_fp32": (torch.mm, FP32, (3072, 2048), (2048, 4096)),
    "matmul_thin": (F.linear, BF16, (16, 8192), (16384, 8192)),
    "matmul_deep": (torch.mm, FP16, (256, 65536), (65536, 256)),
    "matmul_in_l2": (torch.mm, FP16, (1536, 1536), (1536, 1536)),
    "matvec": (torch.mv, FP32, (16384, 4096), (4096,)),
    "convolution": (F.conv2d, FP16, (32, 128, 58, 58), (128, 128, 3, 3)),
    "attention": (lambda q: F.scaled_dot_product_attention(q, q, q), BF16, (4, 16, 2048, 64)),
    "sum": (torch.sum, FP32, (1 << 27,)),
    "column_sum": (lambda x: x.sum(0), FP16, (16384, 8192)),
    "broadcast": (torch.add, FP32, (8192, 8192), (8192,)),
    "layer_norm": (lambda x: F.layer_norm(x, (4096,)), BF16, (16384, 4096)),
    "stencil": (lambda x: F.avg_pool2d(x, 3, 1, 1), FP32, (16, 32, 256, 256)),
    "transpose_fp32": (lambda a: a.t().contiguous(), FP32, (5000, 7000)),
    "transposed_add": (lambda a, b: a + b.t(), FP16, (6144, 6144), (6144, 6144)),
    "permute": (lambda x: x.permute(0, 2, 3, 1).contiguous(), FP16, (64, 256, 56, 56)),
    "swap_heads": (lambda x: x.transpose(1, 2).contiguous(), BF16, (16, 2048, 16, 128)),
    "strided_scale": (lambda x: x[:, 0] * 2, FP16, (1 << 24, 16)),
    "strided_by_4": (lambda x: x[::4].sum(), FP32, (1 << 27,)),
    "few_blocks_norm": (lambda x: F.layer_norm(x, (1 << 21,)), BF16, (12, 1 << 21)),
    "few_blocks_scan": (lambda x: x.cumsum(1), FP32, (8, 1 << 19)),
    "triton_tiles_32": (lambda a, b: tiled(a, b, 32), FP16, (6144, 2048), (2048, 3072)),
    "matmul_fp64": (torch.mm, torch.float64, (2048, 2048), (2048, 2048)),
    "matmul_batched": (lambda a: torch.baddbmm(a, a, a), FP16, (16384, 64, 64)),
    "softmax": (lambda x: x.softmax(-1), FP32, (1024, 50000)),
    "depthwise": (lambda x, w: F.conv2d(x, w, groups=96), FP32, (32, 96, 62, 62), (96, 1, 7, 7)),
    "upsample": (lambda x: F.interpolate(x, scale_factor=2.0), FP16, (16, 64, 128, 128)),
    "diagonal": (lambda x: x.diagonal(0, 1, 2).exp(), FP32, (65536, 64, 64)),
    "few_blocks_log_softmax": (lambda x: x.log_softmax(-1), BF16, (20, 1 << 20)),
    "triton_tiles_64": (lambda a, b: tiled(a, b, 64), FP16, (512, 4096), (4096, 1024)),
    "small_tiles": (replaced_bmm, BF16, (1, *SQUARE), (1, *SQUARE)),
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--calls", type=int, default=8)
    parser.add_argument("--no-modules", action="store_true")
    args = parser.parse_args()

    probes = []
    for name in args.names or PROBES:
        function, dtype, *shapes = PROBES[name]
        model = type(name, (torch.nn.Module,), {"forward": staticmethod(function)})()
        tensors = [torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
        probes.append((function if args.no_modules else model, tensors))
    for call, tensors in probes:
        time.sleep(0.0005)  # so that no sample holds two probes
        for _ in range(args.calls):
            call(*tensors)
            torch.cuda.synchronize()


if __name__ == "__main__":
    main()
