"""Long models: the work of importing and compiling grows no faster than they do."""

import numpy as np
import pytest

import clarion
from benchmarks.long_models import BLOCKS, chain_of
from tests.cli.command import save_model
from tests.onnx.reference import (
    assert_close,
    assert_matches_onnx_runtime,
    network_of,
    noise,
    reference_session,
)


@pytest.mark.parametrize("count", [12, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("block", BLOCKS)
def test_a_chain_of_blocks(block, count, tmp_path):
    model = save_model(tmp_path, chain_of(block, count))
    clarion.load_onnx(model).save(tmp_path / "saved")
    network = network_of(clarion.Topology.load(tmp_path / "saved"))
    assert len(network.program.nodes) <= 12 * count
    for length, flags in [(150, [True, False, True]), (9, [False, True, True])]:
        inputs = {"x": noise(length), "flags": np.array(flags)}
        assert_close(network.run(inputs)["y"], reference_session(model).run(None, inputs)[0])


def test_what_a_loop_collects_is_copied_once(tmp_path):
    graph = """(float[n] x, int64 count) => (float[] last, float[] all) {
        last, all = Loop(count, "", x)
        <body = step (int64 i, bool c, float[] v) => (bool d, float[] w, float[] u) {
            d = Identity(c)
            w = Cos(v)
            u = Neg(v)
        }>
    }"""
    model = save_model(tmp_path, graph)
    runs = [{"x": noise(length), "count": np.array(count)} for length, count in [(3, 300), (5, 1), (2, 40)]]
    assert_matches_onnx_runtime(model, *runs, symbolic=True)
    program = network_of(clarion.load_onnx(model)).program
    assert not any("concat" in node.name for node in program.nodes)


def test_sizes_that_constants_decide_are_constant(tmp_path):
    graph = """(float[n] x) => (float[] y, float[] z) <float[2] sizes = {1, 2}, int64[1] zero = {0}> {
        most = ReduceMax(sizes)
        extra = Cast<to = 7>(most)
        pads = Concat<axis = 0>(zero, extra)
        y = Pad(x, pads)
        length = Shape(x)
        real = Cast<to = 1>(length)
        logarithm = Log(real)
        fewer = Cast<to = 7>(logarithm)
        z = Slice(x, zero, fewer)
    }"""
    model = save_model(tmp_path, graph)
    topology = clarion.load_onnx(model)
    assert topology.outputs["y"].shape == ("n + 2",)
    pinned = network_of(topology, shapes={"x": (30,)}).program
    assert not pinned.blocks
    assert pinned.outputs["z"].shape == (3,)
    assert_matches_onnx_runtime(model, {"x": noise(30)})
