"""Times BERT-base, quantised dynamically by ONNX Runtime, beside its float form, on CLARION_DEVICE.

Usage: python -m benchmarks.quantized [BATCH] [PRECISION] [WORK_FOLDER]
with PyTorch and the package clarion on the path. The precision is that of the float form.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.quantization import quantize_dynamic

import clarion
from benchmarks.accuracy import TOLERANCES, require_close, worst_error
from benchmarks.store import ModelFiles
from benchmarks.timing import device_milliseconds


def main(batch: str = "32", precision: str = "f16", work_folder: str = "build/benchmarks/work") -> None:
    files = ModelFiles(Path(work_folder), "bert")
    files.export(int(batch))
    quantized = files.folder / "dynamic.onnx"
    quantize_dynamic(files.onnx, quantized)
    inputs = {name: np.load(path) for name, path in files.inputs(int(batch)).items()}
    reference = np.load(files.reference(int(batch)))

    # Its fused 8-bit kernels saturate on some processors.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    peer_error = worst_error(onnxruntime.InferenceSession(quantized, options).run(None, inputs)[0], reference)

    engine = clarion.Engine()
    shapes = {name: array.shape for name, array in inputs.items()}
    print(f"{engine.device.name}, batch {batch}. Quantised, ONNX Runtime has an error of {peer_error:.2g}")
    for path, chosen, tolerance in [
        (quantized, "model", 1.1 * peer_error),
        (files.onnx, precision, TOLERANCES[precision]),
    ]:
        program = clarion.Program(engine, clarion.load_onnx(path), precision=chosen, shapes=shapes)
        result = clarion.Network(program).run(inputs)["output"]
        require_close(result, reference, tolerance)
        milliseconds = device_milliseconds(program, inputs)
        print(f"{path.name} in {chosen}: {milliseconds:.3f} ms, error {worst_error(result, reference):.2g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
