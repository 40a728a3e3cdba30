"""The models in PyTorch, with seeded weights. Each takes its inputs in order and returns one tensor.

A builder imports its own library, since each of those takes seconds to load.
"""

import importlib
from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from benchmarks.corners import ImageDecoder, Tagger
from benchmarks.inputs import batch_of
from benchmarks.seeding import he_initialised, last_hidden_state, levelled
from benchmarks.sweep.architectures import ARCHITECTURES
from benchmarks.unet import UNet
from benchmarks.workloads import LSTM_UNITS


def resnet() -> nn.Module:
    import torchvision

    return he_initialised(torchvision.models.resnet50())


def resnext() -> nn.Module:
    import torchvision

    return he_initialised(torchvision.models.resnext50_32x4d())


def mobilenet() -> nn.Module:
    import torchvision

    network = he_initialised(torchvision.models.mobilenet_v2())
    # No ReLU follows a projection, so He's gain for it is 1. With more, ReLU6 saturates whatever the input.
    for block in network.features[1:-1]:
        nn.init.kaiming_normal_(block.conv[-2].weight, nonlinearity="linear")
    return network


def efficientnet() -> nn.Module:
    import torchvision

    network = he_initialised(torchvision.models.efficientnet_b0())
    # Sixteen half-shut gates would leave next to nothing of the input.
    for layer in network.modules():
        if isinstance(layer, torchvision.ops.SqueezeExcitation):
            layer.fc2.bias += 1
    return network


def convnext() -> nn.Module:
    import torchvision

    # The default scale, 1e-6, would hide every block from the check.
    return he_initialised(torchvision.models.convnext_tiny(layer_scale=0.2))


def vision_transformer() -> nn.Module:
    import timm

    return timm.create_model("vit_base_patch16_224")


def bert() -> nn.Module:
    from transformers import BertConfig, BertModel

    return last_hidden_state(BertModel(BertConfig(), add_pooling_layer=False))


def whisper_encoder() -> nn.Module:
    from transformers.models.whisper.modeling_whisper import WhisperConfig, WhisperEncoder

    base = WhisperConfig(d_model=512, encoder_layers=6, encoder_attention_heads=8, encoder_ffn_dim=2048)
    return last_hidden_state(WhisperEncoder(base))


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": resnet,
    "mobilenetv2": mobilenet,
    "bert": bert,
    "vit": vision_transformer,
    "unet": lambda: he_initialised(UNet()),
    "unet256": lambda: he_initialised(UNet()),
    "convnext-t": convnext,
    "efficientnet-b0": efficientnet,
    "whisper-base": whisper_encoder,
    "resnext50": resnext,
    "lstm": partial(Tagger, 80, 256, bidirectional=True),
    **{f"lstm{units}": partial(Tagger, 128, units) for units in LSTM_UNITS},
    "decoder": ImageDecoder,
    "gemm": lambda: he_initialised(nn.Linear(4096, 4096, bias=False)),
}


def sweep_network(model: str) -> nn.Module:
    architecture = ARCHITECTURES[model]
    network = importlib.import_module(f"benchmarks.sweep.{architecture.library}").BUILDERS[model]()
    if architecture.keeps_weights:
        return network
    return levelled(network, *map(torch.from_numpy, batch_of(architecture.make_item, 2).values()))


def build_network(model: str) -> nn.Module:
    torch.manual_seed(0)
    with torch.no_grad():
        return (sweep_network(model) if model in ARCHITECTURES else BUILDERS[model]()).eval()


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed
