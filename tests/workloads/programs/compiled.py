"""Training a vision transformer that is compiled already, with a fused optimizer."""

import timm
import torch
from clock import DEVICE, ON_GPU, repeat

depth, batch = (4, 256) if ON_GPU else (1, 1)
with torch.device(DEVICE):
    network = timm.create_model("vit_small_patch16_224", depth=depth)
    images, labels = torch.randn(batch, 3, 224, 224), torch.randint(1000, (batch,))
optimizer = torch.optim.AdamW(network.parameters(), lr=1e-4, fused=True)
model = torch.compile(network)


def train():
    with torch.autocast(DEVICE, torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


repeat(train, 100)
