"""Runs an ONNX model with an operator that Clarion lacks, on the kernel that layers.xml describes."""

import tempfile
from pathlib import Path

import numpy as np
import onnx.parser

import clarion

MODEL = """
<ir_version: 10, opset_import: ["": 17, "example": 1]>
graph (float[1, 1, 2, 3] x) => (float[1, 1, 2, 3] y) {
    doubled = Add(x, x)
    bent = example.Snake<alpha = 0.5>(doubled)
    y = Relu(bent)
}
"""

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.onnx")
    onnx.save(onnx.parser.parse_model(MODEL), path)
    topology = clarion.load_onnx(path, custom_layers=Path(__file__).with_name("layers.xml"))

network = clarion.Network(clarion.Program(clarion.Engine(), topology))
print(*network.run(x=np.arange(-2, 4).reshape(1, 1, 2, 3))["y"].flat)
