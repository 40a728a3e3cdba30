"""Operators and options of opsets 27 to 29, for which the suite has no cases. NumPy gives the values."""

import math

import numpy as np
import pytest

from tests.cli.command import save_model
from tests.onnx.reference import assert_close, model_of, noise, results_of

X, W = noise(2, 5, 4), noise(5, 1, 3)
CODES = np.arange(8, dtype=np.uint8)


def delta_rule(x):
    """With x as queries, keys and values of one head, and a rate of a quarter."""
    memory, rows = np.zeros((2, 4, 4), np.float32), []
    for row in x.swapaxes(0, 1)[:, :, None]:
        memory = memory + row.swapaxes(1, 2) * (row - row @ memory) / 4
        rows.append(row @ memory / 2)
    return np.concatenate(rows, 1)


CASES = {
    "Log1p(tiny)": np.float32([1e-8, -np.inf]),
    "Expm1(x)": np.expm1(X),
    "SwiGLU(x, x)": X * X / (1 + np.exp(-X)),
    "LogCumSumExp<axis = 1>(x)": np.logaddexp.accumulate(X, 1),
    "Gemm<transB = 1>(x, matrix)": X @ X[0].T,
    "GroupedMatMul<transB = 1>(matrix, x, groups)": np.einsum("mk,nk->mn", X[0], X[1])[:, None],
    "CausalConvWithState(x, w)": sum(
        np.pad(X, [(0, 0), (0, 0), (2, 0)])[..., tap : tap + 4] * W[..., tap] for tap in range(3)
    ),
    'LinearAttention<update_rule = "delta", q_num_heads = 1, kv_num_heads = 1>(x, x, x, "", "", rates)': (
        delta_rule(X)
    ),
    "Pack<bits = 3>(codes)": np.uint8([136, 198, 250]),
    "Unpack<bits = 3>(words, count)": CODES,
    'BitShift<direction = "RIGHT">(signed, shifts)': np.int8([-4, -1, 0]),
    "HammingWindow<periodic = 0>(count)": np.float32(np.hamming(8)),
}
CONSTANTS = {
    "tiny": np.float32([1e-8, -1]),
    "matrix": X[0],
    "groups": np.ones((5, 1), np.int64),
    "w": W,
    "rates": np.full((2, 5, 1), 0.25, np.float32),
    "codes": CODES,
    "words": np.uint8([136, 198, 250]),
    "count": np.int64(8),
    "signed": np.int8([-8, -8, 8]),
    "shifts": np.int8([1, 9, 9]),
}


@pytest.mark.parametrize("node", CASES, ids=lambda node: node.split("<")[0].split("(")[0])
def test_an_operator(node, tmp_path):
    model = model_of(f"(float[n, 5, 4] x) => (float[] y) {{ y = {node} }}", 29, **CONSTANTS)
    assert_close(*results_of(save_model(tmp_path, model), {"x": X}), CASES[node])


def test_geglu_in_f16_keeps_its_tail(tmp_path):
    model = model_of("(float16[3] x, float16[3] gain) => (float16[3] y) { y = GeGLU(x, gain) }", 29)
    x = np.float16([-3.5, -2.5, 1])
    (result,) = results_of(save_model(tmp_path, model), {"x": x, "gain": np.float16([2, 2, 2])})
    np.testing.assert_allclose(result, [item * math.erfc(-item / 2**0.5) for item in x.tolist()], rtol=1e-3)


@pytest.mark.parametrize("pads", [(-4, 2), (2, -4), (-1, 2)])
def test_a_crop_may_reach_into_the_padding(pads, tmp_path):
    graph = "(float[n] x, float fill) => (float[] y) { y = Pad(x, pads, fill) }"
    model = save_model(tmp_path, model_of(graph, 29, pads=np.int64(pads)))
    padded = np.pad(noise(3), 5, constant_values=7)
    (result,) = results_of(model, {"x": noise(3), "fill": np.float32(7)})
    assert_close(result, padded[5 - pads[0] : 8 + pads[1]])


def test_a_log_probability_near_zero_keeps_its_digits(tmp_path):
    model = save_model(tmp_path, "(float[2] x) => (float[2] y) { y = LogSoftmax(x) }")
    (result,) = results_of(model, {"x": np.float32([18, 0])})
    np.testing.assert_allclose(result, [-np.exp(-18), -18], rtol=1e-4)
