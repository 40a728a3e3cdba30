"""Control flow, and sizes that depend on data. One network does all runs of a case."""

import pickle

import numpy as np
import pytest

import clarion
import clarion.backend
from tests.cli.command import call, failure_of, input_arguments, outputs_of, parse_model, save_model
from tests.onnx.reference import assert_matches_onnx_runtime, network_of, noise

slow = pytest.mark.slow


def case(name, graph, *runs, marks=()):
    return pytest.param(graph, runs, id=name, marks=marks)


def boxes(count):
    corners = np.abs(noise(2, count, 2))
    return np.concatenate([corners, corners + 1], axis=2)


CASES = [
    case(
        "NonZero of something and of nothing, and its use",
        """(float[h, w] x) => (int64[] at, float[] mean) {
            positive = Relu(x)
            at = NonZero(positive)
            pairs = Transpose(at)
            found = GatherND(x, pairs)
            mean = ReduceSum(found)
        }""",
        {"x": noise(3, 5)},
        {"x": -np.abs(noise(2, 2))},
        {"x": noise(0, 4)},
        {"x": noise(7, 9)},
    ),
    case(
        "a shape, bounds and pads that are inputs",
        """(float[n, 6] x, int64[3] shape, int64[1] start, int64[1] end, int64[4] pads)
           => (float[] folded, float[] cut, float[] padded) {
            folded = Reshape(x, shape)
            cut = Slice(x, start, end)
            padded = Pad(x, pads)
        }""",
        {
            "x": noise(4, 6),
            "shape": np.int64([0, -1, 2]),
            "start": np.int64([-3]),
            "end": np.int64([2**63 - 1]),
            "pads": np.int64([1, 0, 0, -2]),
        },
        {
            "x": noise(2, 6),
            "shape": np.int64([3, 1, 4]),
            "start": np.int64([1]),
            "end": np.int64([-1]),
            "pads": np.int64([-1, 2, 3, 0]),
        },
        marks=slow,
    ),
    case(
        "a length that is computed, as in speech synthesis",
        """(float[n] durations) => (float[] wave) <int64 zero = {0}, int64 one = {1}> {
            whole = Ceil(durations)
            total = ReduceSum<keepdims = 0>(whole)
            length = Cast<to = 7>(total)
            steps = Range(zero, length, one)
            phases = Cast<to = 1>(steps)
            scaled = Div(phases, total)
            wave = Sin(scaled)
        }""",
        {"durations": np.float32([1.5, 2, 0.1])},
        {"durations": np.float32([30])},
        marks=slow,
    ),
    case(
        "If with branches of different shapes, of which one suits only some sizes",
        """(float[n] x, bool halves) => (float[] y, float[] z) <int64[2] two = {2, -1}, int64[1] axes = {0}> {
            shared = Neg(x)
            a, z = If(halves) <
                then_branch = yes () => (float[] b, float[] c) {
                    rows = Reshape(shared, two)
                    b = ReduceSum<keepdims = 0>(rows, axes)
                    c = Identity(x)
                },
                else_branch = no () => (float[] d, float[] e) { d = Concat<axis = 0>(x, shared) e = Exp(x) }>
            y = Softmax(a)
        }""",
        {"x": noise(6), "halves": np.array(True)},
        {"x": noise(5), "halves": np.array(False)},
        {"x": noise(2), "halves": np.array(True)},
    ),
    case(
        "Loop until a condition, with a value that grows and two that swap",
        """(float[n] x, int64 most, bool go) => (float[] grown, float[] left, float[] right, float[] sums)
           <float bound = {40}> {
            other = Neg(x)
            grown, left, right, sums = Loop(most, go, x, x, other) <
                body = step (int64 i, bool c, float[] v, float[] a, float[] b)
                       => (bool more, float[] w, float[] p, float[] q, float[] s) {
                    w = Concat<axis = 0>(v, x)
                    p = Identity(b)
                    q = Identity(a)
                    s = ReduceSum<keepdims = 0>(w)
                    more = Less(s, bound)
                }>
        }""",
        {"x": np.float32([4, 5]), "most": np.array(100), "go": np.array(True)},
        {"x": np.float32([1, 2, 3]), "most": np.array(3), "go": np.array(True)},
        {"x": np.float32([1]), "most": np.array(3), "go": np.array(False)},
    ),
    case(
        "a Loop in a Loop, with an If and a NonZero inside",
        """(float[n] x, int64 rounds) => (float[] y) <float one = {1}, int64 two = {2}, int64 zero = {0}> {
            y = Loop(rounds, "", x) <body = outer (int64 i, bool c, float[] v) => (bool more, float[] w) {
                more = Identity(c)
                w = Loop(i, "", v) <body = inner (int64 j, bool d, float[] u) => (bool again, float[] t) {
                    again = Identity(d)
                    rest = Mod(j, two)
                    is_even = Equal(rest, zero)
                    t = If(is_even) <
                        then_branch = yes () => (float[] a) { a = Sub(u, one) },
                        else_branch = no () => (float[] b) {
                            positive = Relu(u)
                            at = NonZero(positive)
                            count = Size(at)
                            number = Cast<to = 1>(count)
                            b = Add(u, number)
                        }>
                }>
            }>
        }""",
        {"x": np.float32([0.5, 3, 7]), "rounds": np.array(5)},
        {"x": np.float32([2, 1]), "rounds": np.array(3)},
        marks=slow,
    ),
    case(
        "a Loop of no iterations, whose body would not suit the sizes",
        """(float[n] x, int64 count) => (float[] y) <int64[2] shape = {2, 3}> {
            y = Loop(count, "", x) <body = step (int64 i, bool c, float[] v) => (bool d, float[] w) {
                d = Identity(c)
                rows = Reshape(x, shape)
                total = ReduceSum<keepdims = 0>(rows)
                w = Add(v, total)
            }>
        }""",
        {"x": noise(5), "count": np.array(0)},
        {"x": noise(6), "count": np.array(2)},
    ),
    case(
        "a Loop whose counter and condition are vectors",
        """(float[4, 3] x, int64 count) => (float[] y, bool[] z) {
            y, z = Loop(count, "") <body = step (int64[1] i, bool[1] c)
                                           => (bool[1] d, float[] row, bool[] e) {
                d = Identity(c)
                e = Not(c)
                row = Gather(x, i)
            }>
        }""",
        {"x": noise(4, 3), "count": np.array(3)},
    ),
    case(
        "Scan backward along the second axis",
        """(float[n, t, 3] x, float[n, 3] first, float[3, 3] w) => (float[] last, float[] all) {
            last, all = Scan(first, x) <
                num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                scan_output_axes = [-1],
                body = cell (float[] h, float[] item) => (float[] next, float[] shown) {
                    mixed = MatMul(h, w)
                    sum = Add(mixed, item)
                    next = Tanh(sum)
                    shown = Neg(next)
                }>
        }""",
        {"x": noise(2, 40, 3), "first": noise(2, 3), "w": noise(3, 3) / 2},
        {"x": noise(1, 1, 3), "first": noise(1, 3), "w": noise(3, 3) / 2},
        marks=slow,
    ),
    case(
        "suppression of many boxes, and of none",
        """(float[2, n, 4] boxes, float[2, 3, n] scores, float[1] lowest) => (int64[] kept)
           <int64[1] most = {20}, float[1] overlap = {0.4}> {
            kept = NonMaxSuppression(boxes, scores, most, overlap, lowest)
        }""",
        {"boxes": boxes(700), "scores": noise(2, 3, 700), "lowest": np.float32([0.5])},
        {"boxes": boxes(5), "scores": noise(2, 3, 5), "lowest": np.float32([9])},
        marks=slow,
    ),
]


@pytest.mark.parametrize("symbolic", [True, pytest.param(False, marks=slow)], ids=["symbolic", "pinned"])
@pytest.mark.parametrize(("graph", "runs"), CASES)
def test_matches_onnx_runtime(graph, runs, symbolic, tmp_path):
    assert_matches_onnx_runtime(save_model(tmp_path, graph), *runs, symbolic=symbolic)


def test_a_bad_size_names_its_node_and_spoils_no_later_run(tmp_path):
    graph = "(int64[2] shape) => (float[] y) { [zeros] y = ConstantOfShape(shape) }"
    network = network_of(clarion.load_onnx(save_model(tmp_path, graph)))
    assert list(network.program.inputs) == ["shape"]
    with pytest.raises(clarion.Error, match="'shape' is not set"):
        network.run()
    with pytest.raises(clarion.Error, match=r"zeros.*-2 is no size"):
        network.run(shape=[3, -2])
    assert network.run(shape=[1, 2])["y"].tolist() == [[0, 0]]


def test_an_input_that_decides_axes_needs_a_sample(tmp_path):
    model = save_model(tmp_path, "(float[2, 3] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }")
    with pytest.raises(clarion.Error, match="'axes' must be known") as raised:
        clarion.load_onnx(model)
    assert raised.value.status == clarion.Status.NEEDS_SAMPLES
    topology = clarion.load_onnx(model, sample_inputs={"x": noise(2, 3), "axes": np.int64([1])})
    assert list(topology.inputs) == ["x"]
    assert topology.outputs["y"].shape == (2, 1)


STEP_OF_A_SIZE = """(float[n] x, float[m] gap) => (float[] y) <int64[1] zero = {0}, int64[1] end = {99}> {
    step = Shape(gap)
    y = Slice(x, zero, end, zero, step)
}"""


def test_the_command_takes_inputs_or_shapes_as_samples(tmp_path):
    model = save_model(tmp_path, STEP_OF_A_SIZE)
    dump = ["dump", model, "--output-dir", tmp_path / "dump"]
    assert "without samples of its inputs" in failure_of(*dump)
    assert call("clarion", *dump, "--shape", "gap=3").returncode == 0
    (result,) = outputs_of(model, *input_arguments(tmp_path, {"x": noise(7), "gap": noise(3)}))
    np.testing.assert_array_equal(result, noise(7)[::3])


def test_a_model_takes_its_requests_as_samples(tmp_path):
    graph = "(float[n, 3] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }"
    model = pickle.loads(pickle.dumps(clarion.Model(save_model(tmp_path, graph))))
    for rows, axis in [(2, 0), (2, 1), (4, 0)]:
        x = noise(rows, 3)
        np.testing.assert_allclose(model.run(x=x, axes=[axis])["y"], x.sum(axis, keepdims=True), 1e-5)

    model = clarion.Model(save_model(tmp_path, STEP_OF_A_SIZE))
    for step in (3, 2):
        np.testing.assert_array_equal(model.run(x=noise(7), gap=noise(step))["y"], noise(7)[::step])


def test_the_backend_compiles_for_each_value_of_such_an_input():
    prepared = clarion.backend.prepare(
        parse_model("(float[2, 3] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }")
    )
    for offset, axis in enumerate([0, 1, 0]):
        x = noise(2, 3) + offset
        np.testing.assert_allclose(prepared.run([x, np.int64([axis])]).y, x.sum(axis, keepdims=True), 1e-5)


@pytest.mark.parametrize("bounds", ["one, end", "zero, back"])
def test_a_shorter_slice_broadcasts_against_its_source(bounds, tmp_path):
    graph = f"""(float[n] x) => (float[] y) <int64[1] zero = {{0}}, int64[1] one = {{1}},
        int64[1] back = {{-1}}, int64[1] end = {{{2**63 - 1}}}> {{
        rest = Slice(x, {bounds})
        y = Sub(rest, x)
    }}"""
    runs = [{"x": noise(length)} for length in (2, 1, 0)]
    assert_matches_onnx_runtime(save_model(tmp_path, graph), *runs, symbolic=True)
