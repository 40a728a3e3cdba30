"""What exporters write in a roundabout way needs no scatter, and no size from the device."""

import numpy as np
import onnx
import pytest

import clarion
from tests.cli.command import save_model
from tests.onnx.reference import assert_matches_onnx_runtime, engine, model_of, noise

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, float half = {0.5}, double nought = {0}, double step = {2},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] two = {2}, int64[1] last = {-1},
    int64[1] end = {9223372036854775807}>"""
SIZES = "shape = Shape(x)  height = Gather(shape, zero)  width = Gather(shape, one)"

CASES = {
    "x[:, 1::2] = -x[:, 1::2], as TorchScript exports it": """
        part = Slice(x, second, end, second, two)  new = Neg(part)  sizes = Shape(part)
        rows = Range(zero, height, one)  upright = Unsqueeze(rows, last)
        all = Range(zero, width, one)  columns = Slice(all, second, end, first, two)
        down = Expand(upright, sizes)  across = Expand(columns, sizes)
        a = Unsqueeze(down, last)  b = Unsqueeze(across, last)  at = Concat<axis = -1>(a, b)
        y = ScatterND(x, at, new)""",
    "x[1:] = x[:-1], as Dynamo exports it": """
        new = Slice(x, first, last)  all = Range(zero, height, one)  rows = Slice(all, second, end)
        at = Unsqueeze(rows, last)  y = ScatterND(x, at, new)""",
    "x[1::2] += 0.5": """
        part = Slice(x, second, end, first, two)  new = Add(part, half)
        all = Range(zero, height, one)  rows = Slice(all, second, end, first, two)
        at = Unsqueeze(rows, last)  y = ScatterND(x, at, new)""",
    "x[:, 1] = x[:, 0], as Dynamo exports it": """
        column = Gather<axis = 1>(x, zero)  new = Unsqueeze(column, last)
        sizes = Shape(new)  at = Expand(one, sizes)
        y = ScatterElements<axis = 1>(x, at, new)""",
    "a range of floats up to a size": """
        limit = Cast<to = 11>(width)  even = Range(nought, limit, step)  y = Cast<to = 1>(even)""",
    "the side of a square of tokens": """
        count = Constant<value = float {9}>()  root = Pow(count, half)  side = Cast<to = 7>(root)
        sides = Unsqueeze(side, first)  square = Concat<axis = 0>(last, sides)  y = Reshape(x, square)""",
    "tensor_split": """
        none = SequenceEmpty()  count = Add(one, one)
        parts = Loop(count, "", none)
        <body = each (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
            d = Identity(c)  start = Unsqueeze(i, first)  stop = Add(start, second)
            part = Slice(x, start, stop, second)  t = SequenceInsert(s, part)
        }>
        y = SequenceAt(parts, one)""",
}


def scatters(program):
    return any(node.primitive == "scatter" for node in program.nodes)


@pytest.mark.parametrize("name", CASES)
def test_an_idiom_takes_no_detour(name, tmp_path):
    model = save_model(tmp_path, f"(float[h, w] x) => (float[] y) {CONSTANTS} {{ {SIZES} {CASES[name]} }}")
    assert_matches_onnx_runtime(model, {"x": noise(3, 70)}, {"x": noise(1, 3)}, symbolic=True)
    assert_matches_onnx_runtime(model, {"x": noise(69, 5)})
    program = clarion.Program(engine(), clarion.load_onnx(model))
    assert not program.blocks
    assert not scatters(program)


def grid(*lines):
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1)


@pytest.mark.parametrize(
    ("indices", "is_slice"),
    [
        pytest.param(grid([1, 2], [0, 3, 6]), True, id="steps"),
        pytest.param(grid([-1], [-3, -2], [1]), True, id="from the end"),
        pytest.param(grid([0, 1, 2, 3]), True, id="everything"),
        pytest.param(np.int64([2, 5]), True, id="one row"),
        pytest.param(grid([-1, 0]), False, id="around the end"),
        pytest.param(grid([2, 1]), False, id="backward"),
        pytest.param(grid([0, 1, 3]), False, id="uneven"),
        pytest.param(grid([1, 2], [0, 3]).transpose(1, 0, 2), False, id="transposed"),
        pytest.param(np.int64([[0, 0], [1, 1], [2, 2]]), False, id="diagonal"),
        pytest.param(np.int64([[[0, 0], [0, 1]], [[1, 1], [1, 2]]]), False, id="sheared"),
    ],
)
def test_only_listed_indices_that_form_a_slice_are_one(indices, is_slice, tmp_path):
    data = noise(4, 7, 2)
    updates = noise(*indices.shape[:-1], *data.shape[indices.shape[-1] :]) + np.float32(9)
    model = tmp_path / "model.onnx"
    graph = "(float[4, 7, 2] x) => (float[] y) { y = ScatterND(x, at, new) }"
    onnx.save(model_of(graph, at=indices, new=updates), model)
    assert_matches_onnx_runtime(model, {"x": data})
    assert scatters(clarion.Program(engine(), clarion.load_onnx(model))) != is_slice


SUM_AS_TORCHSCRIPT = """
    rows = Slice(scores, second, end, first)  part = Slice(rows, second, end, second)  new = Add(part, bias)
    once = ScatterND(scores, both, new)  logits = ScatterND(once, both, new)"""
SUM_AS_DYNAMO = """
    rows = Slice(scores, second, end, first)  part = Slice(rows, second, end, second)  new = Add(bias, part)
    a = Transpose(rows)  b = Transpose(new)  c = ScatterND(a, later, b)  d = Transpose(c)
    once = ScatterND(scores, later, d)
    again = Slice(once, second, end, first)  logits = ScatterND(once, later, again)"""
SUM_OF_ANOTHER_PART = """
    rows = Slice(scores, first, last, first)  part = Slice(rows, second, end, second)  new = Add(part, bias)
    logits = ScatterND(scores, both, new)"""


@pytest.mark.parametrize(
    ("assignment", "is_mask"),
    [(SUM_AS_TORCHSCRIPT, True), (SUM_AS_DYNAMO, True), (SUM_OF_ANOTHER_PART, False)],
    ids=["TorchScript", "Dynamo", "another part"],
)
@pytest.mark.parametrize("bias", [(8, 8), (8,)])
def test_what_is_added_to_a_slice_of_scores_is_a_mask(assignment, is_mask, bias, tmp_path):
    graph = f"""(float[9, 16] x) => (float[] y) {CONSTANTS} {{
        keys = Transpose(x)  scores = MatMul(x, keys)  {assignment}
        weights = Softmax(logits)  y = MatMul(weights, x) }}"""
    later = np.arange(1, 9)
    model = tmp_path / "model.onnx"
    onnx.save(model_of(graph, bias=noise(*bias), both=grid(later, later), later=grid(later)), model)
    assert_matches_onnx_runtime(model, {"x": noise(9, 16) / 4})
    nodes = clarion.Program(engine(), clarion.load_onnx(model)).nodes
    assert any(node.primitive == "attention" for node in nodes) == is_mask
