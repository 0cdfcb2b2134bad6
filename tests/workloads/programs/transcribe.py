"""Speech recognition with Whisper. The time is for one new token."""

import torch
from clock import DEVICE, ON_GPU, repeat
from transformers import WhisperConfig, WhisperForConditionalGeneration

layers, batch, new_tokens = (4, 8, 48) if ON_GPU else (1, 1, 4)
with torch.device(DEVICE):
    config = WhisperConfig(encoder_layers=layers, decoder_layers=layers)
    model = WhisperForConditionalGeneration(config).to(torch.bfloat16).eval()
    audio = torch.randn(batch, config.num_mel_bins, 3000, dtype=torch.bfloat16)


def transcribe():
    return model.generate(audio, min_new_tokens=new_tokens, max_new_tokens=new_tokens)


repeat(transcribe, 16, steps_each=new_tokens)
