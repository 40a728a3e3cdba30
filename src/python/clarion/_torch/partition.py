"""Runs one piece of a graph on Clarion, with a program for each set of weights that it is called with."""

import collections
import copy
import tempfile
import threading
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch import fx

from clarion._library import Error, Status
from clarion._model import Model
from clarion._topology import Topology, load_onnx
from clarion._torch.exporting import Exported
from clarion._torch.nodes import value_of
from clarion._torch.tensors import bytes_of, to_array, to_tensor
from clarion._torch.weights import Watch, identity, unwatched_bytes
from clarion._types import Array

_CANNOT_RUN = {Status.INVALID_ARGUMENT, Status.INVALID_FILE, Status.UNSUPPORTED, Status.BUILD_FAILED}
_ALIGNMENT = 64
_COSTLY_READ_BYTES = 16 << 20
# A weight becomes an input once it has ended this many programs in a row, each within a few runs.
_MOST_CHANGES = 3
_FEW_RUNS = 4


class _Build(NamedTuple):
    """A model, with the positions of the arguments that are constants in it, and of those that it is fed."""

    model: Model
    watch: Watch
    fixed: list[int]
    fed: list[int]


class Partition:
    """Takes and gives what `piece` does. Any thread may call it.

    Dynamo passes weights as arguments, and uses one graph for all modules that are alike.
    """

    __name__ = "clarion_partition"

    def __init__(
        self,
        piece: fx.GraphModule,
        exported: Exported,
        make_model: Callable[[Topology], Model],
        warn: Callable[[str], None],
    ) -> None:
        self._piece, self._onnx, self._make_model, self._warn = piece, exported.model, make_model, warn
        ports = piece.graph.find_nodes(op="placeholder")
        self._names = [port.name for port in exported.model.graph.input]
        self._orders = [port.meta.get("order") for port in ports]
        self._results = [
            (node.meta.get("order"), getattr(value_of(node), "device", None))
            for node in piece.graph.output_node().args[0]
        ]
        self._fixed = list(range(len(ports) - exported.weight_count, len(ports)))
        traced = {at: value_of(ports[at]) for at in self._fixed}
        self._weight_types = {at: f"{each.dtype} {list(each.shape)}" for at, each in traced.items()}
        self._builds: dict[Hashable, _Build] = {}
        self._last: Watch | None = None
        self._changes: collections.Counter[int] = collections.Counter()
        self._lock = threading.Lock()
        self._is_refused = False

    def __call__(self, *arguments: Any) -> list[Any]:
        if self._is_refused:
            return self._run_in_pytorch(arguments)
        try:
            arrays = self._run(arguments).values()
        except Error as error:
            if error.status not in _CANNOT_RUN:
                raise
            results = self._run_in_pytorch(arguments)  # If the arguments are wrong, PyTorch says so best.
            self._warn(f"Clarion leaves a part of this graph to PyTorch: {error.message}")
            return results
        return self._in_traced_order(
            [
                to_tensor(array, device) if device else array.item()
                for array, (_, device) in zip(arrays, self._results, strict=True)
            ]
        )

    def _argument(self, arguments: Sequence[Any], at: int) -> Any:
        return arguments[at].permute(order) if (order := self._orders[at]) else arguments[at]

    def _in_traced_order(self, results: Sequence[Any]) -> list[Any]:
        return [
            result.permute(order) if order else result
            for result, (order, _) in zip(results, self._results, strict=True)
        ]

    def _run_in_pytorch(self, arguments: Sequence[Any]) -> list[Any]:
        return self._in_traced_order(
            self._piece(*(self._argument(arguments, at) for at in range(len(arguments))))
        )

    def _run(self, arguments: Sequence[Any]) -> dict[str, Array]:
        """Checking the weights takes as long as a small model on a GPU, so the two overlap."""
        if build := self._likely_build(arguments):
            watch, verdicts = build.watch, []

            def check() -> None:
                found, weights = self._find(arguments)
                verdicts.append(found and found.watch is watch and watch.is_unchanged(weights))

            outputs = build.model.run(self._inputs(build, arguments), None, check)
            if verdicts[-1]:
                return outputs
            del build  # Its successor may need its memory.
        build = self._build(arguments)
        return build.model.run(self._inputs(build, arguments))

    def _likely_build(self, arguments: Sequence[Any]) -> _Build | None:
        builds = list(self._builds.values())
        return builds[0] if len(builds) == 1 else self._find(arguments)[0]

    def _inputs(self, build: _Build, arguments: Sequence[Any]) -> dict[str, Any]:
        return {self._names[at]: to_array(self._argument(arguments, at)) for at in build.fed}

    def _find(self, arguments: Sequence[Any]) -> tuple[_Build | None, Sequence[Any]]:
        """The weights, after the build that was made from their storages."""
        fixed = self._fixed
        are_last = bool(fixed) and fixed[0] + len(fixed) == len(arguments)
        weights = arguments[fixed[0] :] if are_last else [arguments[at] for at in fixed]
        build = self._builds.get(identity(weights))
        return build if build and build.fixed is fixed else None, weights

    def _build(self, arguments: Sequence[Any]) -> _Build:
        with self._lock:
            build, weights = self._find(arguments)
            if build and build.watch.is_unchanged(weights):
                return build  # Another thread was first.
            del build
            self._require_traced_types(arguments)
            self._free_restless_weights(arguments)
            weights = [arguments[at] for at in self._fixed]
            watch = self._last = Watch(weights, self._builds.pop)
            self._builds.pop(watch.identity, None)
            if unwatched_bytes(weights) > _COSTLY_READ_BYTES:
                self._warn(
                    "Clarion reads some weights again in every call, since NumPy, a file or another process "
                    "shares their memory. `weight.data = weight.data.clone()` gives each its own"
                )
            try:
                model = self._compile(arguments)
            except Error as error:
                self._is_refused = error.status in _CANNOT_RUN
                raise
            fed = sorted(set(range(len(arguments))) - set(self._fixed))
            build = self._builds[watch.identity] = _Build(model, watch, self._fixed, fed)
            return build

    def _require_traced_types(self, arguments: Sequence[Any]) -> None:
        for at in self._fixed:
            weight = self._argument(arguments, at)
            if (now := f"{weight.dtype} {list(weight.shape)}") != self._weight_types[at]:
                raise RuntimeError(
                    f"a weight was {self._weight_types[at]} when the model was compiled, and is now {now}. "
                    "Call torch.compiler.reset() to have it compiled again"
                )

    def _free_restless_weights(self, arguments: Sequence[Any]) -> None:
        """Makes inputs of those that keep changing, such as a counter, for which a program would not last."""
        weights, last = [arguments[at] for at in self._fixed], self._last
        if not last or last.checks > _FEW_RUNS or (last.is_alive and last.identity != identity(weights)):
            self._changes.clear()
            return
        self._changes.update(self._fixed[index] for index in last.changes(weights))
        lasting = [at for at in self._fixed if self._changes[at] < _MOST_CHANGES]
        if lasting != self._fixed:
            self._fixed = lasting
            self._builds.clear()

    def _compile(self, arguments: Sequence[Any]) -> Model:
        model = copy.deepcopy(self._onnx)
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "weights").open("wb") as file:
                for at in self._fixed:
                    weight, port = self._argument(arguments, at), model.graph.input[at]
                    tensor = model.graph.initializer.add(name=port.name, dims=weight.shape)
                    tensor.data_type, tensor.data_location = port.type.tensor_type.elem_type, tensor.EXTERNAL
                    tensor.external_data.add(key="location", value="weights")
                    tensor.external_data.add(key="offset", value=str(file.tell()))
                    file.write(bytes_of(weight).data)
                    file.write(bytes(-file.tell() % _ALIGNMENT))
            (path := Path(folder, "partition.onnx")).write_bytes(model.SerializeToString())
            compiled = self._make_model(load_onnx(path))
        compiled.programs  # noqa: B018
        compiled.topology = Topology()  # The host's copy of the weights has served.
        return compiled
