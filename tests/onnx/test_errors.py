"""A model that is unsupported or damaged gets one message, with the file, the node and the cause."""

from pathlib import Path

import onnx
import onnx.version_converter
import pytest

import clarion
from tests.cli.command import failure_of, parse_model, save_model


def test_one_message_lists_all_that_is_missing(tmp_path: Path) -> None:
    graph = """(float[1, 1, 4, 4] x) => (float[] y) <float[4] scales = {1, 1, 2, 2}> {
        a = Multinomial(x)
        b = Relu(a)
        c = com.example.Relu(b)
        d = Multinomial(c)
        [enlarge] e = Resize<mode = "sinc">(x, "", scales)
        y = StringSplit(d, e)
    }"""
    model = save_model(tmp_path, graph)
    assert failure_of("run", model).splitlines() == [
        f"clarion: {model}: Clarion cannot run this model:",
        "  missing operators: Multinomial, StringSplit, com.example.Relu",
        "  node 'enlarge' (Resize): mode 'sinc' is not supported",
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu<slope = 2>(x)", "node 'y' (Relu): the attribute 'slope' is not supported"),
        ("y = Softmax(x, x)", "node 'y' (Softmax): input 1 ('x') is not supported"),
        ("y, more = Relu(x)", "node 'y' (Relu): output 1 ('more') is not supported"),
        ("y = Cast<to = 14>(x)", "node 'y' (Cast): the element type complex64 is not supported"),
        ("y = Unsqueeze(x, given)", "its input 'given' must be known when the model is loaded"),
        ("y = Softmax<axis = 1.5>(x)", "node 'y' (Softmax): the attribute 'axis' has the wrong type"),
        ("y = Softmax<axis = 2>(x)", "node 'y' (Softmax): axis 2 is out of range for rank 2"),
        ("y = Concat(x, x)", "node 'y' (Concat): the attribute 'axis' is missing"),
        ("[product] y = MatMul(x, x)", "node 'product' (MatMul): [2, 3] cannot be multiplied by [2, 3]"),
        ("y = MatMul(x)", "node 'y' (MatMul): input 1 is missing"),
        (
            "y = Relu(ghost)",
            "node 'y' (Relu): no input, initializer or earlier node gives the tensor 'ghost'",
        ),
        (
            "a = Add(x, y) y = Relu(a)",
            "node 'a' (Add): no input, initializer or earlier node gives the tensor 'y'",
        ),
        ("y = Relu(x) y = Neg(x)", "node 'y' (Neg): the tensor 'y' is defined twice"),
        ("z = Relu(x)", "the graph's outputs: no input, initializer or earlier node gives the tensor 'y'"),
    ],
)
def test_a_faulty_node(tmp_path: Path, body: str, message: str) -> None:
    model = save_model(tmp_path, f"(float[2, 3] x, int64[2] given) => (float[] y) {{ {body} }}")
    text = failure_of("run", model)
    assert text.startswith(f"clarion: {model}: ")
    assert message in text


def test_an_old_opset(tmp_path: Path) -> None:
    model = save_model(tmp_path, parse_model("(float[2] x) => (float[2] y) { y = Relu(x) }", opset=6))
    assert "opset 6 is older than 7" in failure_of("run", model)
    assert "opset 6 is older than 7" in clarion.query_onnx(model)[0].refusal

    assert "onnx.version_converter can upgrade" in failure_of("run", model)
    upgraded = save_model(tmp_path, onnx.version_converter.convert_version(onnx.load(model), 7))
    assert clarion.Model(upgraded).run(x=[-1, 2])["y"].tolist() == [0, 2]


def test_the_query_answers_for_each_node(tmp_path: Path) -> None:
    graph = """(float[2] x) => (float[] y) {
        a = Relu(x)  b = Multinomial(a)  c = Neg(b)  y = Softmax<axis = 3>(a)
    }"""
    assert [node.refusal for node in clarion.query_onnx(save_model(tmp_path, graph))] == [
        "",
        "missing operators: Multinomial",
        "its input 'b' could not be imported",
        "axis 3 is out of range for rank 1",
    ]


def test_a_file_that_is_no_model(tmp_path: Path) -> None:
    model = save_model(tmp_path, "(float[2] x) => (float[2] y) { y = Relu(x) }")
    whole = model.read_bytes()
    for content in (whole[: len(whole) // 2], b"<!DOCTYPE html>"):
        model.write_bytes(content)
        assert f"{model}: it is not an ONNX model, or it is cut off or damaged" in failure_of("run", model)
    model.write_bytes(b"")
    assert f"{model}: it holds no ONNX graph" in failure_of("run", model)
    model.unlink()
    assert f"{model}: cannot read it: No such file" in failure_of("run", model)
    assert f"{tmp_path}: cannot read it: Is a directory" in failure_of("run", tmp_path)


def weighted_model() -> onnx.ModelProto:
    return parse_model("(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ([3], "f32[3] takes 12 bytes, not 8"),
        ([-2], "f32[-2] has a negative size"),
        ([2**62, 4], "a size overflows"),
    ],
)
def test_weights_that_do_not_match_their_shape(tmp_path: Path, shape: list[int], cause: str) -> None:
    model = weighted_model()
    model.graph.initializer[0].dims[:] = shape
    assert f"initializer 'w': {cause}" in failure_of("run", save_model(tmp_path, model))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../outside"}, "lies outside the model's folder"),
        ({"location": "{root}/outside"}, "lies outside the model's folder"),
        ({"location": "link"}, "lies outside the model's folder"),
        ({"location": "absent"}, "cannot read its external data 'absent': No such file"),
        ({"location": "inside", "offset": "4"}, "its external data 'inside' is cut off"),
        ({"location": "inside", "offset": "-4"}, "the offset of its external data is '-4'"),
        ({"location": "inside", "length": "4"}, "it takes 8 bytes, but its external data has 4"),
        ({}, "its external data has no location"),
    ],
)
def test_faulty_external_data(tmp_path: Path, entries: dict[str, str], cause: str) -> None:
    folder = tmp_path / "model"
    folder.mkdir()
    for file in (tmp_path / "outside", folder / "inside"):
        file.write_bytes(bytes(8))
    (folder / "link").symlink_to(tmp_path / "outside")
    model = weighted_model()
    model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        model.graph.initializer[0].external_data.add(key=key, value=value.format(root=tmp_path))
    message = failure_of("run", save_model(folder, model))
    assert "initializer 'w': " in message
    assert cause in message
