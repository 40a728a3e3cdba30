"""Sequences of tensors, and ranks that depend on data. One network does all runs of a case."""

import numpy as np
import pytest

import clarion
from tests.cli.command import save_model
from tests.onnx.reference import assert_matches_onnx_runtime, network_of, noise

slow = pytest.mark.slow
CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}, float nought = {0},
    int64[1] first = {0}, int64[1] second = {1}, int64[2] parts = {1, 3}>"""


def case(name, ports, body, *runs, marks=()):
    return pytest.param(f"{ports} {CONSTANTS} {{ {body} }}", runs, id=name, marks=marks)


POSITIVES = "is_large = Greater(x, nought) rows = NonZero(is_large) places = Squeeze(rows)"
SIGNS = [{"x": np.float32(x)} for x in ([1, -2, 3, 4], [-1, 2, -3, -4], [-1, -2, -3, -4])]

CASES = [
    case(
        "a list at constant positions",
        "(float[3, 4] x) => (float[] a, float[] b, float[] c, int64[] n)",
        """rows = SplitToSequence<keepdims = 0>(x)
        a = SequenceAt(rows, last)
        negated = Neg(a)
        longer = SequenceInsert(rows, negated, one)
        shorter = SequenceErase(longer, zero)
        b = ConcatFromSequence<axis = -1, new_axis = 1>(shorter)
        columns = SplitToSequence<axis = 1>(x, parts)
        roots = SequenceMap(columns) <body = each (float[] u) => (float[] v) { v = Exp(u) }>
        c = ConcatFromSequence<axis = 1>(roots)
        n = SequenceLength(longer)""",
        {"x": noise(3, 4)},
    ),
    case(
        "pieces of a symbolic axis, at a position that is data",
        "(float[2, n] x, int64 i) => (float[] a, float[] b, float[] c, int64[] count)",
        """pairs = SplitToSequence<axis = 1>(x, two)
        a = SequenceAt(pairs, i)
        fewer = SequenceErase(pairs, i)
        b = ConcatFromSequence<axis = 1>(fewer)
        columns = SplitToSequence<axis = 1, keepdims = 0>(x)
        c = SequenceAt(columns, last)
        count = SequenceLength(pairs)""",
        {"x": noise(2, 5), "i": np.array(-1)},
        {"x": noise(2, 7), "i": np.array(1)},
        marks=slow,
    ),
    case(
        "a list that a Loop builds from another",
        "(float[3, n] x, int64 count) => (float[] a, float[] b)",
        """rows = SplitToSequence<keepdims = 0>(x)
        none = SequenceEmpty()
        all = Loop(count, "", none)
        <body = step (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
            d = Identity(c)
            row = SequenceAt(rows, i)
            item = Exp(row)
            t = SequenceInsert(s, item)
        }>
        a = ConcatFromSequence<axis = 0>(all)
        b = ConcatFromSequence<axis = 1, new_axis = 1>(all)""",
        {"x": noise(3, 4), "count": np.array(3)},
        {"x": noise(3, 2), "count": np.array(1)},
    ),
    case(
        "a few iterations, of which the second Loop makes only one",
        "(float[2, n] x) => (float[] a, float[] b, int64[] length)",
        """none = SequenceEmpty()
        yes = Less(zero, one)
        all = Loop(two, yes, none)
        <body = step (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
            d = Identity(c)
            start = Unsqueeze(i, first)
            item = Slice(x, start, second, first)
            t = SequenceInsert(s, item)
        }>
        more = Loop(two, yes, all)
        <body = once (int64 j, bool e, seq(float[]) u) => (bool f, seq(float[]) v) {
            f = Not(e)
            v = SequenceInsert(u, x)
        }>
        a = SequenceAt(all, zero)
        b = ConcatFromSequence<axis = 0>(more)
        length = SequenceLength(more)""",
        {"x": noise(2, 4)},
        {"x": noise(2, 1)},
    ),
    case(
        "items of different sizes, which a Loop adds in some iterations",
        "(float[2, n] x, int64 count) => (float[] a, float[] b, int64[] length)",
        """none = SequenceEmpty()
        all = Loop(count, "", none)
        <body = step (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
            d = Identity(c)
            skips = Equal(i, two)
            t = If(skips) <then_branch = yes () => (seq(float[]) u) { u = Identity(s) },
                           else_branch = no () => (seq(float[]) v) {
                               end = Unsqueeze(i, first)
                               item = Slice(x, first, end, second)
                               v = SequenceInsert(s, item)
                           }>
        }>
        a = ConcatFromSequence<axis = 1>(all)
        b = SequenceAt(all, one)
        length = SequenceLength(all)""",
        {"x": noise(2, 6), "count": np.array(5)},
        {"x": noise(2, 3), "count": np.array(2)},
        marks=slow,
    ),
    case(
        "a Squeeze of what NonZero finds, up to the outputs",
        "(float[4] x) => (float[] y, float[] flat, int64[] shape)",
        f"""{POSITIVES}
        found = Gather(x, places)
        y = Neg(found)
        shape = Shape(y)
        list = Unsqueeze(last, first)
        flat = Reshape(y, list)""",
        *SIGNS,
    ),
    case(
        "a Squeeze of the inputs' sizes",
        "(float[n, 1, m] x) => (float[] y)",
        """fewer = Squeeze(x)
        shape = Shape(fewer)
        ones = ConstantOfShape<value = float[1] {1}>(shape)
        y = Add(fewer, ones)""",
        *({"x": noise(n, 1, m)} for n, m in [(2, 3), (1, 3), (2, 1), (1, 1)]),
        marks=slow,
    ),
    case(
        "an If whose branches differ in rank",
        "(float[n, 30] x) => (float[] y, float[] z)",
        """total = ReduceSum<keepdims = 0>(x)
        is_large = Greater(total, nought)
        either = If(is_large) <then_branch = yes () => (float[] a) { a = ReduceSum<keepdims = 0>(x, first) },
                               else_branch = no () => (float[] b) { b = Neg(x) }>
        y = Softmax(either)
        z = Add(either, x)""",
        {"x": np.abs(noise(3, 30))},
        {"x": -np.abs(noise(1, 30))},
    ),
]


@pytest.mark.parametrize("symbolic", [True, pytest.param(False, marks=slow)], ids=["symbolic", "pinned"])
@pytest.mark.parametrize(("graph", "runs"), CASES)
def test_matches_onnx_runtime(graph, runs, symbolic, tmp_path):
    assert_matches_onnx_runtime(save_model(tmp_path, graph), *runs, symbolic=symbolic)


def test_a_rank_that_a_node_cannot_take_fails_only_in_its_runs(tmp_path):
    body = f"{POSITIVES} [twice] y = Concat<axis = 0>(places, places)"
    graph = f"(float[4] x) => (int64[] y) {CONSTANTS} {{ {body} }}"
    network = network_of(clarion.load_onnx(save_model(tmp_path, graph)))
    with pytest.raises(clarion.Error, match=r"twice.*axis 0 is out of range for rank 0"):
        network.run(SIGNS[1])
    assert network.run(SIGNS[0])["y"].tolist() == [0, 2, 3] * 2


def test_a_saved_topology_keeps_a_rank_open(tmp_path):
    graph = f"(float[4] x) => (int64[] places) {CONSTANTS} {{ {POSITIVES} }}"
    clarion.load_onnx(save_model(tmp_path, graph)).save(tmp_path / "saved")
    network = network_of(clarion.Topology.load(tmp_path / "saved"))
    assert [network.run(inputs)["places"].tolist() for inputs in SIGNS] == [[0, 2, 3], 1, []]


def test_a_sequence_is_no_output(tmp_path):
    model = save_model(tmp_path, "(float[2] x) => (seq(float[]) y) { y = SequenceConstruct(x, x) }")
    assert "only tensors can be outputs" in clarion.query_onnx(model)[0].refusal
