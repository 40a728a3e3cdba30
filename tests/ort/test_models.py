"""Whole models on the provider, with no node left to the CPU."""

import numpy as np
import pytest

from benchmarks.processes import ROOT
from benchmarks.store import ModelFiles
from examples.demo import imagenet, resnet
from tests.ort.sessions import assert_like_the_cpu, open_session

pytestmark = pytest.mark.slow


def test_resnet_50(tmp_path):
    resnet.write_resnet("timm/resnet50.a1_in1k", path := tmp_path / "model.onnx")
    assert_like_the_cpu(open_session(path), path, {resnet.INPUT_NAME: imagenet.photograph(resnet.IMAGE_SIZE)})


def test_unet():
    files = ModelFiles(ROOT / "build/benchmarks/work", "unet256")
    files.export(1)
    feed = {path.stem: np.load(path) for path in files.input_folder(1).glob("*.npy")}
    assert_like_the_cpu(open_session(files.onnx), files.onnx, feed)
