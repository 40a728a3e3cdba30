"""Tokens a second of a seeded decoder, on a card that PyTorch can check the results on.

Usage: python -m benchmarks.generation SIZE f16|4-bit [--peer]    SIZE is 1B or 8B, say.
"""

import fcntl
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import clarion
from benchmarks.accuracy import TOLERANCES, require_close
from benchmarks.decoders import SIZES, Decoder
from benchmarks.peer_decoder import TorchDecoder
from benchmarks.timing import lock

TIMED_TOKENS = 128
ROUNDS = 3


class Bench:
    def __init__(self, model: clarion.LanguageModel, reference: TorchDecoder) -> None:
        self.model, self.reference = model, reference
        self.random = np.random.default_rng(1)

    def prompt(self, length: int) -> list[int]:
        return list(self.random.integers(0, self.reference.sizes.vocabulary, length).tolist())

    def warm_up(self) -> None:
        """Builds the program for several sequences."""
        list(zip(*(self.model.generate(self.prompt(2), 8) for _ in range(8)), strict=True))

    def check_logits(self, length: int) -> None:
        """After a prompt, and after one token more."""
        text = self.prompt(length + 1)
        found = np.stack([self.model.logits(text[:-1]), self.model.logits(text)])
        require_close(found, self.reference.logits(text, 2), TOLERANCES["f16"])

    def check_tokens(self, prompt: list[int], tokens: list[int]) -> None:
        """Each must be the reference's best, within what rounding can move a logit."""
        logits = self.reference.logits(prompt + tokens[:-1], len(tokens))
        shortfall = (logits.max(1) - logits[range(len(tokens)), tokens]) / logits.std(1)
        if shortfall.max() > 5 * TOLERANCES["f16"]:
            raise ValueError(f"token {shortfall.argmax()} is {shortfall.max():.2f} deviations below the best")

    def decode_rate(self, past: int, sequences: int = 1, **sampling: float) -> float:
        rates = []
        for _ in range(ROUNDS):
            prompts = [self.prompt(past) for _ in range(sequences)]
            streams = [self.model.generate(each, TIMED_TOKENS + 2, **sampling) for each in prompts]  # type: ignore[arg-type]
            steps = list(itertools.islice(zip(*streams, strict=True), 2))
            began = time.perf_counter()
            steps += zip(*streams, strict=True)
            rates.append(sequences * TIMED_TOKENS / (time.perf_counter() - began))
        if not sampling:
            self.check_tokens(prompts[-1], [step[-1] for step in steps])
        return statistics.median(rates)

    def prompt_rate(self, length: int) -> float:
        rates = []
        for prompt in [self.prompt(length) for _ in range(2 * ROUNDS + 1)]:
            began = time.perf_counter()
            next(self.model.generate(prompt, 1))
            rates.append(length / (time.perf_counter() - began))
        return statistics.median(rates)


def report(bench: Bench, weight_bytes: int) -> None:
    sizes = bench.reference.sizes
    bench.check_logits(512)
    print(f"  a prompt of 512: {bench.prompt_rate(512):.0f}")
    print(f"  after 512: {bench.decode_rate(512):.0f}")
    print(f"  the same, sampled: {bench.decode_rate(512, temperature=0.8, top_k=50, top_p=0.9):.0f}")
    bench.check_logits(4096)
    print(f"  after 4096: {bench.decode_rate(4096):.0f}")
    held = weight_bytes + (4096 + TIMED_TOKENS) * sizes.layers * sizes.key_heads * sizes.head_width * 4
    peak = bench.model.engine.statistics.peak_bytes
    print(f"  peak memory: {peak / 1e6:.0f} MB for {held / 1e6:.0f} MB of weights and tokens")
    print(f"  eight sequences after 512: {bench.decode_rate(512, 8):.0f}", flush=True)


def main(size: str, form: str, peer: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        decoder = Decoder(Path(folder), SIZES[size], is_4_bit=form == "4-bit")
        began = time.perf_counter()
        with lock("device", fcntl.LOCK_SH):
            model = clarion.LanguageModel(folder)
        print(
            f"{size} in {form} on {model.engine.device.name}, ready after {time.perf_counter() - began:.1f} s"
        )
        with lock("device", fcntl.LOCK_SH):
            bench = Bench(model, TorchDecoder(decoder, torch.float32))
            bench.warm_up()
        with lock("device"):
            report(bench, sum(each.nbytes for each in decoder.weights.values()))
    if peer:
        rate = TorchDecoder(decoder, torch.float16).compiled_rate(512, TIMED_TOKENS)
        print(f"  torch.compile after 512: {rate:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
