"""Graphs of primitives."""

import ctypes
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from clarion._library import FilePath, Handle, ask, ask_rows, call, encode
from clarion._types import Attributes, CType, TensorType, host_array, ports


class Value(NamedTuple):
    """One output of one node. `Value(value.node, 1)` is that node's second output."""

    node: int
    output: int = 0


class NodeSupport(NamedTuple):
    """`refusal` says why `load_onnx` cannot import the node, and is empty if it can."""

    name: str
    operator_name: str
    refusal: str


class _CValue(ctypes.Structure):
    _fields_ = (("node", ctypes.c_size_t), ("output", ctypes.c_size_t))


class Topology(Handle):
    """A graph of primitives, which knows no device and can be pickled. Each node is checked when added."""

    _c_name = "topology"

    def __init__(self) -> None:
        self._create("topology_create")

    @classmethod
    def load(cls, path: FilePath) -> "Topology":
        """Reads the topology of any saved program."""
        return cls._made_by("topology_load", encode(path))

    def save(self, path: FilePath) -> None:
        call("topology_save", self, encode(path))

    def __getstate__(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "topology"))
            return path.read_bytes()

    def __setstate__(self, saved: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "topology")).write_bytes(saved)
            self._create("topology_load", encode(path))

    def add(self, primitive: str, /, *inputs: Value, name: str = "", **attributes: object) -> Value:
        """Adds any primitive of primitives.hpp, with its fields as keywords, and gives its first output."""
        sources = (_CValue * len(inputs))(*(_CValue(*value) for value in inputs))
        arguments = (encode(name), encode(primitive), Attributes(attributes), sources, len(inputs))
        return self._value("topology_add", *arguments)

    def add_operator(
        self, operator: str, /, *inputs: Value | None, name: str = "", outputs: int = 1, **attributes: object
    ) -> list[Value]:
        """Adds one of ONNX's operators, or another of those in docs/primitives.md, and gives its outputs."""
        left_out = Value(ctypes.c_size_t(-1).value)
        sources = (_CValue * len(inputs))(*(_CValue(*(value or left_out)) for value in inputs))
        results = (_CValue * outputs)()
        arguments = (encode(name), encode(operator), Attributes(attributes), sources, len(inputs))
        call("topology_add_operator", self, *arguments, results, outputs)
        return [Value(value.node, value.output) for value in results]

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Value:
        """A size that is a name is a symbol, which gets its value when the input is bound."""
        return self.add("input", name=name, element=np.dtype(dtype), shape=list(shape))

    def constant(self, values: object, name: str = "") -> Value:
        return self.add("constant", name=name, value=host_array(values))

    def apply(self, function: str, *inputs: Value, name: str = "") -> Value:
        """Adds a pointwise function, such as "add" or "relu"."""
        return self.add("pointwise", *inputs, name=name, function=function)

    def add_output(self, name: str, value: Value) -> None:
        call("topology_add_output", self, encode(name), _CValue(*value))

    def find(self, name: str) -> Value:
        return self._value("topology_find", encode(name))

    def type_of(self, value: Value) -> TensorType:
        tensor_type: CType = ask(CType, "topology_type_of", self, _CValue(*value))
        return tensor_type.to_python()

    @property
    def inputs(self) -> dict[str, TensorType]:
        return ports("topology_inputs", self)

    @property
    def outputs(self) -> dict[str, TensorType]:
        return ports("topology_outputs", self)

    def _value(self, function: str, *arguments: object) -> Value:
        value = ask(_CValue, function, self, *arguments)
        return Value(value.node, value.output)


def is_saved_program(path: FilePath) -> bool:
    return bool(ask(ctypes.c_int, "is_saved_program", encode(path)).value)


def load_onnx(path: FilePath, **options: object) -> Topology:
    """Reads an ONNX model. The keywords are the fields of `OnnxOptions`."""
    return Topology._made_by("topology_load_onnx", encode(path), Attributes(options))


def query_onnx(path: FilePath, **options: object) -> list[NodeSupport]:
    """One answer for each node of an ONNX model's main graph, in order."""
    return [NodeSupport(*row) for row in ask_rows("query_onnx", encode(path), Attributes(options))]
