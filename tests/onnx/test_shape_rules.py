"""The corners of ONNX's shape rules, and exporters' shape arithmetic, with pinned and with symbolic sizes."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cli.command import parse_model, save_model
from tests.onnx.reference import assert_matches_onnx_runtime, noise

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)


@dataclass
class Case:
    graph: str
    # For each run, the shape of each input.
    runs: list[dict[str, tuple[int, ...]]]
    opset: int = 18


def slicing(*bounds: tuple[int, int, int]) -> str:
    """A graph with an output for each (start, end, step)."""
    outputs = ", ".join(f"float[] y{index}" for index in range(len(bounds)))
    nodes = "\n".join(
        f"""start{index} = Constant<value_ints = [{start}]>()
            end{index} = Constant<value_ints = [{end}]>()
            step{index} = Constant<value_ints = [{step}]>()
            y{index} = Slice(x, start{index}, end{index}, axes, step{index})"""
        for index, (start, end, step) in enumerate(bounds)
    )
    return f"(float[n] x) => ({outputs}) <int64[1] axes = {{0}}> {{ {nodes} }}"


CASES = {
    "SAME padding with stride 2 at odd and even sizes": Case(
        """(float[1, 2, h, w] x, float[3, 2, 3, 2] k) => (float[] upper, float[] lower, float[] pooled) {
            upper = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, k)
            lower = Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, k)
            pooled = MaxPool<auto_pad = "SAME_LOWER", strides = [2, 2], kernel_shape = [3, 3]>(x)
        }""",
        [{"x": (1, 2, 7, 6), "k": (3, 2, 3, 2)}, {"x": (1, 2, 8, 5), "k": (3, 2, 3, 2)}],
    ),
    "ceil_mode with the last window in the padding": Case(
        """(float[1, 2, n] x) => (float[] largest, float[] mean) {
            largest = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x)
            mean = AveragePool<kernel_shape = [3], strides = [3], pads = [1, 1], ceil_mode = 1,
                               count_include_pad = 1>(x)
        }""",
        [{"x": (1, 2, 5)}, {"x": (1, 2, 6)}],
        opset=22,
    ),
    "MatMul with a broadcast batch and with vectors": Case(
        """(float[1, m, 5] a, float[b, 5, 4] c, float[5] v)
           => (float[] ac, float[] av, float[] vc, float[] vv) {
            ac = MatMul(a, c)
            av = MatMul(a, v)
            vc = MatMul(v, c)
            vv = MatMul(v, v)
        }""",
        [{"a": (1, 3, 5), "c": (2, 5, 4), "v": (5,)}],
    ),
    "Slice forward": Case(
        slicing((1, INT64_MAX, 1), (INT64_MIN, -1, 2), (-3, 100, 1), (4, 2, 1), (0, INT64_MAX, INT64_MAX)),
        [{"x": (7,)}, {"x": (1,)}],
    ),
    "Slice backward": Case(
        slicing((-1, INT64_MIN, -1), (INT64_MAX, 0, -2), (3, -100, -1), (-2, -5, -1)),
        [{"x": (7,)}, {"x": (2,)}],
    ),
    "an uneven Split and then a Reshape": Case(
        """(float[b, 49] x) => (float[] square, float[] oblong)
           <int64[3] five = {0, 5, 5}, int64[3] four = {-1, 4, 6}> {
            first, second = Split<axis = 1, num_outputs = 2>(x)
            square = Reshape(first, five)
            oblong = Reshape(second, four)
        }""",
        [{"x": (3, 49)}],
    ),
    "a Gather that drops an axis and then a scale for each channel": Case(
        """(float[b, n, 3] x, float[3] scale) => (float[] y) <int64 last = {-1}> {
            row = Gather<axis = 1>(x, last)
            y = Mul(row, scale)
        }""",
        [{"x": (2, 4, 3), "scale": (3,)}],
    ),
    "sizes as data": Case(
        """(float[b, n] x) => (int64[] shape, int64[] count, float[] scaled, int64[] steps, bool[] wide)
           <int64 zero = {0}, int64 one = {1}, int64 down = {-2}> {
            shape = Shape(x)
            count = ReduceProd<keepdims = 0>(shape)
            total = Cast<to = 1>(count)
            scaled = Div(x, total)
            rows = Gather(shape, zero)
            columns = Gather(shape, one)
            steps = Range(columns, zero, down)
            wide = Greater(columns, rows)
        }""",
        [{"x": (2, 5)}, {"x": (4, 4)}],
    ),
    "integers that divide toward zero": Case(
        """(float[n] x) => (int64[] quotient, int64[] rest, float[] y)
           <int64[1] six = {6}, int64[2] divisors = {4, -4}> {
            size = Shape(x)
            difference = Sub(size, six)
            quotient = Div(difference, divisors)
            rest = Mod(difference, divisors)
            y = Neg(x)
        }""",
        [{"x": (1,)}, {"x": (13,)}],
    ),
    "PyTorch's expand": Case(
        """(float[b, 3] x, float[1, 1, 3] token) => (float[] y)
           <int64[2] rest = {-1, -1}, int64[3] ones = {1, 1, 1}, int64 keep = {-1}> {
            batch = Shape<end = 1>(x)
            asked = Concat<axis = 0>(batch, rest)
            kept = Equal(asked, keep)
            shape = Where(kept, ones, asked)
            tokens = Expand(token, shape)
            y = Add(tokens, x)
        }""",
        [{"x": (4, 3), "token": (1, 1, 3)}],
    ),
    "a table cut to the length": Case(
        """(float[n] x, float[6] table) => (float[] cut, float[] y) <int64[1] zero = {0}> {
            length = Shape(x)
            cut = Slice(table, zero, length)
            y = Neg(x)
        }""",
        [{"x": (4,), "table": (6,)}, {"x": (9,), "table": (6,)}],
    ),
    "an input that only lends its shape": Case(
        """(float[n] like, float[1] x) => (float[] y) {
            shape = Shape(like)
            y = Expand(x, shape)
        }""",
        [{"like": (4,), "x": (1,)}],
    ),
    "Resize by fractions and by nothing": Case(
        """(float[1, 2, h, w] x) => (float[] y, float[] doubled)
           <float[4] scales = {1, 1, 0.7, 1.5}, float[4] ones = {1, 1, 1, 1}> {
            y = Resize<mode = "linear">(x, "", scales)
            same = Resize(x, "", ones)
            doubled = Add(same, x)
        }""",
        [{"x": (1, 2, 10, 5)}],
    ),
    "Pad that crops and mirrors": Case(
        """(float[h, w] x) => (float[] filled, float[] mirrored, float[] edged)
           <int64[4] mixed = {-1, 2, 1, -2}, int64[4] pads = {0, 2, 1, 3}> {
            filled = Pad(x, mixed)
            mirrored = Pad<mode = "reflect">(x, pads)
            edged = Pad<mode = "edge">(x, pads)
        }""",
        [{"x": (3, 5)}],
    ),
    "sizes of different names that broadcast again and again": Case(
        "(float[a] x, float[b] v0, float[c] z) => (float[] v40) {"
        + "".join(f"v{step + 1} = Add({'xz'[step % 2]}, v{step}) " for step in range(40))
        + "}",
        [{"x": (3,), "v0": (1,), "z": (3,)}, {"x": (1,), "v0": (0,), "z": (1,)}],
    ),
    "opset 7": Case(
        """(float[b, 2, 3, 4] x)
           => (float[] soft, float[] cut, float[] clipped, float[] large, float[] padded) {
            soft = Softmax<axis = 2>(x)
            cut = Slice<starts = [1], ends = [-1], axes = [3]>(x)
            clipped = Clip<min = -0.5>(x)
            large = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)
            padded = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5>(x)
        }""",
        [{"x": (2, 2, 3, 4)}],
        opset=7,
    ),
    "Resize in opset 10": Case(
        "(float[1, 1, h, w] x) => (float[] y) <float[4] scales = {1, 1, 0.6, 0.6}> { y = Resize(x, scales) }",
        [{"x": (1, 1, 4, 7)}],
        opset=10,
    ),
}


@pytest.mark.parametrize("symbolic", [False, True], ids=["pinned", "symbolic"])
@pytest.mark.parametrize("name", CASES)
def test_shape_rule(name: str, symbolic: bool, tmp_path: Path) -> None:
    case = CASES[name]
    model = save_model(tmp_path, parse_model(case.graph, case.opset))
    runs = [{port: noise(*shape) for port, shape in shapes.items()} for shapes in case.runs]
    assert_matches_onnx_runtime(model, *runs, symbolic=symbolic)
