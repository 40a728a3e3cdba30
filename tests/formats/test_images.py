"""Pillow writes each file, and says what its pixels are."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.command import Array, failure_of, identity_model, outputs_of

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)


def read(file: Path, tensor_type: str) -> Array:
    return outputs_of(identity_model(file.parent, tensor_type), "--input", file)[0]


@pytest.fixture
def photograph(tmp_path: Path) -> Path:
    Image.fromarray(PIXELS).save(tmp_path / "photograph.png")
    return tmp_path / "photograph.png"


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_every_kind_of_png_becomes_rgb(tmp_path: Path, mode: str) -> None:
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(tmp_path / "image.PNG")
    expected = np.asarray(image.convert("RGB")).transpose(2, 0, 1)[None] / 255
    np.testing.assert_allclose(read(tmp_path / "image.PNG", "float[batch, 3, 5, 7]"), expected, rtol=1e-6)


def test_16_bits_are_kept(tmp_path: Path) -> None:
    samples = np.array([[0, 1, 258], [40001, 65534, 65535]], np.uint16)
    Image.fromarray(samples).save(tmp_path / "deep.png")
    np.testing.assert_allclose(
        read(tmp_path / "deep.png", "float[1, 1, 2, 3]")[0, 0], samples / 65535, rtol=1e-6
    )
    np.testing.assert_array_equal(read(tmp_path / "deep.png", "uint16[2, 3]"), samples)


def test_jpeg(tmp_path: Path) -> None:
    Image.fromarray(PIXELS).save(tmp_path / "image.jpg", subsampling=0)
    expected = np.asarray(Image.open(tmp_path / "image.jpg"), int)
    # The standard leaves a decoder's rounding open.
    np.testing.assert_allclose(read(tmp_path / "image.jpg", "uint8[5, 7, 3]"), expected, atol=2)


@pytest.mark.parametrize(
    ("tensor_type", "expected"),
    [
        ("uint8[1, 5, 7, 3]", PIXELS[None]),
        ("uint8[batch, height, width, 3]", PIXELS[None]),
        ("uint8[batch, channels, height, width]", PIXELS.transpose(2, 0, 1)[None]),
        ("int64[3, height, width]", PIXELS.transpose(2, 0, 1)),
    ],
)
def test_the_input_decides_the_layout(photograph: Path, tensor_type: str, expected: Array) -> None:
    np.testing.assert_array_equal(read(photograph, tensor_type), expected)


@pytest.mark.parametrize(
    "shape", ["[1, 3, 224, 224]", "[1, 3, 7, 5]", "[2, 3, 5, 7]", "[1, 9, 5, 7]", "[105]"]
)
def test_a_wrong_size_is_an_error(photograph: Path, shape: str) -> None:
    message = failure_of("run", identity_model(photograph.parent, f"float{shape}"), "--input", photograph)
    assert f"{photograph}: an image 7 wide and 5 high does not fit the shape {shape}" in message


@pytest.mark.parametrize(
    ("kept", "cause"), [(4, "it is not a readable PNG or JPEG"), (80, "the image is damaged")]
)
def test_a_cut_off_image(photograph: Path, kept: int, cause: str) -> None:
    photograph.write_bytes(photograph.read_bytes()[:kept])
    model = identity_model(photograph.parent, "float[1, 3, 5, 7]")
    assert f"{photograph}: {cause}" in failure_of("run", model, "--input", photograph)
