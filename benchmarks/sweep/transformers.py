from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import nn

from benchmarks.seeding import Calling, field_of, last_hidden_state

SMALL = {"hidden_size": 384, "num_attention_heads": 6, "intermediate_size": 1536}


def create(name: str, **settings: Any) -> nn.Module:
    """A model of that class, with the defaults of its configuration."""
    kind = getattr(transformers, name)
    return kind(kind.config_class(**settings))


def detector(name: str, stages: list[int]) -> nn.Module:
    """Picks the hundred best scores, as the library's post-processing does.

    Untrained queries hardly heed the image, so the result also holds what the encoder took and made.
    """

    def detect(network: nn.Module, image: torch.Tensor) -> torch.Tensor:
        found = network(image, output_hidden_states=True)
        best = found.logits.flatten(1).topk(100).values
        seen = found.encoder_hidden_states[0][:, ::16], found.encoder_last_hidden_state[:, :4]
        return torch.cat([best, *(states.flatten(1) for states in seen)], 1)

    backbone = transformers.ResNetConfig(out_indices=stages)
    return Calling(create(name, backbone_config=backbone, num_labels=91), detect)


def encoder_decoder(name: str, **settings: Any) -> nn.Module:
    def decode(network: nn.Module, source: torch.Tensor, mask: torch.Tensor, target: torch.Tensor) -> Any:
        return network(source, mask, decoder_input_ids=target, use_cache=False).logits

    return Calling(create(name, **settings), decode)


def videomae() -> nn.Module:
    network = create("VideoMAEForVideoClassification", **SMALL, num_labels=400)
    return Calling(network, lambda network, image: network(image.reshape(-1, 16, 3, *image.shape[2:])).logits)


def swin2sr() -> nn.Module:
    light = {"embed_dim": 60, "depths": [6] * 4, "num_heads": [6] * 4, "upsampler": "pixelshuffledirect"}
    return field_of(create("Swin2SRForImageSuperResolution", **light), "reconstruction")


def conformer() -> nn.Module:
    size = {"hidden_size": 256, "num_attention_heads": 4, "intermediate_size": 1024, "num_hidden_layers": 8}
    return last_hidden_state(create("Wav2Vec2ConformerModel", **size))


def hifi_gan() -> nn.Module:
    return Calling(create("SpeechT5HifiGan"), lambda network, bands: network(bands.transpose(1, 2)))


def deberta() -> nn.Module:
    size = {**SMALL, "num_hidden_layers": 12}
    positions = {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    return last_hidden_state(create("DebertaV2Model", **size, **positions, share_att_key=True))


def bart() -> nn.Module:
    base = {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}
    sizes = {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in base.items()}
    return encoder_decoder("BartForConditionalGeneration", d_model=768, **sizes)


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "detr": partial(detector, "DetrForObjectDetection", [4]),
    "deformable-detr": partial(detector, "DeformableDetrForObjectDetection", [2, 3, 4]),
    "segformer": lambda: field_of(create("SegformerForSemanticSegmentation", num_labels=150), "logits"),
    "depth-anything": lambda: field_of(create("DepthAnythingForDepthEstimation"), "predicted_depth"),
    "dpt": lambda: field_of(create("DPTForDepthEstimation", **SMALL), "predicted_depth"),
    "glpn": lambda: field_of(create("GLPNForDepthEstimation"), "predicted_depth"),
    "swin2sr": swin2sr,
    "videomae": videomae,
    "wav2vec2": lambda: last_hidden_state(create("Wav2Vec2Model")),
    "conformer": conformer,
    "hifi-gan": hifi_gan,
    "encodec": lambda: create("EncodecModel").decoder,
    "deberta-v3": deberta,
    "modernbert": lambda: last_hidden_state(create("ModernBertModel")),
    "distilroberta": lambda: field_of(create("RobertaForMaskedLM", num_hidden_layers=6), "logits"),
    "clip-text": lambda: last_hidden_state(create("CLIPTextModel")),
    "t5": partial(encoder_decoder, "T5ForConditionalGeneration"),
    "bart": bart,
}
