"""Networks made of layers that the usual benchmarks lack."""

import torch
from torch import nn


class Tagger(nn.Module):
    """Two LSTM layers over the frames of a spectrogram."""

    def __init__(self, bands: int, units: int, *, bidirectional: bool = False) -> None:
        super().__init__()
        self.layers = nn.LSTM(bands, units, num_layers=2, bidirectional=bidirectional, batch_first=True)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.layers(frames.transpose(1, 2))[0]


def normalised_convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


class ImageDecoder(nn.Module):
    """As in latent diffusion: one attention head of 512 over all pixels, group norms, and upsampling by 4."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4, 512, 3, padding=1)
        self.norm = nn.GroupNorm(32, 512)
        self.projection = nn.Linear(512, 3 * 512)
        self.levels = nn.Sequential(
            normalised_convolution(512, 256),
            nn.Upsample(scale_factor=2),
            normalised_convolution(256, 128),
            nn.Upsample(scale_factor=2),
            normalised_convolution(128, 128),
            normalised_convolution(128, 3),
        )

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        image = self.stem(latent)
        pixels = self.norm(image).flatten(2).transpose(1, 2).unsqueeze(1)
        mixed = nn.functional.scaled_dot_product_attention(*self.projection(pixels).chunk(3, dim=-1))
        return self.levels(image + mixed.squeeze(1).transpose(1, 2).reshape(image.shape))
