"""Each example, run as a user would."""

import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import clarion
from examples.demo import imagenet, resnet
from tests.cli.command import CLARION, ROOT, parse_model, save_model

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(clarion.__file__).parents[1])}


def output_of(*command, **variables):
    return subprocess.check_output(command, env=ENVIRONMENT | variables, cwd=ROOT, text=True, timeout=600)


def numbers_in(text):
    return [float(word) for word in text.split()]


def test_the_c_program_finds_the_edges():
    expected = np.pad([[2, 1, 1, 2], [1, 0, 0, 1], [1, 0, 0, 1], [2, 1, 1, 2]], 1)
    assert numbers_in(output_of(CLARION.with_name("example_topology"))) == list(expected.flat)


def test_the_nv12_frame_shows_coffee(tmp_path):
    with (resources.files("skimage") / "data/coffee.png").open("rb") as file:
        planes = np.asarray(ImageOps.fit(Image.open(file), (224, 224)).convert("YCbCr"), np.float32)
    luma = 16 + planes[..., 0] * 219 / 255
    chroma = 128 + (planes[..., 1:].reshape(112, 2, 112, 2, 2).mean((1, 3)) - 128) * 224 / 255
    np.append(luma, chroma).round().astype(np.uint8).tofile(tmp_path / "frame.nv12")
    resnet.write_resnet("timm/resnet18.a1_in1k", tmp_path / "model.onnx")
    printed = output_of(
        CLARION.with_name("example_nv12_queue"), tmp_path / "model.onnx", tmp_path / "frame.nv12"
    )
    assert imagenet.class_names()[int(printed.removeprefix("class "))] == "espresso"


def test_the_custom_kernel_bends_its_input():
    doubled = 2 * np.arange(-2, 4)
    expected = np.maximum(doubled + 2 * np.sin(doubled / 2) ** 2, 0)
    assert numbers_in(output_of(sys.executable, "examples/custom_kernel/run.py")) == pytest.approx(
        expected, 1e-5
    )


def test_the_average_carries_over():
    assert numbers_in(output_of(sys.executable, "examples/state.py")) == [4, 6, 7, 7.5, 4]


@pytest.mark.slow
def test_two_ray_actors_give_the_results_of_one_process(tmp_path):
    model = save_model(tmp_path, parse_model("(float[n, 7] x) => (float[n, 7] y) { y = Softmax(x) }"))
    items = np.random.default_rng(0).standard_normal((100, 7), np.float32)
    np.save(tmp_path / "items.npy", items)
    # In namespaces of its own, the cluster can reach nothing but loopback, and ends with the script.
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    isolated += ["sh", "-c", 'ip link set lo up && unset RAY_ADDRESS && "$@"', "sh"]
    # With this file, Ray does not ask which cloud it is on. With the second switch, it stays on 127.0.0.1.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    switches = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    files = [model, tmp_path / "items.npy", tmp_path / "results.npy"]
    example = [sys.executable, "examples/ray_batches.py", *files, "--actors=2", "--batch-size=8"]
    output_of(*isolated, *example, HOME=str(tmp_path), **switches)
    np.testing.assert_array_equal(np.load(files[-1]), clarion.Model(model).run(x=items)["y"])
