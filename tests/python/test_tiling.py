"""Tiled networks, held to ONNX Runtime's result for the whole image."""

import re
import signal
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import clarion
from tests.cli.command import parse_model, save_model

RANDOM = np.random.default_rng(0)

UNET = """
    a = Conv<pads = [1, 1, 1, 1]>(x, w_4_2_3_3)
    b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
    c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(b, w_4_4_3_3)
    d = Relu(c)
    scales = Constant<value_floats = [1.0, 1.0, 4.0, 4.0]>()
    e = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(d, , scales)
    f = Concat<axis = 1>(e, x)
    y = Conv<pads = [1, 1, 1, 1]>(f, w_3_6_3_3)
"""

# For each: the shape of x, and the nodes. A name like w_4_2 stands for weights of that shape.
NETWORKS = {
    "unet": ((2, 2, 88, 120), UNET),
    "unpadded, dilated and odd": (
        (1, 2, 101, 75),
        """a = Conv<dilations = [2, 1], strides = [1, 3]>(x, w_4_2_3_5)
           y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1, pads = [1, 0, 0, 1]>(a)""",
    ),
    "pixel shuffle and linear resize": (
        (1, 2, 45, 52),
        """a = Conv<pads = [1, 1, 1, 1]>(x, w_8_2_3_3)
           b = DepthToSpace<blocksize = 2>(a)
           scales = Constant<value_floats = [1.0, 1.0, 2.0, 0.5]>()
           y = Resize<mode = "linear">(b, , scales)""",
    ),
    "transposed convolution": (
        (1, 2, 64, 70),
        """a = SpaceToDepth<blocksize = 2>(x)
           b = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(a, w_8_2_4_4)
           y = Add(b, x)""",
    ),
    "channels last": (
        (1, 70, 61, 2),
        """a = Transpose<perm = [0, 3, 1, 2]>(x)
           b = Conv<pads = [2, 2, 2, 2]>(a, w_4_2_5_5)
           c = Transpose<perm = [0, 2, 3, 1]>(b)
           d = MatMul(c, w_4_3)
           y = Softmax(d)""",
    ),
}


def model_of(nodes):
    model = parse_model(f"(float[a0, a1, a2, a3] x) => (float y) {{ {nodes} }}")
    model.graph.output[0].ClearField("type")
    for name in sorted(set(re.findall(r"\bw(?:_\d+)+", nodes))):
        weights = RANDOM.standard_normal([int(size) for size in name.split("_")[1:]], np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


class Case:
    def __init__(self, folder, shape, nodes):
        model = model_of(nodes)
        self.topology = clarion.load_onnx(save_model(folder, model))
        self.x = RANDOM.standard_normal(shape, np.float32)
        (self.y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": self.x})
        self.limit = (self.x.nbytes + self.y.nbytes) // 2

    def tiled(self, engines, limit=None):
        return clarion.TiledNetwork(engines, self.topology, limit or self.limit, shapes={"x": self.x.shape})

    def check(self, results):
        """Element by element, since a seam would vanish in a norm."""
        np.testing.assert_allclose(
            results["y"], self.y, atol=1e-5 * np.abs(self.y).max(), rtol=1e-4, strict=True
        )


@pytest.fixture(scope="module")
def unet(tmp_path_factory):
    return Case(tmp_path_factory.mktemp("unet"), *NETWORKS["unet"])


@pytest.mark.parametrize("name", NETWORKS)
def test_tiles_give_the_whole_result_within_the_limit(name, tmp_path):
    case, engine = Case(tmp_path, *NETWORKS[name]), clarion.Engine()
    network = case.tiled(engine)
    case.check(network.run(x=case.x))
    assert network.tile_count >= 3
    assert engine.statistics.peak_bytes <= case.limit


def test_engines_share_out_the_tiles(unet):
    engines = [clarion.Engine(), clarion.Engine()]
    unet.check(unet.tiled(engines).run(x=unet.x))
    assert all(0 < engine.statistics.peak_bytes <= unet.limit for engine in engines)


def test_progress_rises_to_one_and_a_cancel_does_no_harm(engine, unet):
    network, fractions = unet.tiled(engine), []
    with pytest.raises(clarion.Error, match="cancelled") as caught:
        network.run({"x": -unet.x}, lambda fraction: fraction < 0.4)
    assert caught.value.status == clarion.Status.CANCELLED
    unet.check(network.run({"x": unet.x}, fractions.append))
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(set(fractions)) > network.tile_count


def test_an_ordinary_run_has_progress_too(engine, unet):
    def interrupt(fraction):
        if fraction > 0:
            raise KeyboardInterrupt

    network = clarion.Network(clarion.Program(engine, unet.topology, shapes={"x": unet.x.shape}))
    with pytest.raises(KeyboardInterrupt):
        network.run({"x": -unet.x}, interrupt)
    fractions = []
    unet.check(network.run({"x": unet.x}, fractions.append))
    assert fractions == sorted(set(fractions))
    assert len(fractions) > 3
    assert fractions[-1] == 1


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_interrupts_tiles(engine, unet):
    network = unet.tiled(engine)

    def run_until_interrupted():
        threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
        for _ in range(1000):
            network.run(x=unet.x)

    for _ in range(5):
        with pytest.raises(KeyboardInterrupt):
            run_until_interrupted()
    unet.check(network.run(x=unet.x))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("mean = GlobalAveragePool(x) y = Mul(x, mean)", "'mean'.*whole rows or columns"),
        ("y = Add(x, w_40_40)", "'y'.*a constant for each place"),
        ("y = Flatten(x)", "'y'.*flattens"),
        ("swapped = Transpose<perm = [0, 1, 3, 2]>(x) y = Add(x, swapped)", "'y'.*do not line up"),
    ],
)
def test_what_cannot_be_tiled_is_named(engine, tmp_path, nodes, message):
    with pytest.raises(clarion.Error, match=message):
        Case(tmp_path, (1, 2, 40, 40), nodes).tiled(engine)


def test_wrong_calls_are_named(engine, unet):
    with pytest.raises(clarion.Error, match=r"the smallest tiles, of \d+ x \d+ pixels, need \d+ bytes"):
        unet.tiled(engine, 1000)
    with pytest.raises(clarion.Error, match="needs the shape of the input 'x'"):
        clarion.TiledNetwork(engine, unet.topology, unet.limit)
    with pytest.raises(ValueError, match="has the shape"):
        unet.tiled(engine).run(x=unet.x[:1])
