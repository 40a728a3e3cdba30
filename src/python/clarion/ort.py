"""ClarionExecutionProvider, the plugin for ONNX Runtime 1.24 and later."""

from pathlib import Path
from typing import Any

from clarion._engine import list_devices

PROVIDER = "ClarionExecutionProvider"


def get_library_path() -> str:
    """The library to give to `onnxruntime.register_execution_provider_library`."""
    path = Path(__file__).with_name("libclarion_ort.so")
    if not path.exists():
        raise FileNotFoundError(
            "this Clarion was built without ONNX Runtime's headers, so it has no provider"
        )
    return str(path)


def get_devices(tensors: str = "host") -> list[Any]:
    """Registers the provider if need be, and gives its devices for `SessionOptions.add_provider_for_devices`.

    Clarion's default device comes first. With tensors="device", a session can take and give tensors there.
    """
    import onnxruntime

    list_devices()  # The provider is a library of its own, and a fork must be noticed by both.
    if not any(device.ep_name == PROVIDER for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(PROVIDER, get_library_path())
    offered = (device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER)
    return [device for device in offered if device.ep_metadata["tensors"] == tensors]
