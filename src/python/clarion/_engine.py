"""Devices, engines and events."""

import ctypes
import itertools
import math
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from clarion._library import (
    Error,
    FilePath,
    Handle,
    ask,
    ask_list,
    call,
    decode,
    encode,
    pointer_of,
    raise_after_call,
)
from clarion._types import Array, Attributes


class Device(NamedTuple):
    name: str
    platform: str
    driver: str
    kind: str
    compute_units: int
    memory_bytes: int
    memory_kinds: tuple[str, ...]

    @property
    def refusal(self) -> str | None:
        """Why no engine can use the device, if none can. It is no field, since programs may unpack those."""
        return _refusals.get(self)


_refusals: dict[Device, str] = {}


class Statistics(NamedTuple):
    """An engine's bytes now and at their peak, and its batches of kernels from source and from a cache."""

    allocated_bytes: int
    peak_bytes: int
    builds: int
    cached_builds: int


class _CDevice(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in Device._fields[:4]),
        ("compute_units", ctypes.c_int64),
        ("memory_bytes", ctypes.c_int64),
        ("memory_kinds", ctypes.POINTER(ctypes.c_char_p)),
        ("refusal", ctypes.c_char_p),
    )


def _device_at(pointer: Any) -> Device:
    device = pointer.contents
    name, platform, driver, kind = map(decode, (device.name, device.platform, device.driver, device.kind))
    memory_kinds = tuple(map(decode, itertools.takewhile(bool, device.memory_kinds)))
    sizes = device.compute_units, device.memory_bytes
    described = Device(name, platform, driver, kind, *sizes, memory_kinds)
    if device.refusal:
        _refusals[described] = decode(device.refusal)
    return described


def list_devices() -> list[Device]:
    """Every OpenCL device, in the order of the indices that select them."""
    return [_device_at(pointer) for pointer in ask_list(ctypes.POINTER(_CDevice), "list_devices")]


def _warn(message: bytes, _context: object) -> None:
    warnings.warn(decode(message), RuntimeWarning, stacklevel=1)


_WARN = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)(_warn)


BuildProgress = Callable[[int, int], object]
_reporting: "weakref.WeakValueDictionary[int, Engine]" = weakref.WeakValueDictionary()


def _report(done: int, total: int, key: int) -> bool:
    """The library's engine can outlive Python's, so it holds only a key to it."""
    try:
        if engine := _reporting.get(key):
            engine._on_build_progress(done, total)
    except BaseException as exception:
        raise_after_call(exception)
        return False
    return True


_REPORT = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_void_p)(_report)
_keys = itertools.count(1)


class Engine(Handle):
    """One device with its OpenCL context.

    `device` is "gpu", "cpu", an index or part of a name; by default CLARION_DEVICE, else the best one.
    `memory` is the kind that holds weights and intermediate tensors.
    `on_build_progress` is told how many kernels are ready, and of how many. It can cancel by raising.
    """

    _c_name = "engine"

    def __init__(
        self,
        device: str | int = "",
        *,
        memory: str | None = None,
        cache_folder: FilePath | None = None,
        cache_bytes: int | None = None,
        on_build_progress: BuildProgress | None = None,
    ) -> None:
        options = {
            "device": str(device),
            "memory": memory,
            "cache_folder": cache_folder,
            "cache_bytes": cache_bytes,
        }
        self._create("engine_create", Attributes(options))
        if on_build_progress:
            self._on_build_progress = on_build_progress
            _reporting[key := next(_keys)] = self
            call("engine_on_build_progress", self, _REPORT, ctypes.c_void_p(key))

    def _create(self, name: str, *arguments: object) -> None:
        super()._create(name, *arguments)
        call("engine_on_warning", self, _WARN, None)

    @property
    def device(self) -> Device:
        return _device_at(ask(ctypes.POINTER(_CDevice), "engine_device", self))

    @property
    def statistics(self) -> Statistics:
        values = (ask(ctypes.c_int64, "engine_statistic", self, encode(name)) for name in Statistics._fields)
        return Statistics(*(value.value for value in values))

    def pinned_array(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        """An empty array in page-locked memory, whose copies to and from the device need no staging."""
        if any(size < 0 for size in shape):
            raise ValueError(f"{tuple(shape)} has a negative size")
        length = math.prod(shape) * np.dtype(dtype).itemsize
        if length > sys.maxsize:
            raise ValueError(f"{tuple(shape)} is too large")
        pinned = _Pinned._made_by("pinned_create", self, length)
        raw = (ctypes.c_byte * length).from_address(ask(ctypes.c_void_p, "pinned_data", pinned).value)
        raw.owner = pinned  # type: ignore[attr-defined]
        return np.frombuffer(memoryview(raw), dtype).reshape(shape)


class _Pinned(Handle):
    _c_name = "pinned"


class Event(Handle):
    """The completion of some work on a device. `Event(engine)` makes one that `signal` completes."""

    _c_name = "event"

    def __init__(self, engine: Engine) -> None:
        self._create("event_create", pointer_of(engine, Engine))

    def signal(self) -> None:
        call("event_signal", self)

    def wait(self, *, asleep: bool = False) -> None:
        """Blocks this thread alone. `asleep` spares the processor, which some drivers keep busy."""
        call("event_wait_asleep" if asleep else "event_wait", self)

    def is_complete(self) -> bool:
        return bool(ask(ctypes.c_int, "event_is_complete", self).value)

    def on_complete(self, callback: Callable[[Error | None], object]) -> None:
        """Calls `callback` with the work's failure or None, on a thread of its own, where it may block."""

        def watch() -> None:
            try:
                self.wait(asleep=True)
            except Error as error:
                callback(error)
            else:
                callback(None)

        threading.Thread(target=watch, name="clarion callback", daemon=True).start()
