"""The photograph, prepared as ImageNet classifiers expect it, and the names of their classes."""

import json
from importlib import resources
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps

PHOTOGRAPH_CREDIT = "a cup of coffee, by Rachel Michetti (CC0), from scikit-image"

MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32)


def photograph(size: int) -> NDArray[np.float32]:
    """The photograph's central square, as a normalised batch of one."""
    with (resources.files("skimage") / "data/coffee.png").open("rb") as file:
        square = ImageOps.fit(Image.open(file).convert("RGB"), (size, size))
    pixels = (np.asarray(square, dtype=np.float32) / 255 - MEAN) / DEVIATION
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], dtype=np.float32)


def class_names() -> list[str]:
    """timm's repositories list no names, so these come from another classifier of the same classes."""
    configuration = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())
    labels = configuration["id2label"]
    return [labels[str(index)].split(",")[0] for index in range(len(labels))]


def top_classes(logits: NDArray[np.float32], count: int) -> list[tuple[str, float]]:
    """The likeliest classes, with their probabilities."""
    odds = np.exp(logits.astype(np.float64) - logits.max())
    names = class_names()
    return [(names[index], float(odds[index] / odds.sum())) for index in np.argsort(-odds)[:count]]
