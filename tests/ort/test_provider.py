"""ClarionExecutionProvider in stock ONNX Runtime, held to its CPU provider."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import clarion
import clarion.ort
from tests.cli.command import parse_model, save_model
from tests.ort.sessions import assert_like_the_cpu, open_session

RANDOM = np.random.default_rng(0)


def with_weights(graph, **shapes):
    model = parse_model(graph)
    for name, shape in shapes.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(RANDOM.standard_normal(shape, np.float32), name)
        )
    return model


CLASSIFIER = with_weights(
    """(float[batch, 2, 4, 4] x) => (float[batch, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, filters)
        b = Relu(a)
        c = Flatten(b)
        y = Gemm(c, weights)
    }""",
    filters=(3, 2, 3, 3),
    weights=(48, 5),
)

# Only the CPU has text. The second Relu and the shape need not wait for it, so two partitions do.
SPLIT = parse_model("""(float[batch, 2, 4, 4] x) => (float[batch, 2, 4, 4] y) {
    a = Floor(x)
    text = Cast<to = 8>(a)
    b = Cast<to = 1>(text)
    flat = Flatten(b)
    sizes = Shape(x)
    c = Reshape(flat, sizes)
    d = Relu(x)
    y = Add(c, d)
}""")


def feed(batch):
    return {"x": RANDOM.standard_normal((batch, 2, 4, 4), np.float32) * 3}


def partitions_of(session):
    parts = session.get_provider_graph_assignment_info()
    return [
        sorted(node.op_type for node in part.get_nodes())
        for part in parts
        if part.ep_name == clarion.ort.PROVIDER
    ]


def test_it_lists_each_device_with_the_default_first():
    names = [device.ep_metadata["name"] for device in clarion.ort.get_devices()]
    assert sorted(names) == sorted(device.name for device in clarion.list_devices())
    assert names[0] == clarion.Engine().device.name


def test_one_session_takes_any_batch_from_many_threads():
    session = open_session(CLASSIFIER)
    assert_like_the_cpu(session, CLASSIFIER, feed(2), feed(3), feed(0))
    with ThreadPoolExecutor(8) as threads:
        feeds = [[feed(batch % 4 + 1) for batch in range(12)] for _ in range(8)]
        list(threads.map(lambda own: assert_like_the_cpu(session, CLASSIFIER, *own), feeds))


@pytest.mark.parametrize("tensors", ["host", "device"])
def test_a_model_with_a_missing_operator_runs_split(tensors):
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        open_session(SPLIT, tensors=tensors)
    session = open_session(SPLIT, falls_back=True, tensors=tensors)
    assert partitions_of(session) == [["Floor", "Relu", "Shape"], ["Add", "Flatten", "Reshape"]]
    assert_like_the_cpu(session, SPLIT, feed(2), feed(3), feed(3), feed(2))


def test_a_partition_is_compiled_for_the_axes_that_another_gives_it():
    model = parse_model("""(float[n, 4] x) => (float[a, b] y) {
        zero = Constant<value_ints = [0]>()
        count = Shape<end = 1>(x)
        none = Mul(count, zero)
        shift = Cast<to = 1>(none)
        same = Add(x, shift)
        text = Cast<to = 8>(same)
        back = Cast<to = 1>(text)
        y = ReduceSum(back, none)
    }""")
    feeds = ({"x": RANDOM.integers(0, 9, (rows, 4)).astype(np.float32)} for rows in (2, 3, 2))
    session = open_session(model, falls_back=True)
    assert ["ReduceSum"] in partitions_of(session)
    assert_like_the_cpu(session, model, *feeds)


@pytest.mark.parametrize(("captured", "claimed"), [("z", ["If", "Relu"]), ("other", ["Relu"])])
def test_a_branch_is_claimed_whole_or_not_at_all(captured, claimed):
    graph = f"""(float[3] x, float[3] other, bool flag) => (float[3] y) {{
        z = Relu(x)
        y = If(flag) <then_branch = yes () => (float[3] a) {{ a = Sub({captured}, z) }},
                      else_branch = no () => (float[3] b) {{ b = Add(x, weights) }}>
    }}"""
    model, x = with_weights(graph, weights=3), np.float32([1, -2, 3])
    session = open_session(model, falls_back=True)
    assert partitions_of(session) == [claimed]
    assert_like_the_cpu(
        session, model, *({"x": x, "other": -x, "flag": np.array(flag)} for flag in (True, False))
    )


def test_options_reach_the_engine_and_the_compiler(tmp_path):
    inputs = feed(2)
    halves = open_session(
        CLASSIFIER, precision="f16", device="0", cache_folder=str(tmp_path), cache_bytes="100000000"
    )
    assert_like_the_cpu(halves, CLASSIFIER, inputs, tolerance=1e-2)
    assert not np.array_equal(halves.run(None, inputs), open_session(CLASSIFIER).run(None, inputs))
    assert list(tmp_path.glob("*.clarion-kernels"))
    with pytest.raises(Exception, match="no attribute 'precison'; there are device, cache_folder"):
        open_session(CLASSIFIER, precison="f16")
    with pytest.raises(Exception, match="no OpenCL device matches 'abacus'"):
        open_session(CLASSIFIER, device="abacus")


@pytest.mark.parametrize(("embeds", "model"), [(1, CLASSIFIER), (0, CLASSIFIER), (0, SPLIT)])
def test_a_compiled_model_builds_no_kernels(tmp_path, embeds, model):
    (folder := tmp_path / "first").mkdir()
    config = {
        "ep.context_enable": 1,
        "ep.context_embed_mode": embeds,
        "ep.context_file_path": folder / "compiled.onnx",
    }
    open_session(save_model(tmp_path, model), falls_back=model is SPLIT, config=config)
    moved = folder.rename(tmp_path / "moved д")
    assert "EPContext" in {node.op_type for node in onnx.load(moved / "compiled.onnx").graph.node}
    assert bool(list(moved.glob("*.clarion"))) != embeds

    session = open_session(
        moved / "compiled.onnx", falls_back=model is SPLIT, cache_folder=str(tmp_path / "cache")
    )
    assert_like_the_cpu(session, model, feed(2), feed(3))
    assert not list(tmp_path.glob("cache/*"))


def test_tensors_stay_on_the_device_with_io_binding():
    model = parse_model("(float[n] x) => (float[n] y) { y = Add(x, x) }")
    session = open_session(model, tensors="device")
    place = clarion.ort.get_devices("device")[0].memory_info(onnxruntime.OrtDeviceMemoryType.DEFAULT)
    where = {"device_type": "gpu", "device_id": place.device_id, "vendor_id": place.device_vendor_id}
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([1, 2, 3]), **where)
    for _ in range(3):
        result = onnxruntime.OrtValue.ortvalue_from_shape_and_type([3], np.float32, **where)
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", value)
        binding.bind_ortvalue_output("y", result)
        session.run_with_iobinding(binding)
        value = result
    assert value.device_name() != "cpu"
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], [8, 16, 24])
