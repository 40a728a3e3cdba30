"""Whole CNNs match ONNX Runtime, in an arena close to the smallest possible."""

import json
from typing import NamedTuple

import onnxruntime
import pytest

from benchmarks.accuracy import TOLERANCES, require_distinct_items, worst_error
from benchmarks.inputs import MakeItem, batch_of, image
from benchmarks.workloads import MODELS


class Network(NamedTuple):
    path: str
    make_item: MakeItem


@pytest.fixture(
    params=[
        "resnet18",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ["resnet50", "mobilenetv2", "unet256"]),
    ]
)
def network(request, pretrained, seeded):
    name = request.param
    if name.startswith("resnet"):
        return Network(pretrained(name), image(3, 224, 224))
    return Network(seeded(name, 2).onnx, MODELS[name])


def assert_matches_onnx_runtime(result, path, inputs):
    (reference,) = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)
    require_distinct_items(reference, TOLERANCES["f32"])
    assert result.dtype == reference.dtype
    assert worst_error(result, reference) <= TOLERANCES["f32"]


def test_matches_onnx_runtime(network, clarion, execute):
    inputs = batch_of(network.make_item, 3)
    result, _ = execute([clarion, "run"], network.path, inputs)
    assert_matches_onnx_runtime(result, network.path, inputs)


def test_weights_stored_in_f16_match_onnx_runtime(pretrained, clarion, execute):
    path = pretrained("resnet18", f16_weights=True)
    inputs = batch_of(image(3, 224, 224), 2)
    result, _ = execute([clarion, "run"], path, inputs)
    assert_matches_onnx_runtime(result, path, inputs)


def test_arena_is_close_to_the_live_tensors(network, runner, execute):
    _, printed = execute([runner], network.path, batch_of(network.make_item, 1))
    figures = json.loads(printed.splitlines()[-1])
    assert 0 < figures["arena_bytes"] <= 1.15 * figures["live_bytes"]
