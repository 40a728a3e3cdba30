"""Spells in simpler operators the few of common layers that PyTorch exports badly or not at all."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from clarion._torch.nodes import Operator

aten = torch.ops.aten


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The path that nn.MultiheadAttention takes for inference. Whatever is not 0 in the mask hides a key."""
    query, key, value = (
        functional.linear(*operands).unflatten(-1, (heads, width // heads)).transpose(1, 2)
        for operands in zip((query, key, value), weight.chunk(3), bias.chunk(3), strict=True)
    )
    if mask is not None:
        mask = (mask[:, None, None] if mask_type == 1 else mask) == 0
    if need_weights:
        scores = query @ key.transpose(2, 3) * (width // heads) ** -0.5
        weights = (scores if mask is None else scores.where(mask, -torch.inf)).softmax(-1)
        attended = weights @ value
        weights = weights.mean(1) if average_weights else weights
    else:
        attended, weights = (
            functional.scaled_dot_product_attention(query, key, value, mask),
            query.new_empty(0),
        )
    return functional.linear(attended.transpose(1, 2).flatten(2), out_weight, out_bias), weights


def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """The same for nn.TransformerEncoderLayer."""
    attention, (uses_gelu, norms_first, epsilon), mask = rest[:4], rest[4:7], rest[15:]
    first_norm, second_norm, up, down = (rest[at : at + 2] for at in range(7, 15, 2))
    mask, mask_type = (*mask, None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        arguments = (x, x, x, width, heads, *attention, mask, False, False, mask_type)
        return _multi_head_attention(*arguments)[0]

    def feed_forward(x: Tensor) -> Tensor:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *up)), *down)

    for block, norm in ((attend, first_norm), (feed_forward, second_norm)):
        if norms_first:
            x = x + block(functional.layer_norm(x, [width], *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, epsilon)
    return x


def _adaptive_max_pool(x: Tensor, size: list[int]) -> Any:
    if list(size) != [1, 1]:
        return NotImplemented
    return x.amax((-2, -1), keepdim=True), x.flatten(-2).argmax(-1)[..., None, None]


def _split(x: Tensor, size: int, axis: int = 0) -> list[Tensor]:
    """ONNX's sequence would have a length that only a run can tell, though Dynamo guards it."""
    count = max(int((x.shape[axis] + size - 1) // size), 1) if size > 0 else 1
    return [aten.slice(x, axis, index * size, (index + 1) * size) for index in range(count)]


DECOMPOSITIONS: dict[Operator, Callable[..., Any]] = {
    aten._native_multi_head_attention.default: _multi_head_attention,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
    aten.adaptive_max_pool2d.default: _adaptive_max_pool,
    aten.split.Tensor: _split,
}
