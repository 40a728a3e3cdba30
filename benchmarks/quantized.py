"""Times a workload as ONNX Runtime quantises it, beside its float form, on CLARION_DEVICE.

Usage: python -m benchmarks.quantized [WORKLOAD] [PRECISION] [WORK_FOLDER]
with PyTorch and the package clarion on the path. The precision is that of the float form. A model of
images is quantised to QDQ and to QOperator, and any other dynamically.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization

import clarion
from benchmarks.accuracy import TOLERANCES, require_close, worst_error
from benchmarks.inputs import Array, Inputs, batch_of
from benchmarks.store import ModelFiles
from benchmarks.timing import device_milliseconds
from benchmarks.workloads import MODELS, parse_workload


class Calibration:
    def __init__(self, samples: Iterable[Inputs]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Inputs | None:
        return next(self.samples, None)


def quantize(model: Path, form: str, samples: Iterable[Inputs]) -> Path:
    """`form` is QDQ, QOperator or dynamic. The activations have the type that ONNX Runtime advises for it."""
    path = model.with_name(f"{form}.onnx")
    if form == "dynamic":
        quantization.quantize_dynamic(model, path)
    else:
        activations = quantization.QuantType["QInt8" if form == "QDQ" else "QUInt8"]
        calibration, format_ = Calibration(samples), quantization.QuantFormat[form]
        quantization.quantize_static(
            model, path, calibration, format_, per_channel=True, activation_type=activations
        )
    return path


def literal_result(model: Path, inputs: Inputs) -> Array:
    """ONNX Runtime's without its fused 8-bit kernels, which saturate on some processors."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return np.asarray(onnxruntime.InferenceSession(model, options).run(None, inputs)[0])


def main(name: str = "bert-32", precision: str = "f16", work_folder: str = "build/benchmarks/work") -> None:
    workload = parse_workload(name)
    files = ModelFiles(Path(work_folder), workload.model)
    files.export(workload.batch)
    inputs, reference = workload.inputs(), np.load(files.reference(workload.batch))
    engine = clarion.Engine()

    def report(path: Path, precision: str, tolerance: float) -> None:
        shapes = {name: array.shape for name, array in inputs.items()}
        program = clarion.Program(engine, clarion.load_onnx(path), precision=precision, shapes=shapes)
        result = clarion.Network(program).run(inputs)["output"]
        require_close(result, reference, tolerance)
        time, error = device_milliseconds(program, inputs), worst_error(result, reference)
        print(f"{path.stem} in {precision}: {time:.3f} ms, error {error:.3g} of at most {tolerance:.3g}")

    print(f"{name} on {engine.device.name}")
    report(files.onnx, precision, TOLERANCES[precision])
    for form in ["QDQ", "QOperator"] if "image" in inputs else ["dynamic"]:
        path = quantize(files.onnx, form, [batch_of(MODELS[workload.model], 8)])
        report(path, "model", 1.1 * worst_error(literal_result(path, inputs), reference))


if __name__ == "__main__":
    main(*sys.argv[1:])
