"""Notices every change of a weight, without reading the weight in each call.

A tensor's version counter misses writes through `.data`. So its storage gets PyTorch's copy-on-write mark,
which any access that could write takes off. No copy is kept, so nothing is moved. A storage that has lost
its mark is summed again, and so in each call is one that others can write to without PyTorch.
"""

import re
import threading
import weakref
import zlib
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import torch

from clarion._torch.tensors import bytes_of

_is_marked = torch._C._is_cow_tensor

_lock = threading.Lock()
_checksums: "weakref.WeakKeyDictionary[torch.UntypedStorage, int]" = weakref.WeakKeyDictionary()
_is_mapped: "weakref.WeakKeyDictionary[torch.UntypedStorage, bool]" = weakref.WeakKeyDictionary()
_foreign: "weakref.WeakSet[torch.UntypedStorage]" = weakref.WeakSet()  # Their memory is not PyTorch's own.
_marks_made = 0  # A mark may be newer than a watch, and hide a write from it.


def identity(weights: Sequence[torch.Tensor]) -> Hashable:
    """Their storages, which `.data = other` replaces."""
    return tuple(map(torch._C._storage_address, weights))


def _fills_storage(weight: torch.Tensor) -> bool:
    return bool(weight.is_contiguous() and weight.nbytes == weight.untyped_storage().nbytes())


class _Layouts:
    """`.data = .data.t()` changes these, which Dynamo does not guard."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        # One that fills its storage cannot move in it.
        self._parts = [at for at, each in enumerate(weights) if not _fills_storage(each)]
        self._offsets = self._offsets_of(weights)
        self._axes = sizes, strides = self._axes_of(weights)
        self._guards = torch._C._dynamo.guards.TensorGuards(
            *weights, dynamic_dims_sizes=sizes, dynamic_dims_strides=strides
        )

    def match(self, weights: Sequence[torch.Tensor]) -> bool:
        if self._offsets_of(weights) != self._offsets:
            return False
        # The guards are far quicker, but fail for other reasons too, such as a change of mode.
        return bool(self._guards.check(*weights)) or self._axes_of(weights) == self._axes

    def _offsets_of(self, weights: Sequence[torch.Tensor]) -> list[int]:
        return list(map(torch.Tensor.storage_offset, map(weights.__getitem__, self._parts)))

    @staticmethod
    def _axes_of(weights: Sequence[torch.Tensor]) -> tuple[list[list[int]], list[list[int]]]:
        return [list(each.size()) for each in weights], [list(each.stride()) for each in weights]


def unwatched_bytes(weights: Sequence[torch.Tensor]) -> int:
    return sum(weight.nbytes for weight in weights if not _is_marked(weight))


class Watch:
    """The values that some weights have now. Once one is freed, `forget` gets their identity and None."""

    def __init__(self, weights: Sequence[torch.Tensor], forget: Callable[[Hashable, None], object]) -> None:
        self._marks_seen = -1
        self._checksums = list(map(_checksum, weights))
        self._layouts = _Layouts(weights)
        self.identity = key = identity(weights)
        self._storages = [
            weakref.ref(each.untyped_storage(), lambda _: forget(key, None)) for each in weights
        ]
        self.checks = 0

    @property
    def is_alive(self) -> bool:
        return all(storage() is not None for storage in self._storages)

    def is_unchanged(self, weights: Sequence[torch.Tensor]) -> bool:
        """For weights of the same identity."""
        self.checks += 1
        if not self._layouts.match(weights):
            return False
        if all(map(_is_marked, weights)) and self._marks_seen == _marks_made:
            return True
        marks = _marks_made
        if self.changes(weights):
            return False
        self._marks_seen = marks
        return True

    def changes(self, weights: Sequence[torch.Tensor]) -> list[int]:
        """The indices of those whose values differ."""
        return [index for index, weight in enumerate(weights) if _checksum(weight) != self._checksums[index]]


def _checksum(weight: torch.Tensor) -> int:
    with _lock:
        if _is_marked(weight) and (known := _checksums.get(weight.untyped_storage())) is not None:
            return known
        _leave_file(weight)
        storage = weight.untyped_storage()
        _checksums.pop(storage, None)
        if not _mark(weight):
            return zlib.crc32(bytes_of(weight).data)
        whole = torch.empty(0, dtype=torch.uint8, device=weight.device).set_(storage)
        checksum = _checksums[storage] = zlib.crc32(bytes_of(whole).data)
        return checksum


def _has_aliases(weight: torch.Tensor) -> bool:
    """The tensor and the storage's Python object are two users."""
    return bool(torch._C._storage_Use_Count(weight.untyped_storage()._cdata) > 2)


def _mark(weight: torch.Tensor) -> bool:
    global _marks_made
    storage = weight.untyped_storage()
    # `Tensor.numpy` fixes the size of a storage, and its array holds an alias.
    if storage in _foreign or (not storage.resizable() and _has_aliases(weight)):
        return False
    _marks_made += 1
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:
        _foreign.add(storage)
        return False
    return True


def _leave_file(weight: torch.Tensor) -> None:
    """Checkpoints are often loaded as private mappings, which cannot be marked, but which nobody shares."""
    storage = weight.untyped_storage()
    if storage.resizable() or not weight.is_cpu or _has_aliases(weight):
        return
    if storage not in _is_mapped:
        _is_mapped[storage] = _is_in_private_file(torch._C._data_address(weight))
    if _is_mapped[storage]:
        with torch.inference_mode(weight.is_inference()):
            weight.data = torch.empty_strided(weight.shape, weight.stride(), dtype=weight.dtype).copy_(
                weight.data
            )


def _is_in_private_file(address: int) -> bool:
    mappings = re.findall(
        rb"^(\w+)-(\w+) ...p \S+ \S+ [1-9]", Path("/proc/self/maps").read_bytes(), re.MULTILINE
    )
    return any(int(start, 16) <= address < int(end, 16) for start, end in mappings)
