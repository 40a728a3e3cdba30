"""Tensors and images on a device."""

import contextlib
import ctypes
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clarion._engine import Engine
from clarion._library import Handle, ask, call, decode, encode, pointer_of
from clarion._types import Array, CType, address_of, host_array


class Memory(Handle):
    """A row-major tensor on a device, with undefined contents. `kind` is among its `memory_kinds`."""

    _c_name = "memory"

    def __init__(
        self, engine: Engine, dtype: DTypeLike, shape: Iterable[int], kind: str | None = None
    ) -> None:
        tensor_type = ctypes.byref(CType.of(dtype, shape))
        self._create("memory_create", pointer_of(engine, Engine), tensor_type, encode(kind) if kind else None)

    @classmethod
    def upload(cls, engine: Engine, values: object, kind: str | None = None) -> "Memory":
        """A copy of a NumPy array, or of any host array that speaks DLPack."""
        array = host_array(values)
        memory = cls(engine, array.dtype, array.shape, kind)
        memory.write(array)
        return memory

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type().to_python().dtype

    @property
    def shape(self) -> tuple[int, ...]:
        tensor_type = self._type()
        return tuple(tensor_type.sizes[: tensor_type.rank])

    @property
    def kind(self) -> str:
        return decode(ask(ctypes.c_char_p, "memory_kind", self).value)

    def write(self, values: object) -> None:
        """Blocks until the copy is done. No run may be using the memory."""
        array = host_array(values, self.dtype)
        if array.shape != self.shape:
            raise ValueError(f"the memory has the shape {self.shape}, not {array.shape}")
        call("memory_write", self, address_of(array), array.nbytes)

    def read(self) -> Array:
        """A copy on the host. Wait first for the run that writes the memory."""
        array = np.empty(self.shape, self.dtype)
        call("memory_read", self, address_of(array), array.nbytes)
        return array

    @contextlib.contextmanager
    def lock(self) -> Iterator[Array]:
        """The memory itself as an array, which must not be used after the `with` block."""
        address = ask(ctypes.c_void_p, "memory_lock", self).value
        try:
            raw = (ctypes.c_byte * (math.prod(self.shape) * self.dtype.itemsize)).from_address(address)
            yield np.frombuffer(memoryview(raw), self.dtype).reshape(self.shape)
        finally:
            call("memory_unlock", self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("reading device memory makes a copy; lock() does not")
        return np.asarray(self.read(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.__array__(copy=options.get("copy")).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()  # What DLPack gets is a copy on the host.

    def _type(self) -> CType:
        tensor_type: CType = ask(CType, "memory_type", self)
        return tensor_type


class Image(Handle):
    """A frame in the format "rgba" or "nv12": in 2-D images, or in memory with rows of `pitch` bytes.

    On the host it is an array of uint8: [height, width, 4] for RGBA, and [height * 3 / 2, width] for NV12.
    """

    _c_name = "image"

    def __init__(
        self, place: Engine | Memory, pixel_format: str, width: int, height: int, pitch: int = 0
    ) -> None:
        frame = (encode(pixel_format), width, height)
        if isinstance(place, Memory):
            self._create("image_from_memory", place, *frame, pitch)
        else:
            self._create("image_create", pointer_of(place, Engine), *frame)

    def write(self, pixels: object) -> None:
        array = host_array(pixels, np.uint8)
        call("image_write", self, address_of(array), array.nbytes)

    def read(self) -> Array:
        pixel_format, width, height = ctypes.c_char_p(), ctypes.c_int64(), ctypes.c_int64()
        call("image_describe", self, *map(ctypes.byref, (pixel_format, width, height)))
        is_rgba = pixel_format.value == b"rgba"
        shape = (height.value, width.value, 4) if is_rgba else (height.value * 3 // 2, width.value)
        array = np.empty(shape, np.uint8)
        call("image_read", self, address_of(array), array.nbytes)
        return array
