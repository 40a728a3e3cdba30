"""Times each primitive at a usual size, and at ten and a hundred times that along each axis in turn.

Usage: python -m benchmarks.growth [NAME...]    with the package clarion on the path, on CLARION_DEVICE.

Every result is checked against ONNX Runtime. A step is too steep if it takes more than 1.5 times what the
growth of its work explains. benchmarks.generation times the primitives that only language models have.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import clarion
from benchmarks.accuracy import require_close
from benchmarks.inputs import Array
from benchmarks.timing import device_milliseconds


class Case(NamedTuple):
    """`inputs` and `nodes` are ONNX's text, with the names of `sizes` in angle brackets. They make y."""

    inputs: str
    nodes: str
    sizes: dict[str, int]
    # The sizes with whose square the arithmetic grows.
    squared: tuple[str, ...] = ()
    opset: int = 23


def of_matrix(nodes: str) -> Case:
    return Case("float[<rows>, <columns>] x", nodes, {"rows": 128, "columns": 768})


def of_image(nodes: str, more: str = "") -> Case:
    sizes = {"batch": 1, "channels": 32, "height": 56, "width": 56}
    return Case(f"float[<batch>, <channels>, <height>, <width>] x{more}", nodes, sizes)


def integers(name: str, *values: object) -> str:
    return f"{name} = Constant<value_ints = [{', '.join(map(str, values))}]>()"


def with_places(nodes: str) -> Case:
    inputs = "float[<lines>, <length>] x, int64[<lines>, <length>] places"
    return Case(inputs, nodes, {"lines": 16, "length": 2000})


def of_regions(nodes: str) -> Case:
    corners = f"""{integers("twice", 1, 2)}  starts = Tile(corner, twice)
        sides = Constant<value = float[4] {{20, 20, 40, 40}}>()  boxes = Add(starts, sides)
        {integers("count", "<regions>")}  images = ConstantOfShape<value = int64[1] {{0}}>(count)"""
    inputs = "float[1, <channels>, 56, 56] x, float[<regions>, 2] corner"
    return Case(inputs, f"{corners}  {nodes}", {"channels": 16, "regions": 32}, opset=21)


ONES = "one = Constant<value_float = 1.0>()  size = Shape<start = 1>(x)  ones = Expand(one, size)"

CASES = {
    "pointwise": of_matrix("y = Tanh(x)"),
    "reorder": of_matrix("y = Cast<to = 10>(x)"),
    "permute": of_matrix("y = Transpose(x)"),
    "slice": of_matrix(
        f"{integers('a', 1)} {integers('z', 1 << 30)} {integers('axis', 1)} {integers('step', 2)}"
        "y = Slice(x, a, z, axis, step)"
    ),
    "concat": of_matrix("y = Concat<axis = 1>(x, x)"),
    "broadcast": of_matrix(f"{integers('shape', 2, 1, 1)}  y = Expand(x, shape)"),
    "pad": of_matrix(f"{integers('pads', 1, 2, 3, 4)}  y = Pad(x, pads)"),
    "range": of_matrix("y = Trilu(x)"),
    "gather": with_places("y = GatherElements<axis = 1>(x, places)"),
    "reduce_rows": of_matrix(f"{integers('axes', 1)}  y = ReduceSum(x, axes)"),
    "reduce_columns": of_matrix(f"{integers('axes', 0)}  y = ReduceMax(x, axes)"),
    "cumulate": of_matrix("axis = Constant<value_int = 1>()  y = CumSum(x, axis)"),
    "top_indices": of_matrix(f"{integers('count', 10)}  y, places = TopK(x, count)"),
    "softmax": of_matrix("y = Softmax(x)"),
    "normalize": of_matrix(f"{ONES}  y = LayerNormalization(x, ones)"),
    "rms_normalize": of_matrix(f"{ONES}  y = RMSNormalization(x, ones)"),
    "scatter": with_places("y = ScatterElements<axis = 1>(x, places, x)"),
    "scatter_add": with_places('y = ScatterElements<axis = 1, reduction = "add">(x, places, x)'),
    "matmul": Case(
        "float[<batch>, <rows>, <depth>] x, float[<batch>, <depth>, <columns>] w",
        "y = MatMul(x, w)",
        {"batch": 2, "rows": 128, "depth": 256, "columns": 256},
    ),
    "wide_matmul": Case(
        "uint8[<rows>, <depth>] x, uint8[<depth>, <columns>] w",
        "y = MatMulInteger(x, w)",
        {"rows": 128, "depth": 256, "columns": 256},
    ),
    "convolution": of_image("y = Conv<pads = [1, 1, 1, 1]>(x, w)", ", float[32, <channels>, 3, 3] w"),
    "depthwise": of_image("y = Conv<group = <channels>>(x, w)", ", float[<channels>, 1, 3, 3] w"),
    "pooling": of_image("y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(x)"),
    "resample": of_image(
        'scales = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()  y = Resize<mode = "linear">(x, "", scales)'
    ),
    "grid_sample": of_image("y = GridSample(x, grid)", ", float[<batch>, <height>, <width>, 2] grid"),
    "roi_align": of_regions("y = RoiAlign<output_height = 7, output_width = 7>(x, boxes, images)"),
    "roi_pool": of_regions(
        f"{integers('pads', 0, 1, 0, 0)}  rois = Pad(boxes, pads)"
        "y = MaxRoiPool<pooled_shape = [7, 7]>(x, rois)"
    ),
    "attention": Case(
        "float[<batch>, 2, <queries>, <head>] q, float[<batch>, 2, <keys>, <head>] k",
        "y = Attention(q, k, k)",
        {"batch": 1, "queries": 128, "keys": 128, "head": 64},
    ),
    "recurrent": Case(
        "float[<steps>, <batch>, 16] x, float[1, <hidden>, 16] w, float[1, <hidden>, <hidden>] r",
        """damping = Constant<value_float = <hidden>.0>()  calm = Div(r, damping)
           y = RNN<hidden_size = <hidden>>(x, w, calm)""",
        {"steps": 50, "batch": 4, "hidden": 24},
        squared=("hidden",),
    ),
    "suppress": Case(
        "float[1, <boxes>, 4] x, float[1, <classes>, <boxes>] scores",
        f"""{integers("most", 100)}  bound = Constant<value_floats = [0.5]>()
            y = NonMaxSuppression(x, scores, most, bound)""",
        {"boxes": 1000, "classes": 2},
    ),
}

FACTORS = [1, 10, 100]
ALLOWANCE = 1.5
# Of the usual time for sampling. Factors of ten need little precision.
TIME_SHARE = 0.2


def random_input(port: onnx.ValueInfoProto, seed: int) -> Array:
    """Each line of indices has every place once."""
    tensor = port.type.tensor_type
    values = np.random.default_rng(seed).standard_normal(
        [size.dim_value for size in tensor.shape.dim], np.float32
    )
    if tensor.elem_type == onnx.TensorProto.INT64:
        return values.argsort()
    return values if tensor.elem_type == onnx.TensorProto.FLOAT else (abs(values) * 30).astype(np.uint8)


def milliseconds(engine: clarion.Engine, case: Case, sizes: dict[str, int]) -> float:
    header = f'<ir_version: 11, opset_import: ["": {case.opset}]>'
    text = f"{header} growth ({case.inputs}) => () {{ {case.nodes} }}"
    for name, size in sizes.items():
        text = text.replace(f"<{name}>", str(size))
    model = onnx.parser.parse_model(text)
    model.graph.output.add(name="y")
    inputs = {port.name: random_input(port, seed) for seed, port in enumerate(model.graph.input)}
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "growth.onnx"))
        program = clarion.Program(engine, clarion.load_onnx(path))
        (reference,) = onnxruntime.InferenceSession(path).run(None, inputs)
    require_close(clarion.Network(program).run(inputs)["y"][None], reference[None], 1e-4)
    return device_milliseconds(program, inputs, TIME_SHARE)


def rows(engine: clarion.Engine, name: str) -> Iterator[tuple[str, bool]]:
    """A row of the table for each axis, and whether it is too steep."""
    case = CASES[name]
    usual = milliseconds(engine, case, case.sizes)
    for axis, size in case.sizes.items():
        grown = [case.sizes | {axis: size * factor} for factor in FACTORS[1:]]
        times = [usual, *(milliseconds(engine, case, sizes) for sizes in grown)]
        steepest = max(larger / smaller for smaller, larger in pairwise(times))
        is_too_steep = steepest > ALLOWANCE * (100 if axis in case.squared else 10)
        cells = [name, f"{axis} from {size}", *(f"{time:.3f}" for time in times), f"{steepest:.1f}"]
        yield f"| {' | '.join(cells)}{' TOO STEEP' if is_too_steep else ''} |", is_too_steep


def main(*names: str) -> int:
    if unknown := set(names) - CASES.keys():
        sys.exit(f"no case is named {', '.join(sorted(unknown))}; there are {', '.join(CASES)}")
    engine, too_steep = clarion.Engine(), 0
    print(f"{engine.device.name}: ms at {FACTORS} times the size, and the steepest step")
    for name in names or CASES:
        for row, is_too_steep in rows(engine, name):
            print(row, flush=True)
            too_steep += is_too_steep
    return int(too_steep > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
