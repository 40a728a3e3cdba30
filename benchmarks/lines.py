"""Times operators that work along one long line, at growing lengths, beside ONNX Runtime on the CPU.

Usage: python -m benchmarks.lines [LENGTH...] [OPERATOR...]    with the package clarion on the path.

The device is CLARION_DEVICE. The beginning of an operator's name is enough.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import clarion
from benchmarks.timing import device_milliseconds, median_milliseconds

# Squares of side 100 that are strewn over a square of side 1,000.
SUPPRESSION = """
    axes = Constant<value = int64[2] {0, 2}>()  across = Unsqueeze(x, axes)
    rest = Floor(across)  part = Sub(across, rest)
    far = Constant<value = float {1000}>()  down = Mul(part, far)
    low = Concat<axis = 2>(across, down)  side = Constant<value = float {100}>()  high = Add(low, side)
    boxes = Concat<axis = 2>(low, high)
    lists = Constant<value = int64[2] {0, 1}>()  line = Unsqueeze(x, lists)
    period = Constant<value = float {0.03125}>()  scores = Mod<fmod = 1>(line, period)
    most = Constant<value = int64 {MOST}>()  bound = Constant<value = float {0.5}>()
    y = NonMaxSuppression(boxes, scores, most, bound)
"""
# Distinct places all over the line, since the factor is a prime.
SCATTER = """
    zero = Constant<value = int64 {0}>()  one = Constant<value = int64 {1}>()  size = Size(x)
    order = Range(zero, size, one)  prime = Constant<value = int64 {7919}>()  far = Mul(order, prime)
    places = Mod(far, size)  y = ScatterElements<reduction = "REDUCTION">(x, places, x)
"""
# A step for every tenth element.
LOOP = """
    size = Size(x)  ten = Constant<value = int64 {10}>()  steps = Div(size, ten)
    y = Loop<body = step (int64 i, bool going) => (bool on, float taken) {
        on = Identity(going)  taken = Gather(x, i)
    }>(steps, "")
"""

# Each makes y from a line x of floats. `whole` is x as integers.
OPERATORS = {
    "ReduceMean": "y = ReduceMean(x)",
    "ReduceSum of integers": "y = ReduceSum(whole)",
    "ArgMax": "y = ArgMax(x)",
    "LogSoftmax": "y = LogSoftmax(x)",
    "CumSum of integers": "axis = Constant<value = int64 {0}>()  y = CumSum(whole, axis)",
    "NonZero": "y = NonZero(whole)",
    "ScatterElements": SCATTER.replace("REDUCTION", "none"),
    "ScatterElements, adding": SCATTER.replace("REDUCTION", "add"),
    "ScatterElements, multiplying": SCATTER.replace("REDUCTION", "mul"),
    "TopK of all": "count = Shape(x)  best, y = TopK(x, count)",
    "Unique": "y = Unique(whole)",
    "NonMaxSuppression, 100 kept": SUPPRESSION.replace("MOST", "100"),
    "NonMaxSuppression, all kept": SUPPRESSION.replace("MOST", "1000000"),
    "Loop with a scan output": LOOP,
}


def measure(engine: clarion.Engine, nodes: str, length: int) -> str:
    header = f'<ir_version: 10, opset_import: ["": 18]> line (float[{length}] x) => ()'
    model = onnx.parser.parse_model(f"{header} {{ whole = Cast<to = 7>(x)  {nodes} }}")
    model.graph.output.add(name="y")
    inputs = {"x": np.random.default_rng(0).uniform(0, 1000, length).astype(np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "line.onnx")
        onnx.save(model, path)
        program = clarion.Program(engine, clarion.load_onnx(path))
        peer = partial(onnxruntime.InferenceSession(path).run, None, inputs)
    result, reference = clarion.Network(program).run(inputs)["y"], peer()[0]
    if nodes == OPERATORS["ReduceMean"]:  # ONNX Runtime's sum of millions of floats drifts.
        reference[...] = inputs["x"].mean(dtype=np.float64)
    np.testing.assert_allclose(
        result, reference, rtol=1e-4 if reference.dtype.kind == "f" else 0, strict=True
    )
    return f"{device_milliseconds(program, inputs):.3f} ({median_milliseconds(peer):.3f})"


def main(*arguments: str) -> None:
    lengths = [int(argument) for argument in arguments if argument.isdecimal()] or [10**4, 10**5, 10**6]
    wanted = tuple(argument for argument in arguments if not argument.isdecimal())
    if unknown := [word for word in wanted if not any(name.startswith(word) for name in OPERATORS)]:
        sys.exit(f"no operator is named {', '.join(unknown)}; there are {'; '.join(OPERATORS)}")
    engine = clarion.Engine()
    print(f"{engine.device.name}: ms, with ONNX Runtime's in brackets, for {lengths}")
    for name, nodes in OPERATORS.items():
        if name.startswith(wanted or ""):
            cells = [measure(engine, nodes, length) for length in lengths]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
