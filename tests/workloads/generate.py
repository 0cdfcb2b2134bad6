"""Hugging Face generate() on a small Llama: one prefill and 31 decode steps, three times."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    hidden_size=2048,
    intermediate_size=5632,
    num_hidden_layers=4,
    num_attention_heads=16,
    num_key_value_heads=16,
    vocab_size=32000,
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).to(torch.bfloat16).eval()
prompt = torch.randint(3, 1000, (8, 512), device="cuda")
for _ in range(3):
    model.generate(prompt, min_new_tokens=32, max_new_tokens=32, do_sample=False, pad_token_id=0)
torch.cuda.synchronize()
