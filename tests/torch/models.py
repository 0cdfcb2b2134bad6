"""What every test program starts with."""

import os
import sys

import torch
from torch import nn

__all__ = ["Block", "Net", "model", "nn", "os", "set_control", "sys", "torch", "x"]


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up = nn.Linear(8, 16)
        self.act = nn.GELU()
        self.down = nn.Linear(16, 8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.down(self.act(self.up(x)))


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(8, 2)

    def forward(self, x: torch.Tensor, mask: object = None) -> torch.Tensor:
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def set_control(tracing: bool, capturing: bool = False) -> None:
    """Does what the tracer library does."""
    with open("control", "r+b") as file:
        file.write(bytes([tracing, capturing]))


torch.manual_seed(0)
model = Net()
x = torch.randn(4, 8)
