"""Frames as inputs and outputs, held to the published formulas of BT.601 and BT.709."""

import numpy as np
import pytest

import clarion

RANDOM = np.random.default_rng(0)
WIDTH, HEIGHT = 38, 6

# Red, green and blue from Y - 16, U - 128 and V - 128; in full range, from Y itself.
MATRICES = {
    ("bt601", False): [[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]],
    ("bt709", False): [[1.164, 0, 1.793], [1.164, -0.213, -0.533], [1.164, 2.112, 0]],
    ("bt601", True): [[1, 0, 1.402], [1, -0.344, -0.714], [1, 1.772, 0]],
}


def rgb_of(frame, matrix="bt601", full_range=False):
    chroma = frame[HEIGHT:].reshape(HEIGHT // 2, WIDTH // 2, 2).repeat(2, 0).repeat(2, 1)
    yuv = np.dstack([frame[:HEIGHT], chroma]) - [0 if full_range else 16, 128, 128]
    return np.clip(yuv @ np.transpose(MATRICES[matrix, full_range]), 0, 255)


def identity(engine, shape, dtype=np.float32):
    topology = clarion.Topology()
    topology.add_output("y", topology.apply("identity", topology.input("x", dtype, shape)))
    return clarion.Network(clarion.Program(engine, topology))


@pytest.fixture(params=["memory", "planes"])
def make_image(request, engine):
    def make(pixel_format):
        if request.param == "memory":
            pitch = 4 * WIDTH + 7
            return clarion.Image(
                clarion.Memory(engine, np.uint8, [2 * HEIGHT * pitch]), pixel_format, WIDTH, HEIGHT, pitch
            )
        if pixel_format == "nv12" and engine.device.platform == "Portable Computing Language":
            with pytest.raises(clarion.Error, match="has no images with 2 8-bit channels"):
                clarion.Image(engine, pixel_format, WIDTH, HEIGHT)
            pytest.skip("PoCL has no NV12 planes; test_intel_runtime.py runs this case")
        return clarion.Image(engine, pixel_format, WIDTH, HEIGHT)

    return make


def test_a_batch_of_rgba_is_normalised(engine, make_image):
    pixels = RANDOM.integers(0, 256, (2, HEIGHT, WIDTH, 4), np.uint8)
    images = [make_image("rgba"), make_image("rgba")]
    network = identity(engine, ["batch", 3, "height", "width"])
    network.set_input_images("x", images, mean=[10, 20, 30], scale=[0.5, 0.25, 2], bgr=True)
    for frames in (pixels, pixels[::-1]):
        for image, frame in zip(images, frames, strict=True):
            image.write(frame)
        expected = (frames[..., 2::-1] - [10, 20, 30]) * [0.5, 0.25, 2]
        np.testing.assert_array_equal(network.run()["y"], expected.transpose(0, 3, 1, 2))


@pytest.mark.parametrize(("matrix", "full_range"), MATRICES)
def test_nv12_becomes_rgb(engine, make_image, matrix, full_range):
    frame, image = RANDOM.integers(0, 256, (HEIGHT * 3 // 2, WIDTH), np.uint8), make_image("nv12")
    image.write(frame)
    network = identity(engine, [1, HEIGHT, WIDTH, 3])
    network.set_input_images("x", [image], channels_last=True, matrix=matrix, full_range=full_range)
    # The published coefficients have three decimals.
    np.testing.assert_allclose(network.run()["y"][0], rgb_of(frame, matrix, full_range), atol=0.25)


def test_an_output_is_rounded_and_clamped_into_rgba(engine, make_image):
    values, image = (
        (RANDOM.integers(-50, 300, (1, 3, HEIGHT, WIDTH)) + 0.25).astype(np.float16),
        make_image("rgba"),
    )
    network = identity(engine, values.shape, np.float16)
    network.set_output_images("y", [image])
    network.run(x=values)
    np.testing.assert_array_equal(image.read()[..., :3], values[0].transpose(1, 2, 0).round().clip(0, 255))
    assert (image.read()[..., 3] == 255).all()


def test_nv12_passes_through_unchanged(engine, make_image):
    frame = RANDOM.integers(108, 148, (HEIGHT * 3 // 2, WIDTH), np.uint8)  # Colours that RGB can hold.
    source, target = make_image("nv12"), make_image("nv12")
    source.write(frame)
    network = identity(engine, ["batch", 3, "height", "width"])
    network.set_input_images("x", [source], mean=128, scale=1 / 128)
    network.set_output_images("y", [target], mean=128, scale=1 / 128)
    network.run()
    np.testing.assert_array_equal(target.read(), frame)


def test_unsuitable_frames_are_named(engine):
    with pytest.raises(clarion.Error, match="even width and height"):
        clarion.Image(engine, "nv12", 5, 4)
    with pytest.raises(clarion.Error, match="needs 64 bytes"):
        clarion.Image(clarion.Memory(engine, np.uint8, [63]), "rgba", 4, 4)
    with pytest.raises(clarion.Error, match="never resized"):
        identity(engine, [1, 3, 8, 8]).set_input_images("x", [clarion.Image(engine, "rgba", 4, 4)])
