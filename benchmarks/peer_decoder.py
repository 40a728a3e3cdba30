"""The seeded decoders in PyTorch on a CUDA device: the reference in f32, and the peer in f16."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from benchmarks.decoders import BLOCK, EPSILON, Array, Decoder
from benchmarks.timing import lock

# From a layer, and the new tokens' rotated queries, keys and values, to its attention.
Attend = Callable[[int, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class TorchDecoder:
    def __init__(self, decoder: Decoder, dtype: torch.dtype) -> None:
        self.sizes = decoder.sizes
        given = {name: torch.from_numpy(values).cuda() for name, values in decoder.weights.items()}
        self.weights = {}
        for name, values in given.items():
            if values.dtype == torch.uint8:
                levels = torch.stack([values & 15, values >> 4], -1).view(len(values), -1, BLOCK).to(dtype)
                self.weights[name] = ((levels - 8) * given[f"{name}.scales"][..., None]).flatten(1)
            elif values.ndim == 2 and name not in ("embeddings", "cos", "sin"):
                self.weights[name] = values.T.contiguous().to(dtype)
            else:
                self.weights[name] = values.to(dtype)
        self.weights.setdefault("head", self.weights.get("embeddings", torch.empty(0)))
        self.weights.setdefault("embeddings", self.weights["head"])

    def run(self, tokens: torch.Tensor, positions: torch.Tensor, attend: Attend) -> torch.Tensor:
        sizes, weights = self.sizes, self.weights
        cosines, sines = weights["cos"][positions], weights["sin"][positions]

        def rotate(heads: torch.Tensor) -> torch.Tensor:
            first, second = heads.chunk(2, -1)
            return torch.cat([first * cosines - second * sines, first * sines + second * cosines], -1)

        stream = weights["embeddings"][tokens]
        for layer in range(sizes.layers):
            data = functional.rms_norm(stream, [sizes.width], weights[f"{layer}.norm"], EPSILON)
            heads = (
                functional.linear(data, weights[f"{layer}.qkv"])
                .view(1, len(tokens), -1, sizes.head_width)
                .transpose(1, 2)
            )
            queries, keys, values = heads.split_with_sizes([sizes.heads, sizes.key_heads, sizes.key_heads], 1)
            data = attend(layer, rotate(queries), rotate(keys), values).transpose(1, 2).reshape(stream.shape)
            stream = stream + functional.linear(data, weights[f"{layer}.out"])
            data = functional.rms_norm(stream, [sizes.width], weights[f"{layer}.inner_norm"], EPSILON)
            gate, up = (functional.linear(data, weights[f"{layer}.{name}"]) for name in ("gate", "up"))
            stream = stream + functional.linear(functional.silu(gate) * up, weights[f"{layer}.down"])
        return functional.linear(
            functional.rms_norm(stream, [sizes.width], weights[f"{sizes.layers}.norm"], EPSILON),
            weights["head"],
        )

    def logits(self, tokens: list[int], count: int) -> Array:
        """Those after each of the last `count` tokens."""

        def attend(_: int, *heads: torch.Tensor) -> torch.Tensor:
            return functional.scaled_dot_product_attention(
                heads[0], heads[1], heads[2], is_causal=True, enable_gqa=True
            )

        logits = self.run(torch.tensor(tokens).cuda(), torch.arange(len(tokens)).cuda(), attend)
        return np.asarray(logits[-count:].cpu())

    def compiled_rate(self, past: int, count: int) -> float:
        """Greedy tokens a second, by `torch.compile` in a CUDA graph, with a cache of just this size."""
        sizes, room = self.sizes, past + count
        caches = [
            [self.weights["head"].new_zeros(1, sizes.key_heads, room, sizes.head_width) for _ in range(2)]
            for _ in range(sizes.layers)
        ]
        token, position = torch.tensor([1]).cuda(), torch.tensor([past]).cuda()

        def attend(layer: int, queries: torch.Tensor, *new: torch.Tensor) -> torch.Tensor:
            keys, values = (
                cache.index_copy_(2, position, part) for cache, part in zip(caches[layer], new, strict=True)
            )
            grouped = queries.reshape(1, sizes.key_heads, -1, sizes.head_width)
            is_seen = torch.arange(room, device="cuda")[None] <= position
            return functional.scaled_dot_product_attention(grouped, keys, values, is_seen).reshape(
                queries.shape
            )

        step = torch.compile(lambda: self.run(token, position, attend).argmax(-1))
        with torch.no_grad():
            step()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                token.copy_(step())
                position += 1
        torch.cuda.synchronize()
        with lock("device"):
            began = time.perf_counter()
            for _ in range(count):
                graph.replay()
                token.item()
            return count / (time.perf_counter() - began)
