"""Runs neural networks on any OpenCL device: a Topology is compiled into a Program, which Networks run."""

from clarion._engine import Device, Engine, Event, Statistics, list_devices
from clarion._language_model import LanguageModel
from clarion._library import Error, Status, version
from clarion._memory import Image, Memory
from clarion._model import Model
from clarion._network import Network, NodeInfo, Program, save_program
from clarion._tiling import TiledNetwork
from clarion._topology import NodeSupport, Topology, Value, load_onnx, query_onnx
from clarion._types import TensorType

__version__ = version()

__all__ = [
    "Device",
    "Engine",
    "Error",
    "Event",
    "Image",
    "LanguageModel",
    "Memory",
    "Model",
    "Network",
    "NodeInfo",
    "NodeSupport",
    "Program",
    "Statistics",
    "Status",
    "TensorType",
    "TiledNetwork",
    "Topology",
    "Value",
    "list_devices",
    "load_onnx",
    "query_onnx",
    "save_program",
]
