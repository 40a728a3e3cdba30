"""Whole models on the provider, with no node left to the CPU."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from benchmarks.processes import ROOT
from benchmarks.store import ModelFiles
from examples.demo import imagenet, resnet
from tests.ort.sessions import assert_like_the_cpu, open_session

pytestmark = pytest.mark.slow


def test_resnet_50(tmp_path):
    resnet.write_resnet("timm/resnet50.a1_in1k", path := tmp_path / "model.onnx")
    assert_like_the_cpu(open_session(path), path, {resnet.INPUT_NAME: imagenet.photograph(resnet.IMAGE_SIZE)})


def test_minilm():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    sentences = [np.random.default_rng(0).integers(1000, 20000, shape) for shape in [(1, 9), (2, 13)]]
    feeds = (
        {"input_ids": ids, "attention_mask": ids % 5 // 4 ^ 1, "token_type_ids": 0 * ids} for ids in sentences
    )
    assert_like_the_cpu(open_session(path), path, *feeds)


def test_unet():
    files = ModelFiles(ROOT / "build/benchmarks/work", "unet256")
    files.export(1)
    feed = {path.stem: np.load(path) for path in files.input_folder(1).glob("*.npy")}
    assert_like_the_cpu(open_session(files.onnx), files.onnx, feed)
