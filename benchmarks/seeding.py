"""Makes a library's model fit for a check: weights under which all layers count, and one result."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

CONVOLUTIONS = nn.Conv1d | nn.Conv2d | nn.Conv3d


def he_initialised(network: nn.Module) -> nn.Module:
    """Biases and batch norms are near, not at, the identity, so that dropping one shows in the result."""
    for layer in network.modules():
        if isinstance(layer, CONVOLUTIONS | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.02)
        elif isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            nn.init.uniform_(layer.weight, 0.9, 1.1)
            nn.init.uniform_(layer.running_var, 0.9, 1.1)
            nn.init.normal_(layer.bias, std=0.02)
            nn.init.normal_(layer.running_mean, std=0.02)
    return network


def levelled(network: nn.Module, *example: torch.Tensor) -> nn.Module:
    """He-initialises, then scales each layer in turn until its result for `example` has a mean square of 1.

    He's gain alone lets values die out behind gates, and outgrow f16 where many branches are added. The
    layers that gate whole channels get less: on a stronger item they would become switches, which any
    rounding can throw.
    """

    def level(layer: nn.Module, _inputs: object, result: torch.Tensor) -> torch.Tensor:
        is_gate = isinstance(layer, nn.Conv2d) and result.shape[2:] == (1, 1)
        scale = result.square().mean().rsqrt() * (0.1 if is_gate else 1)
        for parameter in layer.parameters():
            parameter *= scale
        return result * scale

    he_initialised(network).eval()
    layers = [layer for layer in network.modules() if isinstance(layer, CONVOLUTIONS | nn.Linear)]
    hooks = [layer.register_forward_hook(level) for layer in layers]
    network(*example)
    for hook in hooks:
        hook.remove()
    return network


class Calling(nn.Module):
    """Computes `call(network, *inputs)`."""

    def __init__(self, network: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network = network
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.call(self.network, *inputs)


def field_of(network: nn.Module, name: str) -> nn.Module:
    return Calling(network, lambda network, *inputs: network(*inputs)[name])


def last_hidden_state(network: nn.Module) -> nn.Module:
    return field_of(network, "last_hidden_state")
