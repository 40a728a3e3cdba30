"""A denoising U-Net with the shape of Open Image Denoise's."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


def convolutions(*channels: int) -> nn.Sequential:
    layers = []
    for before, after in pairwise(channels):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            convolutions(*channels) for channels in [(9, 32, 32), (32, 48), (48, 64), (64, 80)]
        )
        self.bottom = convolutions(80, 96, 96)
        self.decoder = nn.ModuleList(
            convolutions(*channels)
            for channels in [(160, 112, 112), (160, 96, 96), (128, 64, 64), (73, 64, 32)]
        )
        self.head = nn.Conv2d(32, 3, 3, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        skipped = []
        for stage in self.encoder:
            skipped.append(features)
            features = functional.max_pool2d(stage(features), 2)
        features = self.bottom(features)
        for stage in self.decoder:
            upsampled = functional.interpolate(features, scale_factor=2.0, mode="nearest")
            features = stage(torch.cat([upsampled, skipped.pop()], dim=1))
        return self.head(features)
