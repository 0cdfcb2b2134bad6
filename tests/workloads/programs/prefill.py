"""The next token of long prompts, from a Llama with plain attention."""

import torch
from clock import DEVICE, ON_GPU, repeat
from transformers import AutoModelForCausalLM, LlamaConfig

width, layers, length = (2048, 4, 1024) if ON_GPU else (64, 2, 16)
config = LlamaConfig(
    hidden_size=width,
    intermediate_size=4 * width,
    num_hidden_layers=layers,
    num_attention_heads=16,
    num_key_value_heads=4,
    use_cache=False,
)
with torch.device(DEVICE):
    llm = AutoModelForCausalLM.from_config(
        config, dtype=torch.bfloat16, attn_implementation="eager"
    )
    prompts = torch.randint(config.vocab_size, (8, length))
llm.eval()


@torch.no_grad()
def next_tokens():
    return llm(prompts).logits[:, -1].argmax(-1).tolist()


repeat(next_tokens, 100)
