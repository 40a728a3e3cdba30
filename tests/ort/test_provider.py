"""ClarionExecutionProvider in stock ONNX Runtime, held to its CPU provider."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import clarion
import clarion.ort
from tests.cli.command import COUNT_UP, ENDLESS, parse_model, save_model
from tests.onnx.test_microsoft_operators import CASES as MICROSOFT_CASES
from tests.ort.sessions import assert_like_the_cpu, open_session, partitions_of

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


@pytest.mark.parametrize("tensors", ["host", "device"])
@pytest.mark.parametrize("captured", ["z", "other"])
def test_an_if_is_taken_whatever_its_branches_read(captured, tensors):
    graph = f"""(float[3] x, float[3] other, bool flag) => (float[3] y) {{
        z = Relu(x)
        y = If(flag) <then_branch = yes () => (float[3] a) {{ a = Sub({captured}, z) }},
                      else_branch = no () => (float[3] b) {{ b = Add(x, weights) }}>
    }}"""
    model, x = with_weights(graph, weights=3), np.float32([1, -2, 3])
    session = open_session(model, tensors=tensors)
    assert captured == "other" or ["If", "Relu"] in partitions_of(session)
    assert {part.ep_name for part in session.get_provider_graph_assignment_info()} == {clarion.ort.PROVIDER}
    assert_like_the_cpu(
        session, model, *({"x": x, "other": -x, "flag": np.array(flag)} for flag in (True, False))
    )


def test_a_loop_is_taken_whole_with_an_if_in_its_body():
    model = parse_model("""(int64 count, float[1] x) => (float[1] y) {
        y = Loop(count, "", x) <body = step (int64 index, bool goes, float[1] a) => (bool on, float[1] b) {
            on = Identity(goes)
            is_later = Cast<to = 9>(index)
            b = If(is_later) <then_branch = yes () => (float[1] c) { c = Add(a, x) },
                              else_branch = no () => (float[1] d) { d = Neg(a) }>
        }>
    }""")
    assert_like_the_cpu(open_session(model), model, {"count": np.array(4), "x": np.float32([3])})


@pytest.mark.parametrize("stale", ["float[1, 3]", "float[n, n]"])
def test_stale_value_info_gives_way_to_the_tensor(stale):
    model = parse_model(f"""(float[batch, 3] x) => (float[batch, 3] y) <{stale} back> {{
        text = Cast<to = 8>(x)
        back = Cast<to = 1>(text)
        y = Relu(back)
    }}""")
    session = open_session(model, falls_back=True)
    assert partitions_of(session) == [["Relu"]]
    for batch in (1, 2, 3, 1):
        x = RANDOM.integers(-9, 9, (batch, 3)).astype(np.float32)
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], np.maximum(x, 0))


def test_terminate_ends_a_loop_and_the_session_runs_again():
    session = open_session(parse_model(COUNT_UP))
    options = onnxruntime.RunOptions()

    def run(count):
        return session.run(None, {"count": np.array(count), "x": np.float32([1])}, options)[0]

    assert run(3) == [4]
    threading.Timer(0.3, setattr, [options, "terminate", True]).start()
    with pytest.raises(Exception, match="terminate"):
        run(ENDLESS)
    options.terminate = False
    assert run(3000) == [3001]


def test_nodes_that_an_earlier_provider_has_are_left():
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    (cpu,) = (each for each in onnxruntime.get_ep_devices() if each.ep_name == "CPUExecutionProvider")
    for device in (cpu, clarion.ort.get_devices()[0]):
        options.add_provider_for_devices([device], {})
    # The CPU provider has no Relu for 16-bit integers.
    model = parse_model("""(float[3] x) => (int16[3] y) {
        a = Floor(x)
        b = Cast<to = 5>(a)
        y = Relu(b)
    }""")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    assert partitions_of(session) == [["Relu"]]
    assert session.run(None, {"x": np.float32([1.5, -2, 3])})[0].tolist() == [1, 0, 3]


def test_it_warns_only_if_a_heavy_node_is_left(capfd):
    open_session(SPLIT, falls_back=True)
    assert "Heavy" not in capfd.readouterr().err
    shape = "float[1, 1, 1, 1, 1, 1, 1, 2, 2]"
    open_session(parse_model(f"({shape} x) => ({shape} y) {{ [big] y = MatMul(x, x) }}"), falls_back=True)
    assert "node 'big' (MatMul) is left to another provider" in capfd.readouterr().err


@pytest.mark.parametrize("is_left", [False, True])
def test_it_warns_of_a_branch_only_once_its_if_cannot_be_taken_whole(is_left, capfd):
    # Seen alone, the last branch reads a tensor of unknown rank. Only the CPU has text.
    text = "text = Cast<to = 8>(product)  c = Cast<to = 1>(text)" if is_left else "c = Identity(product)"
    model = parse_model(f"""(bool flag, float[2, 2] x) => (float[] y) {{
        doubled = Add(x, x)
        v = If(flag) <then_branch = flat () => (float[] a) {{ a = Einsum<equation = "ii->i">(doubled) }},
                      else_branch = same () => (float[] b) {{ b = Neg(doubled) }}>
        y = If(flag) <then_branch = yes () => (float[] c) {{ product = MatMul(v, doubled)  {text} }},
                      else_branch = no () => (float[] d) {{ d = Abs(v) }}>
    }}""")
    session = open_session(model, falls_back=True)
    assert ("Heavy nodes" in capfd.readouterr().err) == is_left
    assert_like_the_cpu(session, model, {"flag": np.array(True), "x": np.float32([[1, 2], [3, 4]])})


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


def test_a_sequence_stays_within_one_provider():
    graph = """(float[2, 3] x) => (float[3] y) <int64 one = {{1}}> {{
        negated = Neg(x)
        rows = SplitToSequence<keepdims = 0>(negated)
        {}
        y = SequenceAt(rows, place)
    }}"""
    inside = parse_model(graph.format("place = Identity(one)"))
    feed = {"x": RANDOM.standard_normal((2, 3), np.float32)}
    assert_like_the_cpu(open_session(inside), inside, feed)
    through_text = (
        "n = SequenceLength(rows) text = Cast<to = 8>(n) m = Cast<to = 7>(text) place = Sub(m, one)"
    )
    across = parse_model(graph.format(through_text))
    assert_like_the_cpu(open_session(across, falls_back=True), across, feed)


def test_an_output_whose_rank_depends_on_data():
    model = parse_model("(float[3] x) => (int64[] y) { rows = NonZero(x) y = Squeeze(rows) }")
    assert_like_the_cpu(
        open_session(model), model, {"x": np.float32([0, 1, 1])}, {"x": np.float32([0, 0, 1])}
    )


def test_no_new_shape_makes_a_run_build(tmp_path):
    session = open_session(CLASSIFIER, cache_folder=str(tmp_path))
    built = set(tmp_path.rglob("*"))
    assert built
    assert_like_the_cpu(session, CLASSIFIER, *map(feed, range(1, 6)))
    assert set(tmp_path.rglob("*")) == built


@pytest.mark.parametrize(("graph", "opset", "inputs"), MICROSOFT_CASES)
def test_it_takes_onnx_runtimes_own_operators(graph, opset, inputs):
    model = parse_model(graph, opset)
    assert_like_the_cpu(open_session(model), model, inputs)
