from collections.abc import Callable
from functools import partial

import torch
from torch import nn
from torchvision import models

from benchmarks.seeding import Calling, field_of

UNTRAINED = {"weights": None, "weights_backbone": None}
DETECTIONS = 100


def detector(network: nn.Module) -> nn.Module:
    """Gives the scores that outlast suppression. Rounding may swap two boxes, but hardly moves those."""

    def scores(network: nn.Module, images: torch.Tensor) -> torch.Tensor:
        found = [detections["scores"] for detections in network(list(images))]
        return torch.stack([torch.cat([each, images.new_zeros(DETECTIONS)])[:DETECTIONS] for each in found])

    return Calling(network, scores)


def ssdlite() -> nn.Module:
    return detector(models.detection.ssdlite320_mobilenet_v3_large(**UNTRAINED, num_classes=21))


def faster_rcnn() -> nn.Module:
    return detector(models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(**UNTRAINED, num_classes=21))


def of_frames(network: nn.Module) -> nn.Module:
    return Calling(network, lambda network, image: network(image.reshape(-1, 3, 16, *image.shape[2:])))


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "densenet121": models.densenet121,
    "inception-v3": partial(models.inception_v3, aux_logits=False, init_weights=False),
    "regnet-y": models.regnet_y_3_2gf,
    "shufflenet-v2": models.shufflenet_v2_x1_0,
    "mobilenet-v3": models.mobilenet_v3_large,
    "efficientnet-v2": models.efficientnet_v2_s,
    "swin-t": models.swin_t,
    "ssdlite": ssdlite,
    "faster-rcnn": faster_rcnn,
    "deeplab-v3": lambda: field_of(models.segmentation.deeplabv3_resnet50(**UNTRAINED), "out"),
    "lraspp": lambda: field_of(models.segmentation.lraspp_mobilenet_v3_large(**UNTRAINED), "out"),
    "r2plus1d": lambda: of_frames(models.video.r2plus1d_18()),
    "s3d": lambda: of_frames(models.video.s3d()),
    "mvit": lambda: of_frames(models.video.mvit_v2_s()),
}
