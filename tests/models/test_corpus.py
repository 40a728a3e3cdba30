"""The corpus agrees with ONNX Runtime's CPU provider. Run with -s to see the errors."""

import numpy as np
import pytest

from benchmarks.accuracy import TOLERANCES, worst_error
from tests.models.corpus import CORPUS
from tests.onnx.reference import reference_session

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=CORPUS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def runs(name):
    """For each size, the inputs and their references."""
    session = reference_session(CORPUS[name].file())
    ports = [port.name for port in session.get_inputs()]
    runs = []
    for size in range(2):
        given = CORPUS[name].inputs(size)
        arrays = [given[port] for port in ports] if isinstance(given, dict) else given
        inputs = dict(zip(ports, arrays, strict=True))
        runs.append((inputs, session.run(None, inputs)))
    return runs


def error_of(result, reference):
    assert (result.dtype, result.shape) == (reference.dtype, reference.shape)
    assert reference.size > 0
    if reference.dtype.kind != "f":
        return 0 if np.array_equal(result, reference) else np.inf
    # The first axis of a vector is seldom a batch.
    return worst_error(*np.atleast_2d(result, reference))


def test_a_model_agrees(name, runs, front_end):
    run = front_end(CORPUS[name].file())
    errors = [
        [error_of(*pair) for pair in zip(run(inputs), references, strict=True)] for inputs, references in runs
    ]
    print(f"{name}: {np.max(errors):.1e}")
    assert np.max(errors) <= TOLERANCES["f32"], errors
