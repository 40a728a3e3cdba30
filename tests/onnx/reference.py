"""Holds Clarion to ONNX Runtime."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import clarion
from tests.cli.command import Array, parse_model


def noise(*shape: int) -> Array:
    return np.asarray(np.random.default_rng([*shape, 1]).standard_normal(shape, np.float32))


@functools.cache
def engine() -> clarion.Engine:
    return clarion.Engine()


def network_of(topology: clarion.Topology, **options: object) -> clarion.Network:
    return clarion.Network(clarion.Program(engine(), topology, poison_memory=True, **options))


def reference_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def unsaturated_session(model: Path) -> onnxruntime.InferenceSession:
    """Without VNNI, its products of unsigned and signed bytes saturate, unless it is told otherwise."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options)


def assert_close(result: Array, reference: Array) -> None:
    if reference.dtype.kind == "f":
        np.testing.assert_allclose(result, reference, rtol=1e-4, atol=1e-5, strict=True)
    else:
        np.testing.assert_array_equal(result, reference, strict=True)


def assert_matches_onnx_runtime(model: Path, *runs: Mapping[str, Array], symbolic: bool = False) -> None:
    """With symbolic sizes one network does all runs. Otherwise each has its own, with its shapes pinned."""
    topology = clarion.load_onnx(model)
    shared = network_of(topology) if symbolic else None
    for inputs in runs:
        network = shared or network_of(topology, shapes={name: array.shape for name, array in inputs.items()})
        references = reference_session(model).run(None, dict(inputs))
        for result, reference in zip(network.run(inputs).values(), references, strict=True):
            assert_close(result, reference)


def model_of(graph: str, opset: int = 17, **constants: Array) -> onnx.ModelProto:
    model = parse_model(graph, opset)
    for name, array in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def results_of(model: Path, inputs: Mapping[str, Array]) -> list[Array]:
    return list(network_of(clarion.load_onnx(model)).run(inputs).values())


def levels(dtype: type[np.integer], *shape: int) -> Array:
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def case(name: str, graph: str, *marks: pytest.MarkDecorator, opset: int = 20, **inputs: object) -> object:
    """The parameters graph, opset and inputs. An input is an array, or the shape of some noise."""
    arrays = {key: noise(*value) if isinstance(value, tuple) else value for key, value in inputs.items()}
    return pytest.param(graph, opset, arrays, id=name, marks=marks)
