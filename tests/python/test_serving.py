"""Weights that are held once, shapes that come back, the host's arrays, and files that are mapped."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import clarion
from benchmarks import large_weights

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((512, 520), np.float32) / 16
MAPPED_LAYERS = 4


def layer(rows="rows"):
    topology = clarion.Topology()
    x = topology.input("x", np.float32, [rows, 512])
    topology.add_output("y", topology.apply("relu", topology.add("matmul", x, topology.constant(WEIGHTS))))
    return topology


def rows_of(count):
    return np.random.default_rng(count).standard_normal((count, 512), np.float32)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= 1e-4 * np.linalg.norm(expected)


def check(run, count):
    assert_close(run({"x": rows_of(count)})["y"], np.maximum(rows_of(count) @ WEIGHTS, 0))


def write(folder, text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def check_like_onnxruntime(path, program, feeds):
    """Each feed is checked on the general schedules, and then on those that it has brought about."""
    reference, network = onnxruntime.InferenceSession(path), clarion.Network(program)
    for feed in feeds:
        for _ in range(4):
            program.wait_for_schedules()
            for actual, expected in zip(network.run(feed).values(), reference.run(None, feed), strict=True):
                assert_close(actual, expected)


def test_branches_loops_and_their_schedules_share_the_weights(engine, tmp_path):
    square = WEIGHTS[:, :512]
    text = """(float[rows, 512] x, bool flag, int64 count) => (float[rows, 512] y) {
        a = MatMul(x, w)
        b = If(flag) <
            then_branch = yes () => (float[rows, 512] t) { p = MatMul(a, w) t = Relu(p) },
            else_branch = no () => (float[rows, 512] e) { q = MatMul(a, w) e = Tanh(q) }>
        c = Loop(count, , b) <body = turn (int64 i, bool go, float[?, 512] v) => (bool on, float[?, 512] n) {
            on = Identity(go)
            n = MatMul(v, w)
        }>
        y = MatMul(c, w)
    }"""
    path = write(tmp_path, text, w=square)
    before = engine.statistics.allocated_bytes
    program = clarion.Program(engine, clarion.load_onnx(path), pinned_shapes=4)
    feeds = [{"x": rows_of(rows), "flag": np.array(rows == 1), "count": np.array(2)} for rows in (1, 7)]
    check_like_onnxruntime(path, program, feeds)
    assert program.wait_for_schedules() >= 6
    assert square.nbytes <= engine.statistics.allocated_bytes - before <= 1.05 * square.nbytes


@pytest.mark.parametrize("queue", ["in_order", "multi"])
def test_pinned_schedules_of_an_image_model_are_right(engine, tmp_path, queue):
    text = """(float[n, 3, h, w] x, float[unused] z) => (float[n, 24, ?, ?] y, float[n, ?] f) {
        a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, first)
        r = Relu(a)
        b = Conv(r, second, bias)
        y = Concat<axis = 1>(r, b)
        f = Flatten(b)
    }"""
    shapes = {"first": (8, 3, 3, 3), "second": (16, 8, 1, 1), "bias": (16,)}
    path = write(
        tmp_path, text, **{name: RANDOM.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    )
    program = clarion.Program(engine, clarion.load_onnx(path), pinned_shapes=2, queue=queue)
    feeds = [
        {"x": RANDOM.standard_normal(shape, np.float32), "z": np.zeros(3, np.float32)}
        for shape in [(1, 3, 1, 2), (2, 3, 13, 10)]
    ]
    check_like_onnxruntime(path, program, feeds)
    assert program.wait_for_schedules() == 2


@pytest.mark.parametrize(("options", "schedules"), [({}, 1), ({"pinned_shapes": 0}, 0)])
def test_a_model_pins_shapes_unless_told_not_to_and_its_caller_waits_for_no_build(options, schedules):
    reports = []
    model = clarion.Model(layer(), on_build_progress=lambda *report: reports.append(report), **options)
    check(model.run, 2)
    assert reports[0][0] == 0
    assert reports[-1][0] == reports[-1][1] > 0
    reports.clear()
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda count: check(model.run, count), [*range(3, 20), *[33] * 20]))
    assert model.programs[0].wait_for_schedules() == schedules
    check(model.run, 33)
    assert not reports


def test_a_build_is_cancelled_by_what_its_callback_raises():
    with pytest.raises(ZeroDivisionError):
        clarion.Model(layer(), on_build_progress=lambda done, total: total / done).run(x=rows_of(1))


@pytest.mark.parametrize("pause", [0, 0.2])
def test_the_process_can_end_during_a_build_in_the_background(tmp_path, pause):
    layer().save(tmp_path / "model")
    script = f"""if True:
        import sys, time, clarion, numpy
        model = clarion.Model(sys.argv[1])
        for rows in [1, 2, 3] * 3:
            model.run(x=numpy.ones((rows, 512)))
        time.sleep({pause})
        sys.exit(7)
    """
    environment = os.environ | {
        "POCL_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": str(Path(clarion.__file__).parents[1]),
    }
    command = [sys.executable, "-c", script, tmp_path / "model"]
    ended = subprocess.run(command, env=environment, capture_output=True, timeout=300, check=False)
    assert (ended.returncode, ended.stderr) == (7, b"")


def test_a_model_opens_a_saved_program_with_its_options_and_pickles(engine, tmp_path):
    clarion.save_program(tmp_path / "model", engine, layer(), shapes={"x": (3, 512)})
    model = clarion.Model(tmp_path / "model")
    check(model.run, 3)
    assert model.programs[0].engine.statistics.builds == 0
    assert model.topology.inputs["x"].shape == ("rows", 512)
    copy = pickle.loads(pickle.dumps(model))
    (tmp_path / "model").unlink()
    check(copy.run, 3)
    with pytest.raises(clarion.Error, match="takes the shape"):
        copy.run(x=rows_of(4))


@pytest.mark.parametrize("length", [0, 5, 3_000_001])
def test_the_callers_arrays_may_be_ordinary_or_pinned(engine, length):
    topology = clarion.Topology()
    x = topology.input("x", np.int32, ["length"])
    topology.add_output("y", topology.apply("add", x, x))
    network = clarion.Network(clarion.Program(engine, topology))
    for make in (np.empty, engine.pinned_array):
        source, target = (make([length + 2], np.int32) for _ in range(2))
        source[:], target[:] = np.arange(length + 2), -1
        inner = target[1:-1]
        assert network.run({"x": source[1:-1]}, None, {"y": inner})["y"] is inner
        np.testing.assert_array_equal(target, [-1, *(2 * source[1:-1]), -1])


def test_an_unfit_output_array_is_refused():
    model = clarion.Model(layer())
    for outputs, message in [
        ({"z": np.empty((2, 520), np.float32)}, "no output is named 'z'"),
        ({"y": np.empty((2, 520), np.int32)}, "is float32"),
        ({"y": np.empty((520, 2), np.float32)}, r"\(2, 520\)"),
        ({"y": np.empty((520, 2), np.float32).T}, "row-major"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.run({"x": rows_of(2)}, outputs)
    check(model.run, 2)


@pytest.mark.slow
def test_large_files_are_mapped_and_a_change_to_one_is_noticed(engine, tmp_path):
    x = RANDOM.standard_normal((2, large_weights.WIDTH), np.float32)
    expected = large_weights.write_model(tmp_path / "model.onnx", MAPPED_LAYERS, x)
    before = large_weights.anonymous_bytes()
    imported = clarion.load_onnx(tmp_path / "model.onnx")
    imported.save(tmp_path / "saved")
    opened = clarion.Topology.load(tmp_path / "saved")
    (tmp_path / "saved").unlink()
    assert large_weights.anonymous_bytes() - before < large_weights.LAYER_BYTES
    for topology in (imported, opened):
        [result] = clarion.Network(clarion.Program(engine, topology)).run(x0=x).values()
        assert_close(result, expected)

    (tmp_path / "weights").write_bytes(b"")
    for use in (lambda: clarion.Program(engine, imported), lambda: imported.save(tmp_path / "saved")):
        with pytest.raises(clarion.Error, match="weights has changed since the model was loaded"):
            use()
    expected = large_weights.write_model(tmp_path / "model.onnx", MAPPED_LAYERS, x)
    assert_close(*clarion.Model(tmp_path / "model.onnx").run(x0=x).values(), expected)
