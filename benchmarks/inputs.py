"""Structured, seeded inputs. An item depends only on its index, so a batch is a prefix of any larger one.

Noise would not do: a CNN averages it away, and then gives nearly the same output whatever it reads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Inputs = dict[str, Array]
MakeItem = Callable[[int], Inputs]


def picture(index: int, channels: int, height: int, width: int) -> Array:
    """Coloured stripes and rectangles. Odd items are fine and strong, even ones coarse and faint."""
    random = np.random.default_rng(index)
    contrast, wavelength = (1.0, 6.0) if index % 2 else (0.3, 60.0)

    def colour() -> Array:
        return random.standard_normal((channels, 1, 1), dtype=np.float32)

    rows = np.arange(height, dtype=np.float32)[:, None]
    columns = np.arange(width, dtype=np.float32)
    result = np.tile(colour(), (1, height, width))
    for _ in range(3):
        down, across = random.standard_normal(2, dtype=np.float32) * (2 * np.pi / wavelength)
        result += colour() * np.sin(down * rows + across * columns)
    for _ in range(8):
        top, left = random.integers((height, width))
        result[:, top : top + height // 3, left : left + width // 3] += colour()
    result *= contrast / result.std()
    return result


def image(channels: int, height: int, width: int) -> MakeItem:
    return lambda index: {"image": picture(index, channels, height, width)}


def spectrogram(bands: int, frames: int) -> MakeItem:
    return lambda index: {"input_features": 2 * picture(index, 1, bands, frames)[0]}


def sentence(length: int) -> MakeItem:
    """Tokens from BERT's vocabulary, of which up to half, and at least one, are masked padding."""

    def make(index: int) -> Inputs:
        random = np.random.default_rng(index)
        mask = (np.arange(length) < random.integers(length // 2, length)).astype(np.int64)
        return {"input_ids": random.integers(1000, 30000, length) * mask, "attention_mask": mask}

    return make


def translation(source_length: int, target_length: int) -> MakeItem:
    def make(index: int) -> Inputs:
        target = np.random.default_rng([index, 1]).integers(1000, 30000, target_length)
        return {**sentence(source_length)(index), "decoder_input_ids": target}

    return make


def signal(samples: int) -> MakeItem:
    return lambda index: {"signal": picture(index, 1, 3, samples)[0, 0]}


def noisy(channels: int, side: int, prompt_width: int = 0) -> MakeItem:
    """What a step of diffusion reads."""

    def make(index: int) -> Inputs:
        random = np.random.default_rng(index)
        item = {"sample": picture(index, channels, side, side), "step": np.asarray(random.integers(1000))}
        if prompt_width:
            item["prompt"] = random.standard_normal((77, prompt_width), dtype=np.float32)
        return item

    return make


# As in Criteo's logs of clicks, but with tables of one size.
COUNTS, CATEGORIES, TABLE_ROWS = 13, 26, 10_000


def clicks() -> MakeItem:
    def make(index: int) -> Inputs:
        random = np.random.default_rng(index)
        counts = random.standard_normal(COUNTS, dtype=np.float32)
        return {"counts": counts, "categories": random.integers(TABLE_ROWS, size=CATEGORIES)}

    return make


def row(length: int) -> MakeItem:
    return lambda index: {"left": np.random.default_rng(index).standard_normal(length, dtype=np.float32)}


def batch_of(make_item: MakeItem, size: int) -> Inputs:
    items = [make_item(index) for index in range(size)]
    return {name: np.stack([item[name] for item in items]) for name in items[0]}
