"""Valid models as exporters, converters and people really write them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import clarion
from tests.cli.command import input_arguments, outputs_of, parse_model, save_model
from tests.onnx.reference import assert_close, assert_matches_onnx_runtime, network_of, noise, results_of

DATA = noise(2, 3)


def layer() -> onnx.ModelProto:
    model = parse_model("(float[2, 3] x) => (float[] y) { y = Gemm<transB = 1>(x, weights, bias) }")
    for name, array in {"weights": noise(4, 3), "bias": noise(4)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def test_initializers_that_are_also_inputs(tmp_path: Path) -> None:
    model = layer()
    model.graph.input.insert(0, helper.make_tensor_value_info("weights", TensorProto.FLOAT, [4, 3]))
    assert_matches_onnx_runtime(save_model(tmp_path, model), {"x": DATA})


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data(tmp_path: Path, one_file: bool) -> None:
    path = tmp_path / "modèle 模型" / "layer.ONNX"
    (path.parent / "data").mkdir(parents=True)
    onnx.save(
        layer(),
        path,
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        location="data/all",
        size_threshold=0,
    )
    assert_matches_onnx_runtime(path, {"x": DATA})


def test_a_cache_that_links_the_model_and_its_data(tmp_path: Path) -> None:
    store, snapshot = tmp_path / "store", tmp_path / "snapshot"
    store.mkdir()
    snapshot.mkdir()
    onnx.save(layer(), store / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    (snapshot / "model.onnx").symlink_to((store / "model.onnx").rename(store / "1f3a"))
    (snapshot / "weights").symlink_to((store / "weights").rename(store / "9c07"))
    (result,) = outputs_of(snapshot / "model.onnx", *input_arguments(tmp_path, {"x": DATA}))
    np.testing.assert_allclose(result, DATA @ noise(4, 3).T + noise(4), rtol=1e-4)


def test_weights_in_typed_fields(tmp_path: Path) -> None:
    arrays = [
        np.array([-2, 3]).astype(kind) for kind in ("f2", "f4", "i1", "u1", "i2", "i4", "u4", "i8", "u8", "?")
    ]
    types = [helper.np_dtype_to_tensor_dtype(array.dtype) for array in arrays]
    tensors = [
        helper.make_tensor(f"t{index}", types[index], [2], array) for index, array in enumerate(arrays)
    ]
    outputs = [helper.make_tensor_value_info(tensor.name, tensor.data_type, [2]) for tensor in tensors]
    model = helper.make_model(helper.make_graph([], "constants", [], outputs, tensors))
    for result, array in zip(outputs_of(save_model(tmp_path, model)), arrays, strict=True):
        np.testing.assert_array_equal(result, array, strict=True)


def test_empty_optional_inputs(tmp_path: Path) -> None:
    graph = '(float[2, 3] x) => (float[] y) <float high = {0.25}> { y = Clip(x, "", high) }'
    assert_matches_onnx_runtime(save_model(tmp_path, graph), {"x": DATA})


def test_an_unused_input_and_an_unused_initializer_of_another_type(tmp_path: Path) -> None:
    graph = "(float[n] spare, float[2, 3] x) => (float[] y) <double[1] old = {1.0}> { y = Neg(x) }"
    assert_matches_onnx_runtime(save_model(tmp_path, graph), {"spare": noise(5), "x": DATA})


def test_outputs_that_are_an_input_a_constant_or_each_other(tmp_path: Path) -> None:
    graph = """(float[2, 3] x) => (float[2, 3] x, float[2] fixed, float[] y, float[] twin)
               <float[2] fixed = {1, 2}> {
        y = Neg(x)
        twin = Identity(y)
    }"""
    assert_matches_onnx_runtime(save_model(tmp_path, graph), {"x": DATA})


@pytest.mark.parametrize("name", ["../a/b:0", 'it\'s "quoted" */ {0}', "a=b c", "вход 入力"])
def test_odd_names(tmp_path: Path, name: str) -> None:
    model = parse_model("(float[n, 3] x) => (float[] y) { y = Neg(x) }")
    (node,), (port,) = model.graph.node, model.graph.input
    port.name = node.input[0] = port.type.tensor_type.shape.dim[0].dim_param = name
    model.graph.output[0].name = node.output[0] = node.name = f"{name}'"
    assert_matches_onnx_runtime(save_model(tmp_path, model), {name: DATA}, symbolic=True)


@pytest.mark.parametrize("symbolic", [False, True])
def test_dimensions_named_unnamed_and_minus_one(tmp_path: Path, symbolic: bool) -> None:
    model = parse_model("(float[batch, 1, 1, 1] x) => (float[] y) { y = Flatten<axis = 2>(x) }")
    sizes = model.graph.input[0].type.tensor_type.shape.dim
    sizes[1].Clear()
    sizes[2].Clear()
    sizes[3].dim_value = -1
    assert_matches_onnx_runtime(save_model(tmp_path, model), {"x": noise(2, 3, 4, 5)}, symbolic=symbolic)


def test_every_tensor_and_free_node_name_is_an_output(tmp_path: Path) -> None:
    graph = """(float[2, 3] x) => (float[] y) <float[3] scale = {2, 2, 2}> {
        [twice] negated = Neg(x)
        [twice] copy = Identity(negated)
        [x] shape = Shape(copy)
        [norm] y = LayerNormalization(copy, scale)
    }"""
    centered = DATA.mean(1, keepdims=True) - DATA
    normalized = 2 * centered / np.sqrt(centered.var(1, keepdims=True) + 1e-5)
    expected = {
        "twice": -DATA,
        "copy": -DATA,
        "x": DATA,
        "shape": [2, 3],
        "scale": [2, 2, 2],
        "norm": normalized,
    }
    selection = [part for name in expected for part in ("--output", name)]
    results = outputs_of(save_model(tmp_path, graph), *input_arguments(tmp_path, {"x": DATA}), *selection)
    for result, reference in zip(results, expected.values(), strict=True):
        np.testing.assert_allclose(result, np.asarray(reference), rtol=1e-4)


@pytest.mark.slow
def test_a_model_above_2_gb(tmp_path: Path) -> None:
    rows, columns = 200_000, 1024
    model = parse_model("""(int64[2] at) => (float[] y) {
        a = Gather(table0, at)  b = Gather(table1, at)  c = Gather(table2, at)  y = Sum(a, b, c)
    }""")
    tables = np.memmap(tmp_path / "weights", np.float32, "w+", shape=(3, rows, columns))
    tables[:, -1] = noise(3, columns)
    tables.flush()
    for index, table in enumerate(tables):
        tensor = model.graph.initializer.add(
            name=f"table{index}", data_type=onnx.TensorProto.FLOAT, dims=table.shape, data_location="EXTERNAL"
        )
        for key, value in {"location": "weights", "offset": index * table.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
    network = network_of(clarion.load_onnx(save_model(tmp_path, model)))
    assert_close(network.run(at=[rows - 1, 0])["y"], np.asarray(tables[:, [-1, 0]].sum(0)))


def test_nodes_out_of_order(tmp_path: Path) -> None:
    graph = """(float[2, 3] x, bool flag) => (float[] y) {
        [last] y = Add(chosen, late)
        [branch] chosen = If(flag) <then_branch = yes () => (float[] b) { b = Neg(a)  a = Sqrt(late) },
                                    else_branch = no () => (float[] c) { c = Abs(x) }>
        [first] late = Exp(x)
    }"""
    model = save_model(tmp_path, graph)
    assert_close(*results_of(model, {"x": DATA, "flag": np.array(True)}), np.exp(DATA) - np.exp(DATA / 2))
    assert [node.name for node in clarion.query_onnx(model)] == ["last", "branch", "first"]


@pytest.mark.parametrize("name", ["None", "unk", "dynamic"])
def test_sizes_with_a_placeholder_for_a_name_may_differ(tmp_path: Path, name: str) -> None:
    model = save_model(tmp_path, f"(float[{name}, {name}] x) => (float[] y) {{ y = Relu(x) }}")
    assert_matches_onnx_runtime(model, {"x": DATA}, symbolic=True)


def test_a_subgraph_that_lists_its_initializer_as_an_input(tmp_path: Path) -> None:
    graph = """(float[2, 3] x, bool flag) => (float[2, 3] y) {
        y = If(flag) <then_branch = yes (float[3] w = {1, 2, 3}) => (float[2, 3] a) { a = Add(x, w) },
                      else_branch = no () => (float[2, 3] b) { b = Neg(x) }>
    }"""
    model = parse_model(graph, 8)
    model.ir_version = 3
    assert_matches_onnx_runtime(save_model(tmp_path, model), {"x": DATA, "flag": np.array(True)})


def test_a_future_opset_runs_with_a_warning(tmp_path: Path) -> None:
    model = save_model(tmp_path, parse_model("(float[2, 3] x) => (float[] y) { y = Neg(x) }", 99))
    with pytest.warns(RuntimeWarning, match="the model has opset 99, and Clarion knows opsets up to 29"):
        assert_close(clarion.Model(model).run({"x": DATA})["y"], -DATA)


def test_an_input_of_unknown_rank(tmp_path: Path) -> None:
    model = clarion.Model(save_model(tmp_path, "(float[] x) => (float[] y) { y = Neg(x) }"))
    for x in (DATA, DATA[0]):
        assert_close(model.run({"x": x})["y"], -x)
