"""Training a two-tower recommender, whose weights are nearly all in embedding tables."""

import itertools

import torch
from clock import DEVICE, ON_GPU, repeat
from torch import nn

rows, batch = (2_000_000, 8192) if ON_GPU else (1000, 16)


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.EmbeddingBag(rows, 128)
        self.mlp = nn.Sequential(nn.Linear(128, 512), nn.ReLU(), nn.Linear(512, 64))

    def forward(self, ids):
        return self.mlp(self.table(ids))


class TwoTowers(nn.Module):
    def __init__(self):
        super().__init__()
        self.users, self.items = Tower(), Tower()

    def forward(self, user_ids, item_ids):
        return (self.users(user_ids) * self.items(item_ids)).sum(1)


with torch.device(DEVICE):
    model = TwoTowers()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
batches = itertools.cycle(
    [(*torch.randint(rows, (2, batch, 20)), torch.rand(batch).round()) for _ in range(8)]
)


def train():
    users, items, clicks = (part.to(DEVICE) for part in next(batches))
    loss = nn.functional.binary_cross_entropy_with_logits(model(users, items), clicks)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


repeat(train, 100)
