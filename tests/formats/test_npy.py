"""NumPy writes each file and reads the result."""

import io
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.cli.command import Array, failure_of, identity_model, outputs_of

VALUES = np.arange(24).reshape(2, 3, 4)


def encode(array: Array, version: tuple[int, int] = (1, 0)) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def saved(folder: Path, content: bytes, name: str = "values.npy") -> Path:
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(encode(VALUES.astype("<f4"), (2, 0)), id="version 2"),
        pytest.param(encode(VALUES.astype("<f4"), (3, 0)), id="version 3"),
        pytest.param(encode(VALUES.astype(">f4")), id="big-endian"),
        pytest.param(encode(VALUES.astype("<f4", order="F")), id="Fortran order"),
        pytest.param(encode(VALUES.astype(">f8", order="F")), id="big-endian float64 in Fortran order"),
        pytest.param(encode(VALUES.astype("<f2")), id="float16"),
        pytest.param(encode(VALUES.astype(">i2")), id="big-endian int16"),
        pytest.param(encode(VALUES.astype("u1")), id="uint8"),
    ],
)
def test_every_spelling_gives_the_same_values(tmp_path: Path, content: bytes) -> None:
    (result,) = outputs_of(identity_model(tmp_path, "float[2, 3, 4]"), "--input", saved(tmp_path, content))
    np.testing.assert_array_equal(result, VALUES.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("tensor_type", "array"),
    [
        ("float", np.array(2.5, np.float32)),
        ("float[n, 3]", np.zeros((0, 3), np.float32)),
        ("float[3]", np.array([np.nan, np.inf, -np.inf], np.float32)),
        ("float16[2]", np.array([0.1, 65504], np.float16)),
        ("double[2]", np.array([1 + 1e-15, 1e300])),
        ("bool[2]", np.array([True, False])),
        ("int8[2]", np.array([-128, 127], np.int8)),
        ("int64[2]", np.array([-(2**63), 2**53 + 1], np.int64)),
        ("uint64[1]", np.array([2**64 - 1], np.uint64)),
    ],
)
def test_round_trip(tmp_path: Path, tensor_type: str, array: Array) -> None:
    (result,) = outputs_of(identity_model(tmp_path, tensor_type), "--input", saved(tmp_path, encode(array)))
    np.testing.assert_array_equal(result, array, strict=True)


def test_bf16_is_read_from_and_written_as_f32(tmp_path: Path) -> None:
    file = saved(tmp_path, encode(np.float32([1.001, -2.5, 2**100])))
    (result,) = outputs_of(identity_model(tmp_path, "bfloat16[3]"), "--input", file)
    np.testing.assert_array_equal(result, np.float32([1, -2.5, 2**100]), strict=True)


def test_whole_float64_values_become_exact_integers(tmp_path: Path) -> None:
    file = saved(tmp_path, encode(np.array([2.0**40 + 1])))
    assert outputs_of(identity_model(tmp_path, "int64[1]"), "--input", file)[0].tolist() == [2**40 + 1]


@pytest.mark.parametrize("name", ["données 数据.NPY", "a=b.npy"])
def test_odd_file_names(tmp_path: Path, name: str) -> None:
    file = saved(tmp_path, encode(VALUES), name)
    np.testing.assert_array_equal(
        outputs_of(identity_model(tmp_path, "float[2, 3, 4]"), "--input", file)[0], VALUES
    )


def test_a_tensor_proto_is_converted_too(tmp_path: Path) -> None:
    file = saved(tmp_path, onnx.numpy_helper.from_array(VALUES).SerializeToString(), "values.pb")
    np.testing.assert_array_equal(
        outputs_of(identity_model(tmp_path, "float[2, 3, 4]"), "--input", file)[0], VALUES
    )


@pytest.mark.parametrize(
    ("element", "value"),
    [
        ("int64", 1.5),
        ("int64", np.nan),
        ("int32", 2**31),
        ("uint8", -1),
        ("bool", 2),
        ("float", 2**24 + 1),
        ("double", 2**53 + 1),
    ],
)
def test_a_conversion_never_changes_an_integer(tmp_path: Path, element: str, value: float) -> None:
    file = saved(tmp_path, encode(np.array([value])))
    message = failure_of("run", identity_model(tmp_path, f"{element}[1]"), "--input", file)
    assert f"{file}: the value " in message
    assert "does not fit" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is not a .npy file"),
        (encode(VALUES)[:40], "the file ends inside its header"),
        (encode(VALUES)[:-1], "the shape [2, 3, 4] takes 192 bytes, but there are 191"),
        (encode(VALUES).replace(b"NUMPY\x01", b"NUMPY\x04"), "version 4"),
        (encode(VALUES).replace(b"(2, 3,", b"(2,-3,"), "the header's shape is not a tuple of sizes"),
        (encode(VALUES).replace(b"4), }" + b" " * 18, b"4" * 19 + b"), }"), "a size overflows 64 bits"),
        (encode(VALUES.astype(np.complex64)), "its type '<c8'"),
        (encode(np.zeros(2, [("age", "i4")])), "it holds records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_the_cause(tmp_path: Path, content: bytes, cause: str) -> None:
    file = saved(tmp_path, content)
    assert f"{file}: {cause}" in failure_of(
        "run", identity_model(tmp_path, "float[2, 3, 4]"), "--input", file
    )
