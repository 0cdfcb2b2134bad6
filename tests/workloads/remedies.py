"""Workloads as they are once a piece of memprof's advice has been followed by hand.

python remedies.py NAME
"""

import sys

import other_models
import torch
import workloads
from torch import nn


class FoldedConvolution(nn.Module):
    """A convolution with its BatchNorm in its weights, and ReLU and any addition in cuDNN."""

    def __init__(self, convolution, norm):
        super().__init__()
        self.folded = nn.utils.fuse_conv_bn_eval(convolution, norm)

    def forward(self, x, addend=None):
        c = self.folded
        options = c.bias, c.stride, c.padding, c.dilation, c.groups
        if addend is None:
            return torch.cudnn_convolution_relu(x, c.weight, *options)
        return torch.cudnn_convolution_add_relu(x, c.weight, addend, 1, *options)


class FoldedBottleneck(nn.Module):
    def __init__(self, block):
        super().__init__()
        self.conv1 = FoldedConvolution(block.conv1, block.bn1)
        self.conv2 = FoldedConvolution(block.conv2, block.bn2)
        self.conv3 = FoldedConvolution(block.conv3, block.bn3)
        self.downsample = nn.Identity()
        if block.downsample:
            self.downsample = nn.utils.fuse_conv_bn_eval(*block.downsample)
            self.conv3.folded.bias.data += self.downsample.bias.data
            self.downsample.bias = None

    def forward(self, x):
        return self.conv3(self.conv2(self.conv1(x)), self.downsample(x))


def folded_resnet():
    model, step = workloads.resnet(128)
    model.conv1 = FoldedConvolution(model.conv1, model.bn1)
    model.bn1 = model.relu = nn.Identity()
    for stage in (model.layer1, model.layer2, model.layer3, model.layer4):
        for index, block in enumerate(list(stage)):
            stage[index] = FoldedBottleneck(block)
    model.to(memory_format=torch.channels_last)
    return step


def last_logits():
    model = workloads.llama_1b("sdpa")
    ids = torch.randint(0, 1000, (4, 1024), device="cuda")
    return lambda: model(ids, use_cache=False, logits_to_keep=1)


def padded_gpt2():
    with torch.device("cuda"):
        model, (ids,) = other_models.GPT2(8, attn_implementation="eager")
    model.eval()
    model.resize_token_embeddings(pad_to_multiple_of=64, mean_resizing=False)
    return lambda: model(ids)


def static_cache():
    from transformers import StaticCache

    context = 2048
    model = workloads.llama_1b("sdpa")
    prompt = torch.randint(0, 1000, (16, context), device="cuda")
    token = prompt[:, :1].clone()
    cache = StaticCache(model.config, max_cache_len=context + 64)
    model(prompt, past_key_values=cache, logits_to_keep=1)
    return lambda: model(token, past_key_values=cache)


class GrowingInPlace:
    """Stands in for the update() of one layer of a DynamicCache."""

    def __init__(self, layer):
        self.layer = layer
        self.rooms = [nn.functional.pad(x, (0, 0, 0, 64)) for x in (layer.keys, layer.values)]

    def __call__(self, keys, values, *_, **__):
        start = self.layer.keys.shape[2]
        end = start + keys.shape[2]
        for room, new in zip(self.rooms, (keys, values)):
            room[:, :, start:end] = new
        self.layer.keys, self.layer.values = (room[:, :, :end] for room in self.rooms)
        return self.layer.keys, self.layer.values


def cache_in_place():
    model = workloads.llama_1b("sdpa")
    prompt = torch.randint(0, 1000, (16, 2048), device="cuda")
    token = prompt[:, :1].clone()
    cache = model(prompt, use_cache=True, logits_to_keep=1).past_key_values
    for layer in cache.layers:
        layer.update = GrowingInPlace(layer)

    def step():
        model(token, past_key_values=cache, use_cache=True)
        cache.crop(-1)

    return step


class Float8Linear(nn.Module):
    def __init__(self, linear):
        super().__init__()
        self.register_buffer("weight", linear.weight.to(torch.float8_e4m3fn))
        self.register_buffer("scale", torch.ones((), device=linear.weight.device))

    def forward(self, x):
        rows = x.flatten(0, -2).to(self.weight.dtype)
        product = torch._scaled_mm(rows, self.weight.t(), self.scale, self.scale, out_dtype=x.dtype)
        return product.unflatten(0, x.shape[:-1])


def float8_decode():
    model, step = workloads.llama(1, 1, "sdpa")
    for module in list(model.modules()):
        for name, child in list(module.named_children()):
            if isinstance(child, nn.Linear):
                setattr(module, name, Float8Linear(child))
    return step


if __name__ == "__main__":
    with torch.no_grad():
        step = globals()[sys.argv[1]]()
        for _ in range(20):
            step()
            torch.cuda.synchronize()
