"""Holds the command to ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime

from tests.cli.command import Array, input_arguments, outputs_of


def noise(*shape: int) -> Array:
    return np.random.default_rng([*shape, 1]).standard_normal(shape, np.float32)


def assert_matches_onnx_runtime(model: Path, inputs: Mapping[str, Array], *, symbolic: bool = False) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    references = onnxruntime.InferenceSession(model, options).run(None, dict(inputs))
    results = outputs_of(model, *input_arguments(model.parent, inputs), symbolic=symbolic)
    for result, reference in zip(results, references, strict=True):
        if reference.dtype.kind == "f":
            np.testing.assert_allclose(result, reference, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(result, reference, strict=True)
