"""Image classification with ResNet-50."""

import torch
import torchvision
from clock import DEVICE, ON_GPU, repeat

model = torchvision.models.resnet50().to(DEVICE, torch.bfloat16).eval()
images = torch.randn((128, 3, 224, 224) if ON_GPU else (1, 3, 32, 32)).to(DEVICE, torch.bfloat16)


def classify():
    with torch.no_grad():
        return model(images).argmax(1).tolist()


repeat(classify, 150)
