"""Fixtures for whole models. CLARION_COMMAND names the `clarion` to test; the runner lies beside it."""

import functools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.processes import ROOT
from benchmarks.store import ModelFiles
from clarion import Model, ort
from examples.demo.resnet import write_resnet
from tests.ort.sessions import open_session


@pytest.fixture(scope="session")
def clarion():
    return Path(os.environ.get("CLARION_COMMAND", ROOT / "build/release/bin/clarion")).resolve()


@pytest.fixture(scope="session")
def runner(clarion):
    return clarion.with_name("clarion_benchmark")


@pytest.fixture(scope="session")
def seeded():
    """Exports one of the benchmark's models, with inputs and PyTorch's reference at a batch size."""

    @functools.cache
    def export(model, batch, exporter="torchscript"):
        files = ModelFiles(ROOT / "build/benchmarks/work", model, exporter)
        files.export(batch)
        return files

    return export


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """Writes one of timm's ResNets as an ONNX file."""

    @functools.cache
    def write(name, f16_weights=False):
        path = tmp_path_factory.mktemp(name) / "model.onnx"
        write_resnet(f"timm/{name}.a1_in1k", path, f16_weights)
        return path

    return write


@pytest.fixture(params=["Model", "provider"])
def front_end(request):
    """Opens a model as a function from its inputs to its outputs. The provider must take every node."""

    def as_model(path):
        model = Model(path)
        return lambda inputs: list(model.run(inputs).values())

    if request.param == "Model":
        return as_model
    try:
        ort.get_library_path()
    except FileNotFoundError as error:
        pytest.skip(str(error))
    return lambda path: functools.partial(open_session(path).run, None)


@pytest.fixture
def execute(tmp_path):
    """Runs a command that takes a model and inputs, in f32. Returns its first output and what it printed."""

    def run(command, model, inputs):
        arguments = [*command, model, "--device", "cpu", "--precision", "f32", "--output-dir", tmp_path]
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", array)
            arguments += ["--input", f"{name}={tmp_path / name}.npy"]
        printed = subprocess.check_output(arguments, text=True, timeout=1800)
        return np.load(tmp_path / "output_0.npy"), printed

    return run
