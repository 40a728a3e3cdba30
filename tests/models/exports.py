"""Exports pretrained models with either of PyTorch's exporters.

python -m tests.models.exports MODEL EXPORTER PATH writes one. A process for each keeps the memory in bounds.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import torch
import torchvision
import transformers

from benchmarks import inputs
from tests.models import samples

ANY_IMAGES = {0: "batch", 2: "height", 3: "width"}


class Wrapper(torch.nn.Module):
    """Gives a model the plain tensors in and out that exporters want."""

    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *tensors):
        return self.call(self.model, *tensors)


class Recipe(NamedTuple):
    network: torch.nn.Module
    example: dict
    # For each input, the names of its symbolic axes.
    axes: dict
    outputs: list


def text_encoder(repository):
    model = transformers.AutoModel.from_pretrained(repository)
    example = inputs.batch_of(inputs.sentence(12), 2)
    network = Wrapper(model, lambda model, tokens, mask: model(tokens, mask).last_hidden_state)
    return Recipe(network, example, {name: {0: "batch", 1: "length"} for name in example}, ["states"])


def vit():
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    network = Wrapper(model, lambda model, image: model(image).logits)
    return Recipe(network, inputs.batch_of(inputs.image(3, 224, 224), 2), {"image": {0: "batch"}}, ["logits"])


def resnet18():
    import timm

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    example = inputs.batch_of(inputs.image(3, 96, 128), 2)
    return Recipe(Wrapper(model, type(model).forward), example, {"image": ANY_IMAGES}, ["logits"])


def detr():
    def detect(model, image):
        logits, places = model(image)[:2]
        scores, labels = logits.softmax(-1)[..., :-1].max(-1)
        height, width = image.shape[2:]
        x, y, across, down = places.unbind(-1)
        boxes = torch.stack([x * width, y * height, across * width, down * height], -1)
        kept = scores > 0.7
        corners = torchvision.ops.box_convert(boxes[kept], "cxcywh", "xyxy")
        return logits, places, corners, scores[kept], labels[kept]

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    example = inputs.batch_of(inputs.image(3, 256, 320), 2)
    outputs = ["logits", "places", "boxes", "scores", "labels"]
    return Recipe(Wrapper(model, detect), example, {"image": ANY_IMAGES}, outputs)


def mtcnn():
    """Its first two stages: one proposes faces at two scales, and the other judges their crops."""
    from facenet_pytorch import PNet, RNet

    def refined(boxes, shifts):
        return boxes + shifts * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)

    def propose(network, image, shrink):
        shifts, odds = network(torch.nn.functional.avg_pool2d(image, shrink))
        rows, columns = torch.nonzero(odds[0, 1] > 0.3, as_tuple=True)
        corners = 2.0 * torch.stack([columns, rows], 1)
        boxes = refined(torch.cat([corners, corners + 12], 1) * shrink, shifts[0][:, rows, columns].T)
        return boxes, odds[0, 1][rows, columns]

    def detect(stages, image):
        proposals = [propose(stages[0], image, shrink) for shrink in (2, 3)]
        boxes, scores = map(torch.cat, zip(*proposals, strict=True))
        boxes = boxes[torchvision.ops.nms(boxes, scores, 0.7)]
        if torch.compiler.is_exporting():
            torch._check(boxes.shape[0] > 0)
        regions = torch.nn.functional.pad(boxes, (1, 0))
        shifts, odds = stages[1](torchvision.ops.roi_align(image, regions, 24, sampling_ratio=2))
        is_face = odds[:, 1] > 0.7
        boxes, scores = refined(boxes, shifts)[is_face], odds[:, 1][is_face]
        kept = torchvision.ops.nms(boxes, scores, 0.7)
        return boxes[kept], scores[kept]

    example = {"image": samples.pixels(["astronaut"], 144, 160, 127.5, 127.5)}
    network = Wrapper(torch.nn.ModuleList([PNet(), RNet()]), detect)
    return Recipe(network, example, {"image": {2: "height", 3: "width"}}, ["boxes", "scores"])


def whisper_encoder():
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    network = Wrapper(model, lambda model, features: model(features).last_hidden_state)
    return Recipe(
        network,
        inputs.batch_of(inputs.spectrogram(80, 3000), 2),
        {"input_features": {0: "batch"}},
        ["states"],
    )


def whisper_decoder():
    def decode(model, tokens, audio):
        return model(
            encoder_outputs=(audio,),
            decoder_input_ids=tokens,
            decoder_attention_mask=torch.ones_like(tokens),
            use_cache=False,
        ).logits

    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    example = {"tokens": torch.ones(2, 5, dtype=torch.int64), "audio": torch.zeros(2, 1500, 384)}
    return Recipe(
        Wrapper(model, decode),
        example,
        {"tokens": {0: "batch", 1: "length"}, "audio": {0: "batch"}},
        ["logits"],
    )


def gpt2():
    def step(model, tokens, *past):
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(tokens, past_key_values=cache, use_cache=True).logits
        return logits[:, -1], *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    model = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2")
    past = {f"past_{index}": torch.zeros(1, 12, 5, 64) for index in range(24)}
    return Recipe(
        Wrapper(model, step),
        {"tokens": torch.ones(1, 3, dtype=torch.int64), **past},
        {"tokens": {1: "length"}} | {name: {2: "earlier"} for name in past},
        ["logits", *(f"present_{index}" for index in range(24))],
    )


def flan_t5():
    def answer(model, tokens, begun):
        return model(tokens, decoder_input_ids=begun, use_cache=False).logits

    model = transformers.T5ForConditionalGeneration.from_pretrained("google/flan-t5-base")
    example = {"tokens": torch.ones(1, 9, dtype=torch.int64), "answer": torch.ones(1, 5, dtype=torch.int64)}
    return Recipe(
        Wrapper(model, answer), example, {"tokens": {1: "asked"}, "answer": {1: "said"}}, ["logits"]
    )


RECIPES = {
    "minilm": lambda: text_encoder("sentence-transformers/all-MiniLM-L6-v2"),
    "bert": lambda: text_encoder("google-bert/bert-base-uncased"),
    "vit": vit,
    "resnet18": resnet18,
    "detr-detections": detr,
    "mtcnn": mtcnn,
    "whisper-encoder": whisper_encoder,
    "whisper-decoder": whisper_decoder,
    "gpt2": gpt2,
    "flan-t5": flan_t5,
}


def export(model, exporter, path):
    network, example, axes, outputs = RECIPES[model]()
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes[name] for name in example),)}
    else:
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    partial = path.with_suffix(".partial")
    arguments = tuple(map(torch.as_tensor, example.values()))
    with torch.no_grad():
        torch.onnx.export(
            network.eval(),
            arguments,
            str(partial),
            input_names=list(example),
            output_names=outputs,
            **options,
        )
    partial.rename(path)


if __name__ == "__main__":
    export(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
