"""Memory kinds, schedules and state together, and networks on many threads."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clarion
import clarion.opencl

RANDOM = np.random.default_rng(0)
QUEUES = ["in_order", "multi", "out_of_order"]
KINDS = ["buffer", "svm", "host_usm", "shared_usm", "device_usm"]
WEIGHTS = RANDOM.standard_normal((5, 24, 24), np.float32) / 4


def recurrence():
    """Five branches read the state `hidden`, which cannot be updated in place. `total` can."""
    topology = clarion.Topology()
    x, hidden, total = (topology.input(name, np.float32, [3, 24]) for name in ("x", "hidden", "total"))
    result = x
    for weights in WEIGHTS:
        branch = topology.add("softmax", topology.add("matmul", hidden, topology.constant(weights)))
        result = topology.apply("add", result, branch)
    topology.add_output("y", result)
    topology.add_output("next_hidden", topology.add("matmul", hidden, topology.constant(WEIGHTS[0])))
    topology.add_output("next_total", topology.apply("add", total, x))
    return topology


def step(x, hidden):
    odds = np.exp(hidden @ WEIGHTS)
    return x + (odds / odds.sum(-1, keepdims=True)).sum(0)


STATES = {"hidden": "next_hidden", "total": "next_total"}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_and_schedule_carries_state(kind):
    if kind not in clarion.Engine().device.memory_kinds:
        with pytest.raises(clarion.Error, match=f"has no memory of the kind {kind}; it has buffer"):
            clarion.Engine(memory=kind)
        return
    engine = clarion.Engine(memory=kind)
    for queue in QUEUES:
        program = clarion.Program(engine, recurrence(), states=STATES, queue=queue, poison_memory=True)
        network, bystander = clarion.Network(program), clarion.Network(program)
        hidden, inputs = RANDOM.standard_normal((3, 24)), RANDOM.standard_normal((3, 3, 24))
        network.state("hidden").write(hidden)
        for x in inputs:
            assert_close(
                network.run(x=clarion.Memory.upload(engine, x.astype(np.float32), kind))["y"], step(x, hidden)
            )
            hidden = hidden @ WEIGHTS[0]
        with network.state("hidden").lock() as locked:
            assert_close(locked, hidden)
        assert_close(network.state("total"), inputs.sum(0))
        assert not bystander.state("total").read().any()
        network.reset_states()
        assert_close(network.run(x=inputs[0])["next_total"], inputs[0])


def test_a_state_is_written_in_place_where_that_is_safe(engine):
    program = clarion.Program(engine, recurrence(), states=STATES, disabled_optimizations=["chain"])
    network = clarion.Network(program)
    before = {name: clarion.opencl.address_of(network.state(name)) for name in STATES}
    network.run(x=np.ones((3, 24)))
    assert clarion.opencl.address_of(network.state("total")) == before["total"]
    assert clarion.opencl.address_of(network.state("hidden")) != before["hidden"]
    with pytest.raises(clarion.Error, match="'total' is a state"):
        network.set_input("total", np.ones((3, 24)))


def requests(count):
    return [
        {name: RANDOM.standard_normal((3, 24)) for name in ("x", "hidden", "total")} for _ in range(count)
    ]


def test_eight_threads_share_one_programs_weights():
    engine, topology = clarion.Engine(), clarion.Topology()
    weights = RANDOM.standard_normal((512, 512), np.float32) / 32
    topology.add_output(
        "y", topology.add("matmul", topology.input("x", np.float32, [3, 512]), topology.constant(weights))
    )
    program = clarion.Program(engine, topology)
    networks = [clarion.Network(program) for _ in range(8)]
    assert weights.nbytes <= engine.statistics.allocated_bytes < 2 * weights.nbytes

    def serve(network, inputs):
        for x in inputs:
            assert_close(network.run(x=x)["y"], x @ weights)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(serve, networks, RANDOM.standard_normal((8, 20, 3, 512))))


def test_a_model_pickles_and_shares_out_requests():
    model = clarion.Model(recurrence(), ["", ""], outputs=["y"])
    asked = requests(12)
    model.run(asked[0])
    for request, results in zip(asked, pickle.loads(pickle.dumps(model)).map(asked), strict=True):
        assert list(results) == ["y"]
        assert_close(results["y"], step(request["x"], request["hidden"]))
    with pytest.raises(ValueError, match=r"lacks the inputs \['hidden', 'total'\]"):
        model.run(x=asked[0]["x"])
    with pytest.raises(TypeError, match=r"pickle a clarion\.Model instead"):
        pickle.dumps(clarion.Engine())
