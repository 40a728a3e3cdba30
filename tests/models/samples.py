"""Real inputs: scikit-image's photographs, readings of Jane Austen from LibriVox, and sentences of hers."""

import wave
from importlib import resources
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image

from examples.demo.imagenet import DEVIATION, MEAN

RATE = 16000
READINGS = Path("/usr/share/pocketsphinx/test/data/librivox")
SENTENCES = [
    "He was not an ill-disposed young man.",
    "Had he married a more amiable woman, he might have been made still more respectable than he was.",
    "He might even have been made amiable himself.",
]


def photograph(name):
    with (resources.files("skimage") / "data" / f"{name}.png").open("rb") as file:
        return Image.open(file).convert("RGB")


def printed_line(index):
    top = 10 + 37 * index
    return photograph("page").crop((0, top, 300, top + 24))


def pixels(pictures, height, width, mean=255 * MEAN, deviation=255 * DEVIATION):
    """A normalised batch with its channels first. A picture may be the name of a photograph."""
    images = [photograph(each) if isinstance(each, str) else each for each in pictures]
    batch = (np.stack([image.resize((width, height)) for image in images]) - np.float32(mean)) / deviation
    return np.ascontiguousarray(batch.transpose(0, 3, 1, 2), np.float32)


def speech(count, length):
    """As many samples of each of some readings, from a third of a second in. A short one starts again."""

    def read(path):
        with wave.open(str(path)) as file:
            return np.resize(np.frombuffer(file.readframes(-1), "<i2")[RATE // 3 :], length)

    return np.float32([read(path) for path in sorted(READINGS.glob("*.wav"))[:count]]) / 32768


def log_powers(count, frames, window=512, hop=256):
    windows = np.lib.stride_tricks.sliding_window_view(speech(count, hop * frames + window), window, 1)
    return np.float32(np.log(np.abs(np.fft.rfft(windows[:, ::hop][:, :frames] * np.hamming(window))) ** 2))


def mel_levels(count, frames, bands, window, hop):
    """The loudest is 1, and -1 is 80 dB below it."""
    from transformers.audio_utils import mel_filter_bank

    filters = mel_filter_bank(window // 2 + 1, bands, 0, RATE / 2, RATE, "slaney", "slaney")
    powers = np.exp(log_powers(count, frames, window, hop)) @ filters
    return np.float32(1 + np.log10(np.maximum(powers / powers.max(), 1e-8)) / 4)


def whisper_features(count):
    from transformers import WhisperFeatureExtractor

    features = WhisperFeatureExtractor()(list(speech(count, 3 * RATE)), sampling_rate=RATE)
    return np.float32(features.input_features)


def tokens(repository, sentences):
    """What a text encoder takes, padded to the longest sentence."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(sentences)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.int64([getattr(each, field) for each in encodings]) for name, field in fields.items()}
