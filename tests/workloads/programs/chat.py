"""Greedy generate() with a KV cache and left padding. The time is for one new token."""

import torch
from clock import DEVICE, ON_GPU, repeat
from transformers import AutoModelForCausalLM, Qwen2Config

width, layers, length, new_tokens = (1024, 6, 256, 64) if ON_GPU else (64, 2, 16, 8)
config = Qwen2Config(
    hidden_size=width,
    intermediate_size=4 * width,
    num_hidden_layers=layers,
    num_attention_heads=16,
    num_key_value_heads=4,
    vocab_size=32000,
)
with torch.device(DEVICE):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    prompts = torch.randint(3, config.vocab_size, (4, length))
mask = torch.ones_like(prompts)
mask[0, : length // 4] = 0


def answer():
    lengths = {"min_new_tokens": new_tokens, "max_new_tokens": new_tokens}
    return model.generate(prompts, attention_mask=mask, pad_token_id=0, **lengths)


repeat(answer, 12, steps_each=new_tokens)
