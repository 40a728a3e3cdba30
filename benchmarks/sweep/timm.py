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
    "xcit": "xcit_tiny_12_p16_224",
    "cait": "cait_xxs24_224",
    "fastvit": "fastvit_sa12",
    "mixnet": "mixnet_m",
}
# By default these scale each block by 1e-5, which would hide it from a check.
SETTINGS = {"cait": {"init_values": 0.5}, "fastvit": {"layer_scale_init_value": 0.5}}


def classifier(model: str) -> nn.Module:
    """The exporter would trace the flags of its `forward` as tensors."""
    network = create_model(NAMES[model], num_classes=1000, **SETTINGS.get(model, {}))
    return Calling(network, lambda network, image: network(image))


BUILDERS = {model: partial(classifier, model) for model in NAMES}
