"""Seeded random graphs match ONNX Runtime, with symbolic and with pinned sizes. A refusal is a failure.

Run with -s to see which operators and kernels each graph reached. CLARION_TEST_GRAPHS sets their number.
"""

import os

import numpy as np
import pytest

import clarion
from tests.cli.command import save_model
from tests.onnx.random_graphs import RandomGraph

QUICK_COUNT = 2
COUNT = int(os.environ.get("CLARION_TEST_GRAPHS", "60"))


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=[] if seed < QUICK_COUNT else pytest.mark.slow) for seed in range(COUNT)],
)
def test_a_random_graph(seed, tmp_path):
    graph = RandomGraph(seed)
    topology = clarion.load_onnx(save_model(tmp_path, graph.model()))
    is_pinned = seed % 2 == 1
    program = clarion.Program(
        clarion.Engine(),
        topology,
        shapes={"x": graph.input.arrays[0].shape} if is_pinned else {},
        poison_memory=True,
    )
    print("operators:", *sorted({node.op_type for node in graph.nodes}))
    print("kernels:", *sorted({node.kernel for node in program.nodes}))

    network = clarion.Network(program)
    for run in [0] if is_pinned else [0, 1]:
        results = network.run({"x": graph.input.arrays[run]})
        for output in graph.outputs:
            result, reference = results[output.name], output.arrays[run]
            assert result.shape == reference.shape, output.name
            assert np.linalg.norm(result - reference) <= 1e-4 * np.linalg.norm(reference), output.name
