"""Tiles, PNG files, progress and Ctrl-C on the command line."""

import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.cli.command import CLARION, ROOT, call, failure_of, outputs_of, read_outputs, save_model

RANDOM = np.random.default_rng(0)
DILATE = """(float[1, 3, h, w] x) => (float[1, 3, h, w] y) {
    y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)
}"""


def test_two_devices_turn_an_image_into_an_image_in_tiles(tmp_path):
    pixels = RANDOM.integers(0, 256, (70, 90, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "in.png")
    files = [save_model(tmp_path, DILATE), "--input", tmp_path / "in.png", "--output-dir", tmp_path, "--png"]
    process = call("clarion", "run", *files, "--memory-limit", "32KiB", "--also-device", "0")
    assert (process.returncode, process.stderr) == (0, "")
    assert [int(peak) <= 32 << 10 for peak in re.findall(r": (\d+) bytes", process.stdout)] == [True, True]
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(pixels, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1)
    )
    np.testing.assert_array_equal(Image.open(tmp_path / "output_0.png"), windows.max((-1, -2)))


def test_what_cannot_be_tiled_is_named(tmp_path):
    model = save_model(tmp_path, "(float[1, 3, h, w] x) => (float[1, 3, 1, 1] y) { y = GlobalMaxPool(x) }")
    np.save(tmp_path / "x.npy", np.ones((1, 3, 9, 9)))
    assert "'y': it cannot be tiled" in failure_of(
        "run", model, "--input", tmp_path / "x.npy", "--memory-limit", "1MB"
    )
    assert call("clarion", "run", model, "--also-device", "0").returncode == 2


def test_ctrl_c_at_the_progress_bar_stops_cleanly(tmp_path):
    # Tiles that hardly exceed their overlap make the run last for minutes.
    model = save_model(tmp_path, DILATE)
    np.save(tmp_path / "x.npy", np.ones((1, 3, 1500, 1500), np.uint8))
    terminal, its_end = pty.openpty()
    command = [
        CLARION,
        "run",
        model,
        "--input",
        tmp_path / "x.npy",
        "--output-dir",
        tmp_path,
        "--memory-limit",
        "400",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=its_end) as process:
        os.close(its_end)
        shown = b""
        while b"Running [" not in shown:
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        while b"clarion: the run was cancelled" not in shown:
            shown += os.read(terminal, 4096)
    os.close(terminal)
    assert process.returncode == 1
    assert read_outputs(tmp_path) == []


def test_a_custom_layer_is_given_by_its_file(tmp_path):
    model = save_model(tmp_path, "(float[3] x) => (float[3] y) { y = Snake(x) }")
    np.save(tmp_path / "x.npy", x := np.float32([1, -2, 3]))
    layers = ROOT / "examples/custom_kernel/layers.xml"
    (y,) = outputs_of(model, "--input", tmp_path / "x.npy", "--custom-layers", layers)
    assert y == pytest.approx(x + np.sin(x) ** 2, 1e-5)
