"""Between Python's values and the structs of clarion.h."""

import ctypes
import enum
import functools
import itertools
import numbers
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clarion._library import Error, Status, ask_list, decode, encode

Array = NDArray[Any]

MAX_RANK = 8
# NumPy knows bfloat16 once the package ml_dtypes is imported.
_DTYPE_NAMES = {"bool": "bool", "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"} | {
    f"{letter}{bits}": f"{word}{bits}"
    for letter, word in (("i", "int"), ("u", "uint"))
    for bits in (8, 16, 32, 64)
}
_ELEMENT_NAMES = {dtype: element for element, dtype in _DTYPE_NAMES.items()}


class TensorType(NamedTuple):
    """An element type, and sizes of which each is a number or a formula such as "2 * batch"."""

    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]


class CType(ctypes.Structure):
    _fields_ = (
        ("element", ctypes.c_char_p),
        ("rank", ctypes.c_size_t),
        ("sizes", ctypes.c_int64 * MAX_RANK),
        ("formulas", ctypes.c_char_p * MAX_RANK),
    )

    @classmethod
    def of(cls, dtype: DTypeLike, shape: Iterable[int]) -> "CType":
        sizes = tuple(shape)
        return cls(encode(element_name(dtype)), len(sizes), sizes[:MAX_RANK])  # The library refuses more.

    def to_python(self) -> TensorType:
        sizes = zip(self.sizes[: self.rank], self.formulas, strict=False)
        shape = tuple(decode(formula) if formula else size for size, formula in sizes)
        return TensorType(np.dtype(_DTYPE_NAMES[decode(self.element)]), shape)


class CTensor(ctypes.Structure):
    _fields_ = (("type", CType), ("data", ctypes.c_void_p))


class CPort(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("type", CType))


class CAttribute(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind", ctypes.c_int),
        ("count", ctypes.c_size_t),
        ("values", ctypes.c_void_p),
    )


def element_name(dtype: DTypeLike) -> str:
    return _element_name(np.dtype(dtype))


@functools.cache  # NumPy takes microseconds to spell a name.
def _element_name(dtype: np.dtype[Any]) -> str:
    name = dtype.name
    if name not in _ELEMENT_NAMES:
        raise Error(Status.UNSUPPORTED, f"Clarion has no element type {name}")
    return _ELEMENT_NAMES[name]


def ports(function: str, owner: object) -> dict[str, TensorType]:
    return {decode(port.name): port.type.to_python() for port in ask_list(CPort, function, owner)}


def host_array(value: object, dtype: DTypeLike | None = None) -> Array:
    """A row-major array of anything that NumPy or DLPack can give, copied only if it is not one yet.

    Floats are rounded to `dtype`, but a conversion that would change an integer is an error.
    """
    if (
        type(value) is np.ndarray
        and dtype is not None
        and value.dtype == dtype
        and value.dtype.isnative
        and value.flags.c_contiguous
    ):
        return value
    is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    given: Array = np.from_dlpack(value) if is_foreign else np.asarray(value)  # type: ignore[arg-type]
    wanted = np.dtype(given.dtype if dtype is None else dtype).newbyteorder("=")
    with np.errstate(invalid="ignore"):
        array: Array = given.astype(wanted, order="C", copy=False)
    has_integers = given.dtype.kind in "biu" or wanted.kind in "biu"
    if given.dtype != wanted and has_integers and not np.array_equal(array, given):
        raise ValueError(f"converting from {given.dtype} to {wanted} would change a value")
    return array


def address_of(array: Array) -> ctypes.c_void_p:
    """A pointer that keeps its array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def _spell(item: object) -> str:
    if isinstance(item, TensorType):
        return element_name(item.dtype) + _spell(item.shape)
    if isinstance(item, list | tuple):
        return f"[{', '.join(map(_spell, item))}]"
    if isinstance(item, np.dtype | type):
        return element_name(item)
    if isinstance(item, str | numbers.Integral):
        return str(item)
    if isinstance(item, os.PathLike):
        return str(os.fspath(item))
    raise TypeError(f"an attribute cannot hold {item!r}")


def _items_of(value: object) -> list[Any]:
    if isinstance(value, Mapping):
        return [part for pair in value.items() for part in pair]
    is_list = isinstance(value, list | tuple | range | Set) and not isinstance(value, TensorType)
    return list(value) if is_list else [value]  # type: ignore[call-overload]


class _Kind(enum.IntEnum):
    """`clarion_attribute_kind`."""

    INTEGERS, FLOATS, TEXTS, TENSORS = range(4)


def _kind_of(item: object) -> _Kind:
    if isinstance(item, numbers.Integral | np.bool_):
        return _Kind.INTEGERS
    if isinstance(item, numbers.Real):
        return _Kind.FLOATS
    return _Kind.TENSORS if isinstance(item, np.ndarray) else _Kind.TEXTS


class Attributes:
    """A list of `clarion_attribute`, with all that it points to. A NumPy array stands for a tensor."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self._kept: list[object] = []
        given = []
        for name, value in values.items():
            if value is not None:
                runs = [(kind, list(run)) for kind, run in itertools.groupby(_items_of(value), _kind_of)]
                given += [self._convert(name, kind, items) for kind, items in runs or [(_Kind.INTEGERS, [])]]
        self._as_parameter_ = (CAttribute * (len(given) + 1))(*given)

    def _convert(self, name: str, kind: _Kind, items: list[Any]) -> CAttribute:
        values: ctypes.Array[Any]
        if kind is _Kind.INTEGERS:
            values = np.ctypeslib.as_ctypes(
                np.array(items, np.int64)
            )  # Unlike ctypes, it refuses to wrap around.
        elif kind is _Kind.FLOATS:
            values = (ctypes.c_double * len(items))(*items)
        elif kind is _Kind.TEXTS:
            values = (ctypes.c_char_p * len(items))(*(encode(_spell(item)) for item in items))
        else:
            values = (CTensor * len(items))(*(self._tensor(host_array(item)) for item in items))
        self._kept.append(values)
        return CAttribute(encode(name), kind, len(items), ctypes.addressof(values))

    def _tensor(self, array: Array) -> CTensor:
        self._kept.append(array)
        return CTensor(CType.of(array.dtype, array.shape), address_of(array))
