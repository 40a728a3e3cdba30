"""Milliseconds for a token of a seeded 4-bit decoder on a CPU device, beside ONNX Runtime.

Usage: python -m benchmarks.generation_on_cpu [SIZE]    with the package clarion on the path.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

import clarion
from benchmarks.decoders import SIZES, Decoder, Sizes

PROMPT = list(range(32))
TIMED_TOKENS = 32


def peer_tokens(path: Path, sizes: Sizes) -> Iterator[int]:
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs()[2:]]
    past = [np.zeros((1, sizes.key_heads, 0, sizes.head_width), np.float32)] * len(names)
    tokens = PROMPT
    while True:
        mask = np.ones((1, past[0].shape[2] + len(tokens)), np.int64)
        feed = {"input_ids": np.array([tokens]), "attention_mask": mask} | dict(zip(names, past, strict=True))
        logits, *past = session.run(None, feed)
        tokens = [int(logits[0, -1].argmax())]
        yield tokens[0]


def timed(tokens: Iterator[int]) -> tuple[list[int], float]:
    """The first two are not timed, since they take the prompt and the builds."""
    given, moments = [next(tokens), next(tokens)], [time.perf_counter()]
    for _ in range(TIMED_TOKENS):
        given.append(next(tokens))
        moments.append(time.perf_counter())
    return given, 1000 * statistics.median(np.diff(moments).tolist())


def main(size: str = "360M") -> None:
    with tempfile.TemporaryDirectory() as folder:
        Decoder(Path(folder), SIZES[size], "float32", is_4_bit=True)
        model = clarion.LanguageModel(folder, "cpu")
        tokens, milliseconds = timed(model.generate(PROMPT, TIMED_TOKENS + 2))
        wanted, peer_milliseconds = timed(peer_tokens(Path(folder, "model.onnx"), SIZES[size]))
    if tokens != wanted:
        raise ValueError(f"Clarion gave {tokens}, and ONNX Runtime {wanted}")
    print(f"{model.engine.device.name}: {milliseconds:.1f} ms; ONNX Runtime: {peer_milliseconds:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
