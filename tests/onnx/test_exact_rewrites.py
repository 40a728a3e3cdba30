"""Optimisations change neither the reach of a NaN nor a formula that only looks like a known one."""

import numpy as np
import onnx
import pytest

import clarion
from tests.cli.command import call, parse_model, save_model
from tests.onnx.reference import assert_matches_onnx_runtime, network_of, noise, reference_session


def primitives_of(model):
    return [node.primitive for node in network_of(clarion.load_onnx(model)).program.nodes]


def spoilt(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(("window", "stride"), [(3, 2), (7, 2), (4, 2), (1, 2), (4, 3)])
def test_a_pixel_reaches_only_its_windows(window, stride, tmp_path):
    graph = f"(float[1, 3, 12, 12] x) => (float[] y) {{ y = Conv<strides = [{stride}, {stride}]>(x, w) }}"
    model = parse_model(graph)
    model.graph.initializer.append(onnx.numpy_helper.from_array(noise(8, 3, window, window), "w"))
    runs = [{"x": spoilt(noise(1, 3, 12, 12), (0, 0, 4, column), np.nan)} for column in (4, 5, 7)]
    assert_matches_onnx_runtime(save_model(tmp_path, model), *runs, symbolic=True)


def test_attention_keeps_its_guard_against_nan(tmp_path):
    graph = """(float[3, 4] q, float[4, 5] k, float[5, 2] v) => (float[] y) <float zero = {0}> {
        scores = MatMul(q, k)
        p = Softmax(scores)
        is_nan = IsNaN(p)
        weights = Where(is_nan, zero, p)
        y = MatMul(weights, v)
    }"""
    model = save_model(tmp_path, graph)
    sound = {"q": noise(3, 4), "k": noise(4, 5), "v": noise(5, 2)}
    bad = {name: spoilt(array, (1, 0), np.nan) for name, array in sound.items()}
    runs = [sound | {name: bad[name] for name in names} for names in ("q", "k", "v", "qv")]
    assert_matches_onnx_runtime(model, *runs, symbolic=True)
    assert "attention" in primitives_of(model)


def assert_same_curve(model, low, high):
    x = np.linspace(low, high, 64, dtype=np.float32)
    result = network_of(clarion.load_onnx(model)).run(x=x)["y"]
    np.testing.assert_allclose(result, reference_session(model).run(None, {"x": x})[0], rtol=2e-5)


CUBICS = {
    "power": "cube = Pow(x, three)\n term = Mul(cube, weight)\n sum = Add(x, term)\n cubic = Mul(slope, sum)",
    "products": """square = Mul(x, x)\n cube = Mul(x, square)\n term = Mul(weight, cube)
        sum = Add(x, term)\n cubic = Mul(sum, slope)""",
    "factored": """first = Mul(x, slope)\n weighted = Mul(weight, x)\n term = Mul(weighted, x)
        sum = Add(one, term)\n cubic = Mul(first, sum)""",
}


@pytest.mark.parametrize("cubic", CUBICS)
@pytest.mark.parametrize("weight", [0.044715, 0.0448])
def test_only_its_own_cubic_makes_an_approximate_gelu(cubic, weight, tmp_path):
    graph = f"""(float[64] x) => (float[] y) <float weight = {{{weight}}}, float slope = {{0.7978846}},
        float three = {{3}}, float one = {{1}}, float half = {{0.5}}> {{
        {CUBICS[cubic]}
        curve = Tanh(cubic)
        gate = Add(one, curve)
        halved = Mul(half, x)
        y = Mul(halved, gate)
    }}"""
    model = save_model(tmp_path, graph)
    assert_same_curve(model, -2, 2)
    call("clarion", "dump", model, "--output-dir", tmp_path / "dump").check_returncode()
    assert ("gelu_tanh" in (tmp_path / "dump/program.json").read_text()) == (weight == 0.044715)


@pytest.mark.parametrize("root", [1.4142135, 1.4139])
def test_only_the_root_of_two_makes_a_gelu(root, tmp_path):
    graph = f"""(float[64] x) => (float[] y)
        <float root = {{{root}}}, float one = {{1}}, float half = {{0.5}}> {{
        scaled = Div(x, root)
        error = Erf(scaled)
        gate = Add(error, one)
        product = Mul(x, gate)
        y = Mul(product, half)
    }}"""
    model = save_model(tmp_path, graph)
    assert_same_curve(model, -2, -1)
