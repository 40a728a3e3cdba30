"""compile and tune, and what a killed process leaves of their files."""

import random
import re
import subprocess
import time

import numpy as np
import onnx
import pytest

from tests.cli.command import CLARION, call, failure_of, input_arguments, outputs_of, parse_model, save_model

X = np.random.default_rng(0).normal(size=(24, 64)).astype(np.float32)


def product_model(folder, columns):
    weights = np.random.default_rng(1).normal(size=(64, columns)).astype(np.float32)
    proto = parse_model(f"(float[n, 64] x) => (float[n, {columns}] y) {{ [product] y = MatMul(x, w) }}")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return save_model(folder, proto), X @ weights


@pytest.fixture
def x(tmp_path, monkeypatch):
    monkeypatch.setenv("CLARION_CACHE_DIR", str(tmp_path / "cache"))
    return input_arguments(tmp_path, {"x": X})


def test_a_saved_program_stands_in_for_its_model(tmp_path, x):
    model, expected = product_model(tmp_path, 48)
    saved = tmp_path / "new" / "product.clarion"
    assert (
        call("clarion", "compile", model, "-o", saved, "--shape", "24x64", "--precision", "f16").returncode
        == 0
    )
    model.unlink()

    error = np.abs(outputs_of(saved, *x)[0] - expected).max()
    assert 1e-4 < error < 0.1, "it keeps its precision"
    np.testing.assert_allclose(outputs_of(saved, *x, "--precision", "f32")[0], expected, atol=1e-4)
    assert "is made up: f32[24, 64]" in call("clarion", "verify", saved).stderr
    assert "takes [24, 64]" in failure_of("run", saved, *input_arguments(tmp_path, {"x": X[:3]}))
    saved.write_bytes(saved.read_bytes()[:100])
    assert f"{saved}: it is cut off" in failure_of("run", saved, *x)


@pytest.mark.parametrize("option", ["--memory=svm", "--queue=multi", "--queue=out-of-order"])
def test_memory_and_queue_do_not_change_the_result(tmp_path, option):
    model, expected = product_model(tmp_path, 48)
    np.testing.assert_allclose(
        outputs_of(model, *input_arguments(tmp_path, {"x": X}), option)[0], expected, atol=1e-4
    )


def test_an_input_that_decides_a_shape(tmp_path):
    model = save_model(tmp_path, "(float[24, 64] x, int64[2] sizes) => (float[] y) { y = Reshape(x, sizes) }")
    inputs = input_arguments(tmp_path, {"x": X, "sizes": np.array([-1, 3])})
    np.testing.assert_array_equal(outputs_of(model, *inputs)[0], X.reshape(-1, 3), strict=True)


def test_later_programs_take_what_tuning_found(tmp_path, x):
    model, expected = product_model(tmp_path, 48)
    assert "tuning needs constant shapes" in failure_of("tune", model)
    process = call("clarion", "tune", model, *x, "--seconds", "0")
    assert process.returncode == 0, process.stderr
    trials = re.findall(r"'product' by (.*): \d", process.stderr)
    assert f"Trials: {len(trials)}, of which 0 " in process.stdout

    (stored,) = (tmp_path / "cache" / "tuning").glob("*.tsv")
    key, best = stored.read_text().rstrip("\n").split("\t")
    assert best in trials
    kernel = trials[-1].split()[0]
    for content, taken in [
        (f"{key}\t{trials[-1]}\n", kernel),
        (f"{key}\tabacus\n\0\t", trials[0].split()[0]),
    ]:
        stored.write_text(content)
        assert (
            f" by {taken}:" in call("clarion", "run", model, *x, "--trace=1", "--output-dir", tmp_path).stdout
        )
    np.testing.assert_allclose(outputs_of(model, *x)[0], expected, atol=1e-4)


def test_tuning_without_a_home_takes_the_folder_that_it_asks_for(tmp_path, x, monkeypatch):
    tune = ["tune", product_model(tmp_path, 48)[0], *x, "--seconds", "0"]
    # PoCL needs a folder of its own.
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    for name in ("HOME", "XDG_CACHE_HOME", "CLARION_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert "set CLARION_CACHE_DIR" in failure_of(*tune)
    monkeypatch.setenv("CLARION_CACHE_DIR", str(tmp_path / "cache"))
    assert call("clarion", *tune).returncode == 0
    assert list((tmp_path / "cache" / "tuning").glob("*.tsv"))


def kill_once_writing(arguments, folder, delay):
    """Says whether the process died with a file half written."""
    for stale in folder.glob("*.part"):
        stale.unlink()
    with subprocess.Popen([CLARION, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(folder.glob("*.part")):
            time.sleep(0.0001)
        time.sleep(delay)
        process.kill()
    return any(folder.glob("*.part"))


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_a_killed_process_damages_nothing(tmp_path, x, kills):
    model, expected = product_model(tmp_path, 1 << 16)
    saved, cache = tmp_path / "product.clarion", tmp_path / "cache"
    arguments = ["compile", model, "-o", saved, *x]
    assert call("clarion", *arguments).returncode == 0

    delays = random.Random(0)
    interrupted = 0
    # On a busy machine a write can end before its kill, so go on until one has not.
    for attempt in range(100):
        if attempt >= kills and interrupted > 0:
            break
        for entry in cache.glob("*-kernels"):
            entry.unlink()
        interrupted += kill_once_writing(arguments, cache, 0)
        interrupted += kill_once_writing(arguments, tmp_path, delays.uniform(0, 0.01))
        np.testing.assert_allclose(outputs_of(saved, *x)[0], expected, atol=1e-4)
    assert interrupted > 0
