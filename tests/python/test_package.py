"""The Python package, and through it the C API."""

import gc
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import clarion
import clarion.backend
from tests.cli.command import parse_model, save_model

RANDOM = np.random.default_rng(0)


def affine():
    """y = relu(x @ weights), with a symbolic batch."""
    weights = RANDOM.standard_normal((5, 3), np.float32)
    topology = clarion.Topology()
    product = topology.add(
        "matmul", topology.input("x", np.float32, ["batch", 5]), topology.constant(weights)
    )
    topology.add_output("y", topology.apply("relu", product))
    return topology, lambda x: np.maximum(x @ weights, 0)


@pytest.fixture(scope="module")
def model(engine):
    topology, reference = affine()
    return clarion.Program(engine, topology), reference


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_network_takes_any_host_array(model):
    program, reference = model
    network = clarion.Network(program)
    x = RANDOM.standard_normal((4, 5))
    for given in (x, x.astype(">f4"), np.asfortranarray(x), x.tolist(), OnlyDlpack(x)):
        assert_close(network.run(x=given)["y"], reference(x))
    assert_close(network.run(x=x[::2])["y"], reference(x[::2]))
    assert_close(np.from_dlpack(network.output("y")), reference(x[::2]))
    assert network.run(x=x[:0])["y"].shape == (0, 3)


def test_attributes_of_every_kind_reach_a_primitive():
    topology = clarion.Topology()
    x = topology.input("вход", np.float16, ["n", 2, 7, 7])
    pooled = topology.add("pooling", x, mode="average", kernel=[2, 2], strides=(2, 2), ceil_mode=True)
    padded = topology.add("pad", pooled, pads_begin=["n", 0, 0, 1], pads_end=[0] * 4, value=0.5, name="pad")
    assert topology.type_of(padded) == (np.float16, ("2 * n", 2, 4, 5))
    assert topology.find("pad") == padded
    assert topology.inputs == {"вход": (np.float16, ("n", 2, 7, 7))}


def test_errors_name_their_cause(engine, model):
    topology = clarion.Topology()
    x = topology.input("x", np.int32, [2])
    with pytest.raises(clarion.Error, match="no attribute 'axes'; there are axis") as caught:
        topology.add("concat", x, axes=0, name="joined")
    assert (caught.value.status, caught.value.node) == (clarion.Status.INVALID_ARGUMENT, "joined")
    with pytest.raises(clarion.Error, match="'f8' is none of model, f32, f16"):
        clarion.Program(engine, topology, precision="f8")
    with pytest.raises(clarion.Error, match="the input 'x' is not set"):
        clarion.Network(model[0]).run()
    with pytest.raises(TypeError, match=r"expected a clarion\.Program"):
        clarion.Network(topology)
    with pytest.raises(ValueError, match="would change a value"):
        clarion.Memory(engine, np.int8, [1]).write([300])


def test_a_wait_leaves_other_threads_running(engine, model):
    program, reference = model
    network, gate, x = clarion.Network(program), clarion.Event(engine), np.ones((1, 5), np.float32)
    network.set_input("x", x)
    done = network.execute([gate])
    network.set_input("x", -x)  # It must not overwrite the input of the run that is waiting.
    called = threading.Event()
    done.on_complete(lambda error: error or called.set())
    assert not done.is_complete()
    threading.Timer(0.05, gate.signal).start()
    done.wait()
    assert called.wait(60)
    assert_close(network.output("y").read(), reference(x))


def test_locked_memory_is_the_memory_itself(engine):
    memory = clarion.Memory.upload(engine, np.arange(6, dtype=np.int16).reshape(2, 3))
    with memory.lock() as array:
        array[1] *= -1
    np.testing.assert_array_equal(memory, np.int16([[0, 1, 2], [-3, -4, -5]]), strict=True)


def test_objects_outlive_their_makers_and_then_free_their_memory():
    engine = clarion.Engine()
    topology, reference = affine()
    network = clarion.Network(clarion.Program(engine, topology, shapes={"x": (2, 5)}))
    del topology
    x = RANDOM.standard_normal((2, 5))
    network.run(x=x)
    output = network.output("y")
    del network
    gc.collect()
    assert_close(output.read(), reference(x))
    del output
    assert engine.statistics.allocated_bytes == 0 < engine.statistics.peak_bytes


def test_the_engine_is_among_the_devices(engine):
    assert engine.device in clarion.list_devices()
    assert "buffer" in engine.device.memory_kinds


def test_the_backend_agrees_with_onnx_runtime():
    model = parse_model("(float[n, 4] a, float[4] b) => (float[n, 4] c) { s = Add(a, b) c = Softmax(s) }")
    inputs = {"a": RANDOM.standard_normal((3, 4), np.float32), "b": RANDOM.standard_normal(4, np.float32)}
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    assert clarion.backend.is_compatible(model)
    prepared = clarion.backend.prepare(model)
    assert_close(prepared.run(inputs)["c"], expected)
    assert_close(prepared.run(list(inputs.values()))[0], expected)


def test_the_backend_runs_one_node():
    node = onnx.helper.make_node("Reshape", ["x", "shape"], ["y"])
    (y,) = clarion.backend.run_node(node, [np.arange(6, dtype=np.int32), np.int64([3, -1])])
    np.testing.assert_array_equal(y, np.arange(6, dtype=np.int32).reshape(3, 2), strict=True)


def test_the_backend_refuses_what_it_cannot_run():
    assert not clarion.backend.is_compatible(parse_model("(float[1] x) => (float[1] y) { y = Unheard(x) }"))
    assert not clarion.backend.supports_device("TPU")


def test_a_program_and_a_model_describe_their_nodes(model, tmp_path):
    assert [node.primitive for node in model[0].nodes] == ["matmul"]
    assert not model[0].blocks
    path = save_model(tmp_path, "(float[1] x) => (float[1] y) { a = Relu(x) y = Unheard(a) }")
    assert clarion.query_onnx(path) == [("a", "Relu", ""), ("y", "Unheard", "missing operators: Unheard")]
