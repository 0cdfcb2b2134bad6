"""Fine-tuning with Transformers' Trainer. The time is for one optimizer step."""

import tempfile

import torch
from clock import DEVICE, ON_GPU, now, print_median
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

width, layers, length = (1024, 4, 1024) if ON_GPU else (64, 2, 16)
config = LlamaConfig(
    hidden_size=width,
    intermediate_size=4 * width,
    num_hidden_layers=layers,
    num_attention_heads=16,
    num_key_value_heads=4,
    use_cache=False,
)
with torch.device(DEVICE):
    model = LlamaForCausalLM(config)
texts = [{"input_ids": ids, "labels": ids} for ids in torch.randint(2000, (1024, length))]
marks = []


class Clock(TrainerCallback):
    def on_step_end(self, *args, **kwargs):
        marks.append(now())


with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        max_steps=50,
        bf16=ON_GPU,
        optim="adamw_torch",
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=texts, callbacks=[Clock()])
    trainer.train()
print_median(marks)
