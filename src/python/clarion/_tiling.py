"""Images of any size."""

import ctypes
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from clarion._engine import Engine
from clarion._library import Handle, Progress, ask, call_with_progress, pointer_of, pointers_of
from clarion._topology import Topology
from clarion._types import Array, Attributes, TensorType, address_of, host_array, ports


def _addresses(arrays: Iterable[Array]) -> object:
    addresses = [address_of(array) for array in arrays]
    return (ctypes.c_void_p * len(addresses))(*addresses)


class TiledNetwork(Handle):
    """Runs a fully convolutional topology in overlapping tiles, which the engines share out.

    On each engine it uses at most `memory_limit` bytes. The keywords are those of `Program`; `shapes` gives
    the whole images' shapes where the topology has symbols.
    """

    _c_name = "tiled"

    def __init__(
        self, engines: Engine | Sequence[Engine], topology: Topology, memory_limit: int, **options: object
    ) -> None:
        listed = pointers_of([engines] if isinstance(engines, Engine) else engines, Engine)
        self._create(
            "tiled_create", *listed, pointer_of(topology, Topology), int(memory_limit), Attributes(options)
        )

    @property
    def inputs(self) -> dict[str, TensorType]:
        return ports("tiled_inputs", self)

    @property
    def outputs(self) -> dict[str, TensorType]:
        return ports("tiled_outputs", self)

    @property
    def tile_count(self) -> int:
        return int(ask(ctypes.c_size_t, "tiled_tile_count", self).value)

    def run(
        self, inputs: Mapping[str, object] | None = None, progress: Progress | None = None, /, **more: object
    ) -> dict[str, Array]:
        """Like `Network.run`, with host arrays for all inputs."""
        given, wanted = {**(inputs or {}), **more}, self.inputs
        if given.keys() != wanted.keys():
            raise ValueError(f"the inputs are {list(wanted)}, not {list(given)}")
        arrays = {name: host_array(given[name], dtype) for name, (dtype, _) in wanted.items()}
        for name, array in arrays.items():
            if array.shape != wanted[name].shape:
                raise ValueError(f"the input {name!r} has the shape {wanted[name].shape}, not {array.shape}")
        results = {
            name: np.empty(list(map(int, shape)), dtype) for name, (dtype, shape) in self.outputs.items()
        }
        call_with_progress(
            "tiled_run", self, _addresses(arrays.values()), _addresses(results.values()), progress=progress
        )
        return results
