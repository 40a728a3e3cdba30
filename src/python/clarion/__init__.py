"""Runs neural networks on any OpenCL device: a Topology is compiled into a Program, which Networks run."""

from clarion._engine import Device, Engine, Event, Statistics, list_devices
from clarion._library import Error, Status, version
from clarion._memory import Image, Memory
from clarion._network import Network, Program, save_program
from clarion._topology import Topology, Value, load_onnx
from clarion._types import TensorType

__version__ = version()

__all__ = [
    "Device",
    "Engine",
    "Error",
    "Event",
    "Image",
    "Memory",
    "Network",
    "Program",
    "Statistics",
    "Status",
    "TensorType",
    "Topology",
    "Value",
    "list_devices",
    "load_onnx",
    "save_program",
]
