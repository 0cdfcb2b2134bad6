"""Networks of many kinds, with random weights, to check estimates and predictions against.

python other_models.py convnext [--batch 32] [--compile]

The cache model was fitted to none of them. The range of a compiler's gain was set from FITTED, and
is checked on HELD_OUT.
"""

import argparse
import statistics
import time
from functools import partial

import torch


def images(model, batch):
    layout = torch.channels_last
    inputs = torch.randn(batch, 3, 224, 224).half().to(memory_format=layout)
    return model.half().to(memory_format=layout), [inputs]


def from_torchvision(name, batch):
    import torchvision

    return images(torchvision.models.get_model(name), batch)


def from_timm(name, batch, **options):
    import timm

    return images(timm.create_model(name, **options), batch)


def from_transformers(name, **options):
    import transformers

    model_class = getattr(transformers, name)
    return model_class(model_class.config_class(**options)).bfloat16()


def text(name, length, batch, **options):
    return from_transformers(name, **options), [torch.randint(3, 1000, (batch, length))]


def audio(name, shape, batch, **options):
    model = from_transformers(name, **options)
    encoder = model.encoder if model.config.is_encoder_decoder else model
    return encoder, [torch.randn(batch, *shape).bfloat16()]


def decoder(name, batch, **options):
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
    sizes |= {"num_hidden_layers": 4, "vocab_size": 32000, "use_cache": False}
    return text(name, 1024, batch, **sizes, **options)


GPT2 = partial(text, "GPT2LMHeadModel", 1024, n_layer=4, use_cache=False)

# The default batch, and what builds the model and its inputs. A name that ends in _train trains.
FITTED = {
    "resnet": (64, partial(from_torchvision, "resnet50")),
    "resnet_train": (64, partial(from_torchvision, "resnet18")),
    "convnext": (64, partial(from_torchvision, "convnext_tiny")),
    "mobilenet": (128, partial(from_torchvision, "mobilenet_v2")),
    "mobilenet_v3": (128, partial(from_torchvision, "mobilenet_v3_large")),
    "efficientnet": (32, partial(from_torchvision, "efficientnet_b0")),
    "regnet": (128, partial(from_torchvision, "regnet_y_800mf")),
    "swin": (32, partial(from_torchvision, "swin_t")),
    "vit": (128, partial(from_timm, "vit_small_patch16_224", depth=6)),
    "bert": (32, partial(text, "BertModel", 512, num_hidden_layers=6)),
    "t5": (32, partial(text, "T5EncoderModel", 512, num_layers=4)),
    "gpt2": (8, partial(GPT2, attn_implementation="eager")),
    "gpt2_train": (4, GPT2),
    "llama": (8, partial(decoder, "LlamaForCausalLM", num_key_value_heads=4)),
    "llama_train": (4, partial(decoder, "LlamaForCausalLM", num_key_value_heads=4)),
    "whisper": (16, partial(audio, "WhisperModel", (80, 3000))),
}
HELD_OUT = {
    "vgg": (32, partial(from_torchvision, "vgg11_bn")),
    "mnasnet": (128, partial(from_torchvision, "mnasnet1_0")),
    "shufflenet": (256, partial(from_torchvision, "shufflenet_v2_x1_0")),
    "squeezenet_train": (64, partial(from_torchvision, "squeezenet1_1")),
    "seresnet": (64, partial(from_timm, "seresnext26d_32x4d")),
    "convnext_v2": (64, partial(from_timm, "convnextv2_pico")),
    "efficientnet_v2": (64, partial(from_timm, "tf_efficientnetv2_b0")),
    "poolformer": (64, partial(from_timm, "poolformer_s12")),
    "mixer": (128, partial(from_timm, "mixer_s16_224")),
    "gemma": (8, partial(decoder, "Gemma2ForCausalLM", head_dim=64)),
    "neox": (8, partial(decoder, "GPTNeoXForCausalLM")),
    "qwen_train": (4, partial(decoder, "Qwen3ForCausalLM", num_key_value_heads=8, head_dim=64)),
    "distilbert_train": (16, partial(text, "DistilBertModel", 512, n_layers=4)),
    "wav2vec": (8, partial(audio, "Wav2Vec2Model", (160000,), num_hidden_layers=4)),
}
MODELS = FITTED | HELD_OUT


def build(name, batch=None, device="cuda"):
    """The model, and a function that runs one step of it."""
    default_batch, make = MODELS[name]
    with torch.device(device):
        model, inputs = make(batch or default_batch)
    model.train(name.endswith("_train"))

    def step():
        with torch.set_grad_enabled(model.training):
            result = model(*inputs)
        if model.training:
            (result if torch.is_tensor(result) else result[0]).mean().backward()
            model.zero_grad()

    return model, step


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    model, step = build(args.model, args.batch)
    if args.compile:
        model.compile()
    seconds = []
    for _ in range(20):
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    print(f"median step: {statistics.median(seconds) * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
