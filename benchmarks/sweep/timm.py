from functools import partial

from timm import create_model
from torch import nn

from benchmarks.seeding import Calling

NAMES = {
    "res2net50": "res2net50_26w_4s",
    "resnest26": "resnest26d",
    "hrnet": "hrnet_w18_small_v2",
    "mobilevit": "mobilevit_s",
    "levit": "levit_256",
    "mlp-mixer": "mixer_s16_224",
    "poolformer": "poolformer_s12",
    "eva02": "eva02_small_patch14_224",
}


def classifier(name: str) -> nn.Module:
    """The exporter would trace the flags of its `forward` as tensors."""
    return Calling(create_model(name, num_classes=1000), lambda network, image: network(image))


BUILDERS = {model: partial(classifier, name) for model, name in NAMES.items()}
