"""The sampling loop of a diffusion model. Its GroupNorms make channels_last slower."""

import torch
from clock import DEVICE, ON_GPU, repeat
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.norm1, self.conv1 = nn.GroupNorm(32, inputs), nn.Conv2d(inputs, outputs, 3, padding=1)
        self.norm2 = nn.GroupNorm(32, outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1)
        self.time, self.skip = nn.Linear(64, outputs), nn.Conv2d(inputs, outputs, 1)

    def forward(self, x, time):
        h = self.conv1(functional.silu(self.norm1(x))) + self.time(time)[:, :, None, None]
        return self.conv2(functional.silu(self.norm2(h))) + self.skip(x)


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.up, self.down = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        h = x.flatten(2).transpose(1, 2)
        q, k, v = self.qkv(self.norm(h)).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        h = h + functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        gate, value = self.up(h).chunk(2, -1)
        h = h + self.down(functional.silu(gate.contiguous()) * value.contiguous())
        return h.transpose(1, 2).reshape(x.shape)


class UNet(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.stem, self.head = nn.Conv2d(4, width, 3, padding=1), nn.Conv2d(width, 4, 3, padding=1)
        self.down1, self.down2 = Residual(width, width), Residual(width, 2 * width)
        self.middle = Attention(2 * width)
        self.up2, self.up1 = Residual(4 * width, width), Residual(2 * width, width)

    def forward(self, x, time):
        fine = self.down1(self.stem(x), time)
        coarse = self.down2(functional.avg_pool2d(fine, 2), time)
        h = self.up2(torch.cat([self.middle(coarse), coarse], 1), time)
        h = torch.cat([functional.interpolate(h, scale_factor=2), fine], 1)
        return self.head(self.up1(h, time))


width, batch, size = (256, 16, 64) if ON_GPU else (32, 1, 8)
unet = UNet(width).to(DEVICE, torch.bfloat16).eval()
latents = torch.randn(batch, 4, size, size).to(DEVICE, torch.bfloat16)
times = torch.randn(2 * batch, 64).to(DEVICE, torch.bfloat16)


@torch.no_grad()
def denoise():
    plain, guided = unet(torch.cat([latents, latents]), times).chunk(2)
    latents.sub_(0.01 * (plain + 7.5 * (guided - plain))).clamp_(-3, 3)


repeat(denoise, 150)
