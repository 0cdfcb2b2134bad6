"""The README's example of `memprof try`: the next word from a pretrained DistilGPT2."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").to(device)
prompt = tokenizer("A profiler tells you where the time goes. " * 12, return_tensors="pt")

for _ in range(1000):
    logits = model(**prompt.to(device)).logits
    print(tokenizer.decode(logits[0, -1].argmax()))
