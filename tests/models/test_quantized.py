"""Pretrained models that ONNX Runtime has quantised stay as close to their float form as they do there."""

import numpy as np
import pytest

import clarion
from benchmarks.accuracy import item_errors
from benchmarks.quantized import literal_result, quantize
from tests.models.samples import SENTENCES, pixels, tokens
from tests.models.sources import exported
from tests.onnx.reference import engine

pytestmark = pytest.mark.slow


def check(original, form, inputs):
    path, reference = quantize(original, form, [inputs]), literal_result(original, inputs)
    program = clarion.Program(engine(), clarion.load_onnx(path))
    result = next(iter(clarion.Network(program).run(inputs).values()))
    ours, theirs = (np.mean(item_errors(each, reference)) for each in (result, literal_result(path, inputs)))
    print(f"{form}: an error of {ours:.4f}, and of {theirs:.4f} in ONNX Runtime")
    assert ours <= 1.1 * theirs


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_resnet(form, pretrained):
    images = pixels(["astronaut", "chelsea", "coffee", "motorcycle_left"], 224, 224)
    check(pretrained("resnet50"), form, {"image": images})


def test_bert(tmp_path):
    (path := tmp_path / "bert.onnx").symlink_to(exported("bert", "torchscript"))
    inputs = tokens("google-bert/bert-base-uncased", SENTENCES)
    check(path, "dynamic", {name: inputs[name] for name in ("input_ids", "attention_mask")})
