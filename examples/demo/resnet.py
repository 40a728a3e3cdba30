"""Writes one of timm's pretrained ResNets as an ordinary ONNX file, without PyTorch.

Usage: python3 -m examples.demo.resnet timm/resnet18.a1_in1k resnet18.onnx [--f16-weights]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

INPUT_NAME = "image"
IMAGE_SIZE = 224


class ResNetWriter:
    """Reads the architecture off the names and shapes of the weights."""

    def __init__(self, weights: dict[str, NDArray[Any]], f16_weights: bool) -> None:
        self.weights = weights
        self.f16_weights = f16_weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def model(self) -> onnx.ModelProto:
        value = self.relu(self.normalised_convolution("conv1", "bn1", INPUT_NAME, stride=2))
        value = self.node("MaxPool", "maxpool", [value], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            index = 0
            while f"layer{stage}.{index}.conv1.weight" in self.weights:
                value = self.block(
                    f"layer{stage}.{index}", value, stride=2 if stage > 1 and index == 0 else 1
                )
                index += 1
        value = self.node("Flatten", "flatten", [self.node("GlobalAveragePool", "pool", [value])])
        logits = self.node(
            "Gemm", "logits", [value, self.weight("fc.weight"), self.weight("fc.bias")], transB=1
        )

        classes = len(self.weights["fc.bias"])
        graph = helper.make_graph(
            self.nodes,
            "resnet",
            [
                helper.make_tensor_value_info(
                    INPUT_NAME, TensorProto.FLOAT, ["batch", 3, IMAGE_SIZE, IMAGE_SIZE]
                )
            ],
            [helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["batch", classes])],
            self.initializers,
        )
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])

    def block(self, name: str, source: str, stride: int) -> str:
        """A basic block has two convolutions and a bottleneck three. The first 3 x 3 one has the stride."""
        depth = 3 if f"{name}.conv3.weight" in self.weights else 2
        value = source
        for index in range(1, depth + 1):
            step = stride if index == depth - 1 else 1
            value = self.normalised_convolution(f"{name}.conv{index}", f"{name}.bn{index}", value, step)
            if index < depth:
                value = self.relu(value)
        if f"{name}.downsample.0.weight" in self.weights:
            source = self.normalised_convolution(
                f"{name}.downsample.0", f"{name}.downsample.1", source, stride
            )
        return self.relu(self.node("Add", f"{name}.add", [value, source]))

    def normalised_convolution(self, name: str, norm_name: str, source: str, stride: int) -> str:
        size = self.weights[f"{name}.weight"].shape[-1]
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        value = self.node("Conv", name, [source, self.weight(f"{name}.weight")], **window)
        parts = [
            self.weight(f"{norm_name}.{part}") for part in ["weight", "bias", "running_mean", "running_var"]
        ]
        return self.node("BatchNormalization", norm_name, [value, *parts])

    def relu(self, source: str) -> str:
        return self.node("Relu", f"{source}.relu", [source])

    def weight(self, name: str) -> str:
        """Vectors stay in f32: they are small, and a variance can lie outside the range of f16."""
        array = self.weights[name]
        if self.f16_weights and array.ndim > 1:
            self.initializers.append(numpy_helper.from_array(array.astype(np.float16), f"{name}.f16"))
            return self.node("Cast", name, [f"{name}.f16"], to=TensorProto.FLOAT)
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def node(self, operator: str, name: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name


def write_resnet(repository: str, path: Path, f16_weights: bool = False) -> None:
    """With `f16_weights` the file is half the size. The model still computes in f32."""
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(ResNetWriter(weights, f16_weights).model(), path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Writes one of timm's pretrained ResNets as an ONNX file.")
    parser.add_argument("repository", help="timm/resnet18.a1_in1k or timm/resnet50.a1_in1k")
    parser.add_argument("path", type=Path)
    parser.add_argument("--f16-weights", action="store_true", help="halve the file; it still computes in f32")
    write_resnet(**vars(parser.parse_args()))
