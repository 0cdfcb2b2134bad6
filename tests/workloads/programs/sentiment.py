"""Fine-tuning an encoder on batches that are each padded to their own longest text."""

import torch
from clock import DEVICE, ON_GPU, repeat
from transformers import RobertaConfig, RobertaForSequenceClassification

layers, batch, longest, steps = (6, 32, 500, 60) if ON_GPU else (1, 2, 40, 12)
with torch.device(DEVICE):
    model = RobertaForSequenceClassification(RobertaConfig(num_hidden_layers=layers))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
shuffled = torch.randperm(longest - 8, generator=torch.Generator().manual_seed(0))
lengths = iter((shuffled + 8).tolist())


def train():
    length = next(lengths)
    ids = torch.randint(3, 1000, (batch, length), device=DEVICE)
    mask = torch.ones_like(ids)
    mask[0, length // 2 :] = 0
    with torch.autocast(DEVICE, torch.bfloat16):
        loss = model(ids, attention_mask=mask, labels=ids[:, 0] % 2).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


repeat(train, steps)
