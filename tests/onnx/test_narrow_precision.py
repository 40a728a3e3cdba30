"""What f16 would spoil on the way, although the inputs and outputs fit it, held to ONNX Runtime in f32."""

import numpy as np
import pytest
from onnx import numpy_helper

import clarion
from tests.cli.command import parse_model, save_model
from tests.onnx.reference import network_of, reference_session

TOLERANCES = {"f16": 1e-2, "bf16": 5e-2}


def uniform(low, high, *shape):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(np.float32)


def case(name, graph, inputs, **constants):
    return pytest.param(graph, inputs, constants, id=name)


LARGE = uniform(300, 1000, 4, 32)
ONE = np.int64([1])
CASES = [
    case(
        "squares that the model casts up",
        """(float16[4, 32] x) => (float16[4, 32] y) {
            wide = Cast<to = 1>(x)  squares = Mul(wide, wide)  mean = ReduceMean(squares, axes)
            root = Sqrt(mean)  normal = Div(wide, root)  y = Cast<to = 10>(normal) }""",
        {"x": LARGE.astype(np.float16)},
        axes=ONE,
    ),
    case(
        "a layer norm that is spelt out",
        """(float[4, 32] x) => (float[4, 32] y) {
            mean = ReduceMean(x, axes)  centred = Sub(x, mean)  squares = Pow(centred, two)
            variance = ReduceMean(squares, axes)  root = Sqrt(variance)  y = Div(centred, root) }""",
        {"x": uniform(-1000, 1000, 4, 32)},
        axes=ONE,
        two=np.float32(2),
    ),
    case(
        "LRN",
        "(float[1, 8, 4, 4] x) => (float[1, 8, 4, 4] y) { y = LRN<size = 5>(x) }",
        {"x": LARGE.reshape(1, 8, 4, 4)},
    ),
    case("ReduceL2", "(float[4, 32] x) => (float[4, 1] y) { y = ReduceL2(x, axes) }", {"x": LARGE}, axes=ONE),
    case(
        "shares of a sum",
        "(float[4, 32] x) => (float[4, 32] y) { total = ReduceSum(x, axes)  y = Div(x, total) }",
        {"x": LARGE * 30},
        axes=ONE,
    ),
    case(
        "a softmax that is spelt out",
        "(float[4, 32] x) => (float[4, 32] y) { e = Exp(x)  total = ReduceSum(e, axes)  y = Div(e, total) }",
        {"x": uniform(0, 20, 4, 32)},
        axes=ONE,
    ),
    case(
        "a size that is computed in floats",
        """(float[width] x) => (float[?] y) {
            size = Shape(x)  real = Cast<to = 1>(size)  scaled = Mul(real, two)  whole = Floor(scaled)
            sizes = Cast<to = 7>(whole)  y = Resize(x, "", "", sizes) }""",
        {"x": uniform(-1, 1, 2051)},
        two=np.float32(2),
    ),
    case(
        "angles of positions",
        """(int64[8, 1] positions) => (float[8, 4] y) {
            real = Cast<to = 1>(positions)  angles = MatMul(real, rates)  y = Sin(angles) }""",
        {"positions": np.arange(4001, 4009)[:, None]},
        rates=np.float32([[1, 0.1, 0.01, 0.001]]),
    ),
    case(
        "indices in a table of floats",
        """(int64[4, 1] indices, float[4, 1] scores) => (int64[4, 1] y) {
            real = Cast<to = 1>(indices)  table = Concat<axis = 1>(scores, real)
            column = Gather<axis = 1>(table, second)  y = Cast<to = 7>(column) }""",
        {"indices": np.int64([[7], [2049], [4099], [8397]]), "scores": uniform(-1, 1, 4, 1)},
        second=ONE,
    ),
    case(
        "the ranks of close scores",
        """(float[2, 3] x) => (int64[2, 2] y) { scores = Sigmoid(x)  best, y = TopK(scores, k) }""",
        {"x": np.float32([[8.5, 9, 9.5], [10, 10.5, 0]])},
        k=np.int64([2]),
    ),
    case(
        "the product of two scales",
        """(float[3, 64] x) => (float[3, 16] y) {
            levels, step, zero = DynamicQuantizeLinear(x)  sums = MatMulInteger(levels, w, zero)
            real = Cast<to = 1>(sums)  scale = Mul(step, w_step)  y = Mul(real, scale) }""",
        {"x": uniform(-0.1, 0.1, 3, 64)},
        # Without VNNI, ONNX Runtime saturates the sums of larger weights.
        w=uniform(-63, 63, 64, 16).astype(np.int8),
        w_step=uniform(1e-4, 2e-4, 16),
    ),
    case(
        "a small scale after a convolution",
        "(float[1, 3, 5, 5] x) => (float[1, 4, 3, 3] y) { sums = Conv(x, w)  y = Mul(sums, scale) }",
        {"x": uniform(-1e4, 1e4, 1, 3, 5, 5)},
        w=uniform(-0.01, 0.01, 4, 3, 3, 3),
        scale=uniform(1e-5, 2e-5, 4, 1, 1),
    ),
]


@pytest.mark.parametrize("precision", ["f16", pytest.param("bf16", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("graph", "inputs", "constants"), CASES)
def test_it_stays_wide(graph, inputs, constants, precision, tmp_path):
    model = parse_model(graph, opset=18)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    path = save_model(tmp_path, model)
    result = network_of(clarion.load_onnx(path), precision=precision).run(inputs)["y"]
    (reference,) = reference_session(path).run(None, inputs)
    if reference.dtype.kind == "i":
        np.testing.assert_array_equal(result, reference, strict=True)
        return
    assert result.shape == reference.shape
    exact = reference.astype(np.float64)
    assert np.linalg.norm(result - exact) <= TOLERANCES[precision] * np.linalg.norm(exact)


@pytest.mark.parametrize("kept", [["first", "second"], ["f?rst", "sec*"]])
def test_nodes_are_kept_in_f32_across_segments(kept, tmp_path):
    graph = """(float[4, 4] x) => (float[4, 4] y) {
        first = MatMul(x, x)  second = MatMul(first, x)
        peak = ReduceMax<keepdims = 0>(x)  least = ReduceMin<keepdims = 0>(x)  varies = Greater(peak, least)
        y = If(varies) <then_branch = yes () => (float[4, 4] a) { a = Neg(second) },
                        else_branch = no () => (float[4, 4] b) { b = Abs(second) }> }"""
    path, inputs = save_model(tmp_path, graph), {"x": uniform(300, 1000, 4, 4)}
    (reference,) = reference_session(path).run(None, inputs)
    topology = clarion.load_onnx(path)
    assert not np.isfinite(network_of(topology, precision="f16").run(inputs)["y"]).any()
    result = network_of(topology, precision="f16", kept_in_f32=kept).run(inputs)["y"]
    np.testing.assert_allclose(result, reference, rtol=1e-2)
