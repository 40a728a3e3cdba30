"""Where pretrained models come from. What has to be made is made once, and kept in build/models."""

import os
import subprocess
import tempfile
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download

from benchmarks.processes import ROOT, python_module

PACKAGES = ROOT / "build/packages/models"
MODELS = ROOT / "build/models"


def packaged(path):
    return PACKAGES / path


def published(repository, path):
    return Path(hf_hub_download(repository, path))


def run_exporter(packages, *command):
    environment = os.environ | {"PYTHONPATH": str(packages)}
    subprocess.run(python_module(*command), cwd=ROOT, env=environment, check=True, timeout=1800)


def exported(model, exporter):
    path = MODELS / f"{model}-{exporter}.onnx"
    if not path.exists():
        MODELS.mkdir(exist_ok=True)
        run_exporter(PACKAGES, "tests.models.exports", model, exporter, path)
    return path


def by_optimum(repository, task, level):
    path = MODELS / f"{Path(repository).name}-{level}.onnx"
    if not path.exists():
        MODELS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=MODELS) as folder:
            command = ["optimum.commands.optimum_cli", "export", "onnx", "--library-name", "transformers"]
            options = ["--model", repository, "--task", task, "--optimize", level]
            run_exporter(ROOT / "build/packages/optimum", *command, *options, folder)
            Path(folder, "model.onnx").rename(path)
    return path


def centerface():
    """Its file declares the sizes that it was traced with, so its users make them symbolic."""
    model = onnx.load(packaged("deface/centerface.onnx"))
    ports = {"input.1": 3, "537": 1, "538": 2, "539": 2, "540": 10}
    for port in [*model.graph.input, *model.graph.output]:
        if port.name in ports:
            plane = ["height", "width"] if port.name == "input.1" else ["rows", "columns"]
            shape = ["batch", ports[port.name], *plane]
            port.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))
    MODELS.mkdir(exist_ok=True)
    onnx.save(model, path := MODELS / "centerface.onnx")
    return path
