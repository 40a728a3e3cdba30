"""Smooths a stream of readings with a moving average that stays on the device from run to run."""

import numpy as np

import clarion

topology = clarion.Topology()
reading = topology.input("reading", np.float32, [])
average = topology.input("average", np.float32, [])
step = topology.apply(
    "multiply", topology.apply("subtract", reading, average), topology.constant(np.float32(0.5))
)
topology.add_output("smoothed", topology.apply("add", average, step))

# Each run's `smoothed` is the next run's `average`, which starts at zero.
network = clarion.Network(clarion.Program(clarion.Engine(), topology, states={"average": "smoothed"}))
print(*(network.run(reading=8)["smoothed"] for _ in range(4)))
network.reset_states()
print(network.run(reading=8)["smoothed"])
