"""Architectures that the libraries lack, after their papers."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import nn

from benchmarks.inputs import CATEGORIES, COUNTS, TABLE_ROWS

EMBEDDING = 64


class DenseBlock(nn.Module):
    """Each convolution reads the block's input and the results of all before it."""

    def __init__(self) -> None:
        super().__init__()
        self.growing = nn.ModuleList(nn.Conv2d(64 + 32 * index, 32, 3, padding=1) for index in range(4))
        self.last = nn.Conv2d(192, 64, 3, padding=1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        parts = [image]
        for layer in self.growing:
            parts.append(nn.functional.leaky_relu(layer(torch.cat(parts, 1)), 0.2))
        return image + 0.2 * self.last(torch.cat(parts, 1))


def esrgan() -> nn.Module:
    """With 18 dense blocks, enlarging by 4."""

    def doubling() -> nn.Module:
        return nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(64, 64, 3, padding=1), nn.LeakyReLU(0.2))

    blocks = [DenseBlock() for _ in range(18)]
    first, last = nn.Conv2d(3, 64, 3, padding=1), nn.Conv2d(64, 3, 3, padding=1)
    return nn.Sequential(first, *blocks, doubling(), doubling(), last)


def perceptron(*widths: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(nn.Linear(*pair), nn.ReLU()) for pair in pairwise(widths)))


class Features(nn.Module):
    """One vector for the counts, and one for each category from a table of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.counts = perceptron(COUNTS, 512, 256, EMBEDDING)
        self.tables = nn.ModuleList(nn.Embedding(TABLE_ROWS, EMBEDDING) for _ in range(CATEGORIES))

    def forward(self, counts: torch.Tensor, categories: torch.Tensor) -> torch.Tensor:
        rows = [table(categories[:, index]) for index, table in enumerate(self.tables)]
        return torch.stack([self.counts(counts), *rows], 1)


class Dlrm(nn.Module):
    """Ends before the last layer, whose one number would make a poor check."""

    def __init__(self) -> None:
        super().__init__()
        self.features = Features()
        self.pairs = nn.Buffer(torch.tril_indices(CATEGORIES + 1, CATEGORIES + 1, -1))
        self.top = perceptron(EMBEDDING + self.pairs.shape[1], 1024, 1024, 512, 256)

    def forward(self, counts: torch.Tensor, categories: torch.Tensor) -> torch.Tensor:
        vectors = self.features(counts, categories)
        products = (vectors @ vectors.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([vectors[:, 0], products], 1))


class DeepCross(nn.Module):
    """DCN V2 with three crossings of low rank. It ends as `Dlrm` does."""

    def __init__(self) -> None:
        super().__init__()
        width = EMBEDDING * (CATEGORIES + 1)
        self.features = Features()
        self.crossings = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 512, bias=False), nn.Linear(512, width)) for _ in range(3)
        )
        self.top = perceptron(width, 1024, 1024, 512, 256)

    def forward(self, counts: torch.Tensor, categories: torch.Tensor) -> torch.Tensor:
        first = crossed = self.features(counts, categories).flatten(1)
        for crossing in self.crossings:
            crossed = first * crossing(crossed) + crossed
        return self.top(crossed)


BUILDERS: dict[str, Callable[[], nn.Module]] = {"esrgan": esrgan, "dlrm": Dlrm, "deep-cross": DeepCross}
