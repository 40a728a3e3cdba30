"""Operators on f64 keep all its digits. NumPy gives the values."""

import math

import numpy as np
import pytest

from tests.cli.command import save_model
from tests.onnx.reference import model_of, results_of

X = np.random.default_rng(0).uniform(-2, 2, (2, 4, 5))
VECTOR = np.random.default_rng(1).uniform(0.5, 2, 4)
COLUMN = VECTOR[:, None]


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.25)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def windows(x, axis, fill=0.0):
    """The three neighbours along an axis, in a new last one."""
    padded = np.pad(x, [(each == axis,) * 2 for each in np.arange(3)] * np.array(1), constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, 3, axis)


WINDOW = "kernel_shape = [3], pads = [1, 1]"
LINEAR = 'mode = "linear", coordinate_transformation_mode = "align_corners"'
CASES = {
    "BatchNormalization<epsilon = 0.25>(x, v, v, v, v)": (X - COLUMN) / np.sqrt(COLUMN + 0.25) * COLUMN
    + COLUMN,
    "InstanceNormalization<epsilon = 0.25>(x, v, v)": standardized(X, 2) * COLUMN + COLUMN,
    "LayerNormalization<epsilon = 0.25, axis = 1>(x, c)": standardized(X, (1, 2)) * COLUMN,
    "RMSNormalization<epsilon = 0.25>(x, c)": X / np.sqrt((X**2).mean(-1, keepdims=True) + 0.25) * COLUMN,
    "LpNormalization(x)": X / np.linalg.norm(X, axis=-1, keepdims=True),
    "MeanVarianceNormalization<axes = [2]>(x)": (X - X.mean(2, keepdims=True))
    / (X.std(2, keepdims=True) + 1e-9),
    "LRN<size = 3, alpha = 0.5>(x)": X / (1 + 0.5 * windows(X**2, 1).mean(-1)) ** 0.75,
    f"LpPool<{WINDOW}>(x)": np.linalg.norm(windows(X, 2), axis=-1),
    f"MaxPool<{WINDOW}>(x)": windows(X, 2, -np.inf).max(-1),
    f"AveragePool<{WINDOW}>(x)": np.nanmean(windows(X, 2, np.nan), -1),
    "GlobalLpPool(x)": np.linalg.norm(X, axis=-1, keepdims=True),
    "Softmax(x)": softmax(X),
    "Gelu(x)": X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2,
    'Gelu<approximate = "tanh">(x)': X * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2,
    "Attention<q_num_heads = 1, kv_num_heads = 1>(x, x, x)": softmax(X @ X.swapaxes(1, 2) / 5**0.5) @ X,
    f'Resize<{LINEAR}, axes = [2]>(x, "", "", count)': (
        np.apply_along_axis(lambda row: np.interp(np.linspace(0, 4, 7), np.arange(5), row), 2, X)
    ),
    "HannWindow<output_datatype = 11, periodic = 0>(count)": np.hanning(7),
    "Range(one, limit, one)": np.arange(1.0, 4),
}


@pytest.mark.parametrize("node", CASES, ids=lambda node: node.split("(")[0][:30])
def test_an_operator_computes_in_f64(node, tmp_path):
    constants = {"v": VECTOR, "c": COLUMN, "count": np.int64([7]), "one": 1.0, "limit": 3.00000001}
    model = model_of(f"(double[2, 4, 5] x) => (double[] y) {{ y = {node} }}", 23, **constants)
    (result,) = results_of(save_model(tmp_path, model), {"x": X})
    np.testing.assert_allclose(result, CASES[node], rtol=1e-12, atol=1e-14, strict=True)
