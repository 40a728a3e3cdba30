"""ONNX's Attention, as corrected after the release whose test data the suite has. NumPy gives the values."""

import numpy as np
import pytest

from tests.cli.command import save_model
from tests.onnx.reference import assert_close, model_of, noise, results_of

Q, K, V = noise(2, 2, 3, 4) * 2, noise(2, 1, 6, 4) * 2, noise(2, 1, 6, 5)
QUERIES, KEYS = np.arange(3)[:, None], np.arange(6)


def expected(bias, cap=None):
    """The result, and the scores of each qk_matmul_output_mode."""
    product = Q @ K.swapaxes(2, 3) / 2
    capped = np.tanh(product / cap) * cap if cap else product
    masked = capped + np.float32(bias)
    weights = np.exp(masked) / np.maximum(np.exp(masked).sum(-1, keepdims=True), 1e-30)
    return weights @ V, [product, capped, masked, weights]


def run(folder, body, outputs, **constants):
    graph = f"(float[2, 2, s, 4] q, float[2, 1, t, 4] k, float[2, 1, t, 5] v) => ({outputs}) {{ {body} }}"
    return results_of(save_model(folder, model_of(graph, 25, **constants)), {"q": Q, "k": K, "v": V})


@pytest.mark.parametrize("mode", range(4))
def test_the_cap_comes_before_the_mask(mode, tmp_path):
    bias = np.where(KEYS < 2 * QUERIES, noise(3, 6), -np.inf)  # The first query sees nothing.
    body = f'y, "", "", scores = Attention<softcap = 2.0, qk_matmul_output_mode = {mode}>(q, k, v, bias)'
    result, scores = run(tmp_path, body, "float[] y, float[] scores", bias=bias)
    right_result, stages = expected(bias, cap=2)
    assert_close(result, right_result)
    assert_close(scores, stages[mode])


@pytest.mark.parametrize(
    ("attributes", "before", "after"),
    [("is_causal = 1", 6, 0), ("left_window_size = 1, right_window_size = 2", 1, 2)],
)
def test_queries_are_the_last_positions_of_a_cache(attributes, before, after, tmp_path):
    lengths = np.int64([2, 5])
    body = f'y = Attention<{attributes}>(q, k, v, "", "", "", lengths)'
    ends = lengths.reshape(2, 1, 1, 1)
    ahead = KEYS - (QUERIES + ends - 3)
    is_seen = (ahead >= -before) & (ahead <= after) & (ends > KEYS)
    assert_close(
        *run(tmp_path, body, "float[] y", lengths=lengths), expected(np.where(is_seen, 0, -np.inf))[0]
    )


@pytest.mark.parametrize(
    "weighing",
    [
        "narrow = Cast<to = 10>(weights)  y = MatMul(narrow, v)",
        "wide = Cast<to = 1>(v)  sums = MatMul(weights, wide)  y = Cast<to = 10>(sums)",
    ],
)
def test_halves_whose_softmax_is_spelt_in_f32(tmp_path, weighing):
    graph = f"""(float16[2, 2, 3, 4] q, float16[2, 2, 4, 6] k, float16[2, 2, 6, 5] v, float[3, 6] mask)
        => (float16[] y) <float scale = {{0.5}}> {{
        products = MatMul(q, k)  widened = Cast<to = 1>(products)
        scores = Mul(widened, scale)  masked = Add(scores, mask)  weights = Softmax(masked)
        {weighing}
    }}"""
    q, k, v = (noise(2, 2, *shape).astype(np.float16) for shape in [(3, 4), (4, 6), (6, 5)])
    mask = np.where(KEYS <= QUERIES + 1, 0, -3e38).astype(np.float32)
    weights = np.exp(q.astype(float) @ k * 0.5 + mask)
    (result,) = results_of(save_model(tmp_path, graph), {"q": q, "k": k, "v": v, "mask": mask})
    assert result.dtype == np.float16
    assert result == pytest.approx(weights / weights.sum(-1, keepdims=True) @ v, abs=2e-3)
