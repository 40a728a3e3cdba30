"""Puts Clarion inside an application's own OpenCL pipeline, as opencl.hpp describes.

An OpenCL object is given as its address, or as anything with an `int_ptr`, such as PyOpenCL's objects.
"""

import ctypes
import operator
from collections.abc import Iterable
from typing import Any

from numpy.typing import DTypeLike

from clarion._engine import Engine, Event
from clarion._library import ask, encode, pointer_of
from clarion._memory import Image, Memory
from clarion._network import Network, Program
from clarion._types import Attributes, CType


def _address(native: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(operator.index(getattr(native, "int_ptr", native)))


def share_context(context: object, device: object, **options: object) -> Engine:
    return Engine._made_by("opencl_share_context", _address(context), _address(device), Attributes(options))


def share_queue(program: Program, queue: object) -> Network:
    network = Network._made_by("opencl_share_queue", pointer_of(program, Program), _address(queue))
    network._attach(program)
    return network


def share_buffer(engine: Engine, buffer: object, dtype: DTypeLike, shape: Iterable[int]) -> Memory:
    tensor_type = ctypes.byref(CType.of(dtype, shape))
    return Memory._made_by("opencl_share_buffer", pointer_of(engine, Engine), _address(buffer), tensor_type)


def share_pointer(engine: Engine, pointer: int, kind: str, dtype: DTypeLike, shape: Iterable[int]) -> Memory:
    arguments = (_address(pointer), encode(kind), ctypes.byref(CType.of(dtype, shape)))
    return Memory._made_by("opencl_share_pointer", pointer_of(engine, Engine), *arguments)


def share_rgba(engine: Engine, pixels: object) -> Image:
    return Image._made_by("opencl_share_rgba", pointer_of(engine, Engine), _address(pixels))


def share_nv12(engine: Engine, luma: object, chroma: object) -> Image:
    return Image._made_by("opencl_share_nv12", pointer_of(engine, Engine), _address(luma), _address(chroma))


def share_event(event: object) -> Event:
    return Event._made_by("opencl_share_event", _address(event))


def context_of(engine: Engine) -> tuple[int, int]:
    """The addresses of the engine's context and device."""
    context = ctypes.c_void_p()
    device = ask(ctypes.c_void_p, "opencl_context_of", pointer_of(engine, Engine), ctypes.byref(context))
    return context.value or 0, device.value


def address_of(memory: Memory) -> int:
    """The `cl_mem` of a buffer, or the pointer of SVM or USM."""
    function = "opencl_buffer_of" if memory.kind == "buffer" else "opencl_pointer_of"
    return int(ask(ctypes.c_void_p, function, pointer_of(memory, Memory)).value)


def event_of(event: Event) -> int:
    return int(ask(ctypes.c_void_p, "opencl_event_of", pointer_of(event, Event)).value)
