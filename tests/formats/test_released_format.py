"""format_1.clarion was written by the first release, commit 933fae4. It must never be written again."""

from pathlib import Path

import numpy as np

import clarion


def expected_of(x):
    """A strided convolution, a ReLU, at most three columns of that, and a norm over the channels."""
    weights = ((np.arange(18) % 7 - 3) / 4).reshape(3, 2, 3)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1)]), 3, 2)[:, :, ::2]
    kept = np.einsum("biwt,oit->bow", windows, weights).clip(0)[..., :3]
    normalized = (kept - kept.mean(1, keepdims=True)) / np.sqrt(kept.var(1, keepdims=True) + 0.25)
    return normalized.reshape(len(x), -1)


def test_it_opens_with_its_weights_formulas_states_and_options():
    program = clarion.Program.load(Path(__file__).with_name("format_1.clarion"), clarion.Engine())
    assert "contraction_tiled" in [node.kernel for node in program.nodes]
    network, total = clarion.Network(program), 0
    for shape in [(2, 2, 9), (1, 2, 3)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        outputs = network.run({"вход": x})
        total += x.max()
        np.testing.assert_allclose(outputs["y"], expected_of(x), atol=1e-5)
        np.testing.assert_allclose(outputs["next_total"], total, rtol=1e-6)
