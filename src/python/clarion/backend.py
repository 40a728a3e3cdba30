"""The standard `onnx.backend` interface. It needs the package `onnx`.

The device "CPU" is the interface's default, and stands for Clarion's own: CLARION_DEVICE, else the best one.
"CUDA" is the best GPU, and "CUDA:1" the second GPU.
"""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnx.backend.base

import clarion
from clarion._specializations import Specializations
from clarion._types import Array, host_array


def _selector(device: str) -> str | None:
    """What `clarion.Engine` calls the device, or None if there is none."""
    kind, _, number = device.partition(":")
    devices = clarion.list_devices()
    if kind == "CPU":
        return "" if devices else None
    gpus = [index for index, each in enumerate(devices) if each.kind == "gpu"]
    if kind != "CUDA" or int(number or 0) >= len(gpus):
        return None
    return str(gpus[int(number)]) if number else "gpu"


@functools.cache
def _engine(device: str) -> clarion.Engine:
    selector = _selector(device)
    if selector is None:
        raise clarion.Error(clarion.Status.NO_DEVICE, f"no OpenCL device stands for {device!r}")
    return clarion.Engine(selector)


def _topology_of(model: onnx.ModelProto, samples: Mapping[str, Array] | None = None) -> clarion.Topology:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model.SerializeToString())
        return clarion.load_onnx(path, sample_inputs=samples)


class PreparedModel(onnx.backend.base.BackendRep):
    """A compiled model. One thread at a time may run it.

    If inputs decide axes, a rank or a scale, it is compiled on first use for each of their values.
    """

    def __init__(self, model: onnx.ModelProto, engine: clarion.Engine, options: Mapping[str, object]) -> None:
        initialized = {tensor.name for tensor in model.graph.initializer}
        self._names = [port.name for port in model.graph.input if port.name not in initialized]
        self._engine, self._options = engine, options
        self._network: clarion.Network | Specializations[clarion.Network]
        try:
            self._network = self._instantiate(_topology_of(model))
        except clarion.Error as error:
            if error.status != clarion.Status.NEEDS_SAMPLES:
                raise
            self._network = Specializations(functools.partial(_topology_of, model), self._instantiate)

    def run(self, inputs: Any, **_options: Any) -> tuple[Any, ...]:
        """Takes the inputs by name, in the graph's order, or as one array. The outputs also have names."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._names):
                raise ValueError(
                    f"the model takes {len(self._names)} inputs ({self._names}), not {len(values)}"
                )
            inputs = dict(zip(self._names, values, strict=True))
        network = self._network
        if isinstance(network, Specializations):
            network, inputs = network.find(inputs)
        outputs = network.run(inputs)
        return onnx.backend.base.namedtupledict("Outputs", list(outputs))(*outputs.values())

    def _instantiate(self, topology: clarion.Topology) -> clarion.Network:
        return clarion.Network(clarion.Program(self._engine, topology, **self._options))


class Backend(onnx.backend.base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _selector(device) is not None

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **_options: Any) -> bool:
        try:
            _topology_of(model)
        except clarion.Error as error:
            if error.status != clarion.Status.NEEDS_SAMPLES:
                return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        """The keywords are those of `clarion.Program`."""
        for tolerance in ("rtol", "atol"):  # ONNX's test runner passes its own settings on.
            options.pop(tolerance, None)
        return PreparedModel(model, _engine(device), options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any],
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, of the opset `opset_version` or else the newest. Its outputs' types are inferred."""
        arrays = dict(zip(filter(None, node.input), map(host_array, inputs), strict=True))
        # As constants, the inputs can also be axes and shapes.
        constants = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = onnx.helper.make_opsetid("", options.pop("opset_version", onnx.defs.onnx_opset_version()))
        graph = onnx.helper.make_graph([node], "node", [], outputs, constants)
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device, **options).run([])


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
