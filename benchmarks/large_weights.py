"""Runs a model with gigabytes of external weights on CLARION_DEVICE, and watches the host's own memory.

Usage: python -m benchmarks.large_weights [GIGABYTES] [saved]    with onnx and clarion on the path.
With `saved`, it also saves the model and opens that file. The files are written to the temporary folder.
"""

import contextlib
import math
import re
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

import clarion
from benchmarks.accuracy import TOLERANCES, require_close
from benchmarks.inputs import Array

WIDTH = 4096
LAYER_BYTES = 4 * WIDTH * WIDTH


def write_model(path: Path, layers: int, x: Array) -> Array:
    """Writes layers of x += x @ W, each with weights of its own, and gives their result."""
    values = np.random.default_rng(0).standard_normal(WIDTH * WIDTH + layers, np.float32)
    values /= math.sqrt(WIDTH * layers)
    nodes, tensors = [], []
    with path.with_name("weights").open("wb") as file:
        for layer in range(layers):
            tensor = onnx.TensorProto(name=f"w{layer}", data_type=onnx.TensorProto.FLOAT, dims=[WIDTH, WIDTH])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": file.tell(), "length": LAYER_BYTES}.items():
                tensor.external_data.add(key=key, value=str(value))
            tensors.append(tensor)
            nodes.append(onnx.helper.make_node("MatMul", [f"x{layer}", tensor.name], [f"p{layer}"]))
            nodes.append(onnx.helper.make_node("Add", [f"x{layer}", f"p{layer}"], [f"x{layer + 1}"]))
            weights = values[layer : layer + WIDTH * WIDTH].reshape(WIDTH, WIDTH)
            file.write(weights.data)
            x = x + x @ weights
    first, last = (
        onnx.helper.make_tensor_value_info(f"x{layer}", onnx.TensorProto.FLOAT, x.shape)
        for layer in (0, layers)
    )
    graph = onnx.helper.make_graph(nodes, "layers", [first], [last], tensors)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
    return x


def anonymous_bytes() -> int:
    """On a CPU, the device's memory is among them."""
    sizes = re.findall(r"^Anonymous:\s+(\d+) kB", Path("/proc/self/smaps").read_text(), re.MULTILINE)
    return 1024 * sum(map(int, sizes))


@contextlib.contextmanager
def watched(title: str) -> Iterator[None]:
    samples, ended = [anonymous_bytes()], threading.Event()

    def sample() -> None:
        while not ended.wait(0.1):
            samples.append(anonymous_bytes())

    began = time.perf_counter()
    threading.Thread(target=sample, daemon=True).start()
    yield
    ended.set()
    growth = (max(*samples, anonymous_bytes()) - samples[0]) / 1e9
    print(f"{title}: {time.perf_counter() - began:.1f} s, {growth:.2f} GB more anonymous memory", flush=True)


def check(path: Path, x: Array, reference: Array) -> None:
    with watched(f"from {path.name} to a right result"):
        model = clarion.Model(path)
        [result] = model.run(x0=x).values()
        require_close(result, reference, TOLERANCES["f32"])
    engine = model.programs[0].engine
    held, peak = engine.statistics.allocated_bytes / 1e9, engine.statistics.peak_bytes / 1e9
    print(f"{engine.device.name} holds {held:.2f} GB, and held at most {peak:.2f} GB", flush=True)


def main(gigabytes: str = "16", saved: str = "") -> None:
    x = np.random.default_rng(1).standard_normal((2, WIDTH), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        reference = write_model(path, math.ceil(float(gigabytes) * 1e9 / LAYER_BYTES), x)
        check(path, x, reference)
        if saved:
            with watched("saving"):
                clarion.load_onnx(path).save(path.with_suffix(".clarion"))
            check(path.with_suffix(".clarion"), x, reference)


if __name__ == "__main__":
    main(*sys.argv[1:])
