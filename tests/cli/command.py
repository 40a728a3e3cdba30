"""Calls the built executables as a user does. CLARION_COMMAND names the `clarion` to test."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

Array = NDArray[Any]
Process = subprocess.CompletedProcess[str]

ROOT = Path(__file__).parents[2]
CLARION = Path(os.environ.get("CLARION_COMMAND", ROOT / "build/release/bin/clarion")).resolve()

# y = x + count, one step at a time.
COUNT_UP = """(int64 count, float[1] x) => (float[1] y) {
    y = Loop(count, "", x) <body = step (int64 index, bool goes, float[1] a) => (bool goes_on, float[1] b) {
        goes_on = Identity(goes)
        one = Constant<value_float = 1.0>()
        b = Add(a, one)
    }>
}"""
ENDLESS = 1 << 62


def call(executable: str, *arguments: str | Path, stdin: str = "") -> Process:
    command = [CLARION.with_name(executable), *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300, check=False)


def failure_of(*arguments: str | Path) -> str:
    """The message of a call of `clarion` that must fail with status 1."""
    process = call("clarion", *arguments)
    assert process.returncode == 1, process.stdout + process.stderr
    return process.stderr


def read_outputs(folder: Path) -> list[Array]:
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


def outputs_of(model: Path, *arguments: str | Path, symbolic: bool = False) -> list[Array]:
    """Runs a model. `clarion run` pins the shapes; the benchmark runner leaves them symbolic."""
    folder = model.parent / "outputs"
    for stale in folder.glob("*.npy"):
        stale.unlink()
    command = ["clarion_benchmark"] if symbolic else ["clarion", "run"]
    process = call(*command, model, "--output-dir", folder, *arguments)
    assert process.returncode == 0, process.stderr
    return read_outputs(folder)


def input_arguments(folder: Path, inputs: Mapping[str, Array]) -> list[str]:
    """Saves the arrays, and gives the --input options for them."""
    arguments = []
    for index, (name, array) in enumerate(inputs.items()):
        np.save(folder / f"input_{index}.npy", array)
        arguments += ["--input", f"{name}={folder / f'input_{index}.npy'}"]
    return arguments


def parse_model(graph: str, opset: int = 17) -> onnx.ModelProto:
    """A model from the signature and body of a graph in ONNX's text syntax."""
    domains = f'"": {opset}' + (', "com.microsoft": 1' if "com.microsoft" in graph else "")
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]> graph {graph}")


def save_model(folder: Path, model: onnx.ModelProto | str) -> Path:
    path = folder / "model.onnx"
    onnx.save(parse_model(model) if isinstance(model, str) else model, path)
    return path


def identity_model(folder: Path, tensor_type: str) -> Path:
    """A model that gives back its input, and so shows what the command read from a file."""
    return save_model(folder, f"({tensor_type} x) => ({tensor_type} y) {{ y = Identity(x) }}")
