"""Models whose inputs decide axes, a step or a scale, and which are imported for each of their values."""

import collections
from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from clarion._memory import Memory
from clarion._topology import Topology
from clarion._types import Array, TensorType, host_array

Runner = TypeVar("Runner")

# Each has its own weights on the device, so the oldest make way.
_MOST_KEPT = 16


class _Inputs(NamedTuple):
    """What a specialisation takes, and the inputs that are constants in it."""

    types: Mapping[str, TensorType]
    constants: Mapping[str, Array]

    def fit(self, samples: Mapping[str, Array]) -> bool:
        if any(len(self.types[name].shape) != samples[name].ndim for name in self.types.keys() & samples):
            return False
        return all(
            np.array_equal(samples.get(name, []), value) for name, value in self.constants.items()
        ) and all(
            isinstance(size, str) or size == given
            for name, port in self.types.items()
            for size, given in zip(port.shape, np.shape(samples.get(name, [])), strict=False)
        )


class Specializations(Generic[Runner]):
    """`load` imports the model with samples of its inputs, and `prepare` makes something that runs it."""

    def __init__(
        self, load: Callable[[Mapping[str, Array]], Topology], prepare: Callable[[Topology], Runner]
    ) -> None:
        self._load, self._prepare = load, prepare
        self._kept: collections.deque[tuple[_Inputs, Runner]] = collections.deque(maxlen=_MOST_KEPT)

    def find(self, inputs: Mapping[str, object]) -> tuple[Runner, dict[str, object]]:
        """What serves a request, and the inputs that it still takes. Any thread may call it."""
        samples = {
            name: value.read() if isinstance(value, Memory) else host_array(value)
            for name, value in inputs.items()
        }
        found = next((each for each in self._kept.copy() if each[0].fit(samples)), None)
        if found is None:
            topology = self._load(samples)
            constants = {name: value.copy() for name, value in samples.items() if name not in topology.inputs}
            found = _Inputs(topology.inputs, constants), self._prepare(topology)
            self._kept.append(found)
        taken, runner = found
        return runner, {name: value for name, value in inputs.items() if name in taken.types}
