"""Sentence embeddings from BERT, for a padded batch."""

import torch
from clock import DEVICE, ON_GPU, repeat
from transformers import BertConfig, BertModel

layers, batch, length = (6, 64, 512) if ON_GPU else (2, 2, 8)
with torch.device(DEVICE):
    encoder = BertModel(BertConfig(num_hidden_layers=layers)).bfloat16().eval()
    ids = torch.randint(1000, (batch, length))
    mask = torch.arange(length) < torch.randint(length // 2, length + 1, (batch, 1))


@torch.inference_mode()
def embed():
    states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
    return states[:, 0].float().cpu()


repeat(embed, 150)
