"""Training gated MLP blocks, alone or under torchrun. The argument is the batch size."""

import os
import sys

import torch
from clock import DEVICE, ON_GPU, repeat
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        gate, value = self.up(self.norm(x)).chunk(2, -1)
        return x + self.down(gate * gate.sigmoid() * value)


width, length = (256, 2048) if ON_GPU else (8, 4)
with torch.device(DEVICE):
    model = nn.Sequential(*(Block(width) for _ in range(4)))
    inputs = torch.randn(int(sys.argv[1]), length, width)
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")  # NCCL would want a GPU for each rank
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)


def train():
    with torch.autocast(DEVICE, torch.bfloat16):
        loss = model(inputs).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


repeat(train, 1000)
