"""Calls into libclarion. ctypes releases the interpreter lock for the length of every call."""

import ctypes
import enum
import numbers
import os
import threading
import weakref
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

FilePath = str | os.PathLike[str]
Progress = Callable[[float], object]
Made = TypeVar("Made", bound="Handle")

_library = ctypes.CDLL(str(Path(__file__).with_name("libclarion.so")))


_CRow = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)
_CProgress = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_double)  # It has no use for the context.
_CInterruptCheck = ctypes.CFUNCTYPE(ctypes.c_int)


class Status(enum.IntEnum):
    """The kinds of failure, as in clarion.h."""

    INVALID_ARGUMENT = 1
    INVALID_FILE = 2
    UNSUPPORTED = 3
    NO_DEVICE = 4
    OUT_OF_MEMORY = 5
    BUILD_FAILED = 6
    DEVICE_FAILED = 7
    NEEDS_SAMPLES = 8
    CANCELLED = 9
    INTERNAL_ERROR = 100


class Error(Exception):
    """A failure in Clarion. `node` names the node at fault and `log` is the driver's, where there is one."""

    def __init__(self, status: Status, message: str, node: str = "", log: str = "") -> None:
        super().__init__(status, message, node, log)
        self.status, self.message, self.node, self.log = status, message, node, log

    def __str__(self) -> str:
        return f"{self.message}\n{self.log}" if self.log else self.message


def encode(text: FilePath) -> bytes:
    """Every text goes through here, since C would take anything else for a pointer to one."""
    encoded = os.fspath(text).encode(errors="surrogateescape")
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a null character")
    return encoded


def decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _text_of(name: str) -> str:
    function = getattr(_library, f"clarion_{name}")
    function.restype = ctypes.c_char_p
    return decode(function())


def version() -> str:
    return _text_of("version")


def _to_c(argument: object) -> object:
    if isinstance(argument, Handle):
        return argument.pointer
    if isinstance(argument, numbers.Integral):
        return ctypes.c_int64(int(argument))  # The API's sizes and counts are all 64 bits wide.
    return argument


class _Signals(threading.local):
    """Lets Python's signal handlers run during a long call. One that raises, as on Ctrl-C, ends the call."""

    def __init__(self) -> None:
        self.raised: list[BaseException] = []
        if threading.current_thread() is threading.main_thread():
            self.watch()

    def watch(self) -> None:
        """Serves until a handler has raised."""
        raised = self.raised

        # Handlers run on entry to a function, before its `try`. A generator resumes inside one.
        def answers() -> Generator[bool, None, None]:
            try:
                while True:
                    yield False
            except GeneratorExit:
                return
            except BaseException as exception:
                raised.append(exception)
            while True:
                yield True

        next(answerer := answers())
        self.interrupt_if(answerer.__next__)

    def interrupt_if(self, condition: Callable[[], bool]) -> None:
        check = _CInterruptCheck(condition)
        _library.clarion_set_interrupt_check(check, None)
        self._check = check


_signals = _Signals()


def interrupt_if(condition: Callable[[], bool]) -> None:
    """Has the long calls of a worker thread fail with `Status.CANCELLED` once the condition holds."""
    _signals.interrupt_if(condition)


def raise_after_call(exception: BaseException) -> None:
    """For a callback that makes the call around it fail, since exceptions cannot cross the library."""
    _signals.raised.append(exception)


def call(name: str, *arguments: object) -> None:
    """Calls `clarion_<name>`, and raises its failure."""
    raised = _signals.raised
    status = getattr(_library, f"clarion_{name}")(*map(_to_c, arguments))
    if raised:
        exception = raised.pop()
        if threading.current_thread() is threading.main_thread():
            _signals.watch()
        raise exception from None
    if status:
        raise Error(Status(status), *(_text_of(f"error_{part}") for part in ("message", "node", "log")))


def call_with_progress(name: str, *arguments: object, progress: Progress | None) -> None:
    """Calls a function whose last arguments are a `clarion_progress` and its context.

    The work is cancelled if `progress` returns False or raises, as it does on Ctrl-C.
    """
    raised: list[BaseException] = []

    # Ctrl-C raises on entry to a function, before its `try`. A generator resumes inside one.
    def report() -> Generator[bool, float, None]:
        verdict = None
        try:
            while True:
                fraction = yield verdict is None or bool(verdict)
                verdict = progress(fraction) if progress else None
        except GeneratorExit:
            return
        except BaseException as exception:
            raised.append(exception)
        while True:
            yield False

    next(reporter := report())
    try:
        call(name, *arguments, _CProgress(reporter.send), None)
    finally:
        if raised:
            raise raised.pop() from None


def ask(result_type: type[Any], name: str, *arguments: object) -> Any:
    """Calls a function whose last argument receives its result."""
    result = result_type()
    call(name, *arguments, ctypes.byref(result))
    return result


def ask_list(item_type: type[Any], name: str, *arguments: object) -> list[Any]:
    """Calls a function whose last two arguments receive a list and its length."""
    first = ctypes.POINTER(item_type)()
    count = ask(ctypes.c_size_t, name, *arguments, ctypes.byref(first))
    return [first[index] for index in range(count.value)]


def ask_rows(name: str, *arguments: object) -> list[list[str]]:
    """Calls a function that hands rows of three texts to a callback."""
    rows: list[list[str]] = []
    call(name, *arguments, _CRow(lambda *row: rows.append([decode(text) for text in row[:-1]])), None)
    return rows


class Handle:
    """Owns a handle of the C API."""

    _c_name: ClassVar[str]
    pointer: ctypes.c_void_p

    def _create(self, name: str, *arguments: object) -> None:
        self.pointer = ask(ctypes.c_void_p, name, *arguments)
        release = weakref.finalize(self, getattr(_library, f"clarion_{self._c_name}_release"), self.pointer)
        # At exit other threads may still be using it, and the process is about to end anyway.
        release.atexit = False  # type: ignore[misc]

    def __getstate__(self) -> object:
        raise TypeError(
            f"a clarion.{type(self).__name__} belongs to one process; pickle a clarion.Model instead"
        )

    @classmethod
    def _made_by(cls: type[Made], name: str, *arguments: object) -> Made:
        made = cls.__new__(cls)
        made._create(name, *arguments)
        return made


def pointer_of(value: object, kind: type[Handle]) -> ctypes.c_void_p:
    """C cannot tell one handle from another, so the check is made here."""
    if not isinstance(value, kind):
        raise TypeError(f"expected a clarion.{kind.__name__}, not {type(value).__name__}")
    return value.pointer


def pointers_of(values: Sequence[object], kind: type[Handle]) -> tuple[object, int]:
    """The two arguments that pass a list of handles."""
    return (ctypes.c_void_p * len(values))(*(pointer_of(value, kind) for value in values)), len(values)
