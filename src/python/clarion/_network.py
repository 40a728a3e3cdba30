"""Programs and their networks."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from clarion._engine import Engine, Event
from clarion._library import (
    Error,
    FilePath,
    Handle,
    Progress,
    Status,
    ask,
    ask_rows,
    call,
    call_with_progress,
    encode,
    pointer_of,
    pointers_of,
)
from clarion._memory import Image, Memory
from clarion._topology import Topology
from clarion._types import Array, Attributes, CTensor, CType, TensorType, host_array, ports


class NodeInfo(NamedTuple):
    name: str
    primitive: str
    kernel: str


class Program(Handle):
    """A topology compiled for one engine, with its weights on the device. Threads may share it.

    The keywords are the fields of `CompileOptions`, such as precision="f16" or shapes={"x": (1, 128)}.
    """

    _c_name = "program"

    def __init__(self, engine: Engine, topology: Topology, **options: object) -> None:
        self._create("program_compile", *_compilation(engine, topology, options))
        self.engine = engine

    @classmethod
    def load(cls, path: FilePath, engine: Engine, **options: object) -> "Program":
        """Opens what `save_program` or `clarion compile` wrote. Keywords replace the saved options."""
        program = cls._made_by(
            "program_load_with", pointer_of(engine, Engine), encode(path), Attributes(options)
        )
        program.engine = engine
        return program

    @property
    def inputs(self) -> dict[str, TensorType]:
        return ports("program_inputs", self)

    @property
    def outputs(self) -> dict[str, TensorType]:
        return ports("program_outputs", self)

    @property
    def nodes(self) -> list[NodeInfo]:
        """Those that a run executes, in order, with the kernels that were selected."""
        return [NodeInfo(*row) for row in ask_rows("program_nodes", self)]

    @property
    def blocks(self) -> bool:
        """Whether `Network.execute` waits for the device, to read a size or a condition."""
        return bool(ask(ctypes.c_int, "program_blocks", self).value)

    def wait_for_schedules(self) -> int:
        """Waits for the builds that `pinned_shapes` has brought about, and counts the pinned schedules."""
        return int(ask(ctypes.c_size_t, "program_wait_for_schedules", self).value)


def _compilation(engine: Engine, topology: Topology, options: Mapping[str, object]) -> tuple[object, ...]:
    return pointer_of(engine, Engine), pointer_of(topology, Topology), Attributes(options)


def save_program(path: FilePath, engine: Engine, topology: Topology, **options: object) -> None:
    """Compiles like `Program`, and writes a file for `Program.load`."""
    call("program_save", *_compilation(engine, topology, options), encode(path))


class Network(Handle):
    """An instance of a program, with its own queue, arena and state. One thread at a time may use it."""

    _c_name = "network"
    _last_run: Event | None = None

    def __init__(self, program: Program) -> None:
        self._create("network_create", pointer_of(program, Program))
        self._attach(program)

    def run(
        self,
        inputs: Mapping[str, object] | None = None,
        progress: Progress | None = None,
        outputs: Mapping[str, Array] | None = None,
        meanwhile: Callable[[], object] | None = None,
        /,
        **more: object,
    ) -> dict[str, Array]:
        """Binds the inputs, executes, waits, and gives copies of all outputs.

        `progress` is told what part of the work is done. It can cancel by returning False, or by raising.
        `outputs` are arrays of the caller's to fill instead of new ones, of just the right types and shapes.
        `meanwhile` is called before the wait for them, so that the host can work beside the device.
        """
        targets = outputs or {}
        if unknown := targets.keys() - self._outputs.keys():
            raise ValueError(f"no output is named {min(unknown)!r}; there are {list(self._outputs)}")
        for name, value in {**(inputs or {}), **more}.items():
            if isinstance(value, Memory):
                self.set_input(name, value)
            else:
                self._write_input(name, value)
        if progress:
            call_with_progress("network_run", self, progress=progress)
        else:
            call("network_execute", self, None, 0, None)
        if meanwhile:
            meanwhile()
        return {name: self._read_output(name, targets.get(name)) for name in self._outputs}

    def set_input(self, name: str, value: object) -> None:
        """Binds a `Memory` with no copy. A NumPy or DLPack array is copied, in the input's element type."""
        memory = value if isinstance(value, Memory) else self._stage(name, value)
        call("network_set_input", self, encode(name), memory)

    def set_output(self, name: str, memory: Memory) -> None:
        call("network_set_output", self, encode(name), pointer_of(memory, Memory))

    def set_input_images(self, name: str, images: Sequence[Image], **conversion: object) -> None:
        """Binds one image for each item of the batch. The keywords are the fields of `ColorConversion`."""
        call(
            "network_set_input_images",
            self,
            encode(name),
            *pointers_of(images, Image),
            Attributes(conversion),
        )

    def set_output_images(self, name: str, images: Sequence[Image], **conversion: object) -> None:
        call(
            "network_set_output_images",
            self,
            encode(name),
            *pointers_of(images, Image),
            Attributes(conversion),
        )

    def execute(self, dependencies: Sequence[Event] = ()) -> Event:
        """Enqueues one run, to start after `dependencies` and this network's earlier runs."""
        self._last_run = Event._made_by("network_execute", self, *pointers_of(dependencies, Event))
        return self._last_run

    def output(self, name: str) -> Memory:
        """An output of the last run, valid until the next. It may be bound as an input of that next run."""
        return Memory._made_by("network_output", self, encode(name))

    def state(self, name: str) -> Memory:
        """What the next run reads for a state, by the name of its input. Wait first for the last run."""
        return Memory._made_by("network_state", self, encode(name))

    def reset_states(self) -> None:
        call("network_reset_states", self)

    def cancel(self) -> None:
        """Has a run that is under way in another thread fail before the next iteration of a loop."""
        call("network_cancel", self)

    def _attach(self, program: Program) -> None:
        self.program = program
        self._inputs, self._outputs = program.inputs, program.outputs
        self._staged: dict[str, Memory] = {}

    def _array_for(self, name: str, value: object) -> Array:
        if name not in self._inputs:
            raise Error(
                Status.INVALID_ARGUMENT, f"no input is named {name!r}; there are {list(self._inputs)}"
            )
        return host_array(value, self._inputs[name].dtype)

    def _write_input(self, name: str, value: object) -> None:
        array = self._array_for(name, value)
        tensor = CTensor(CType.of(array.dtype, array.shape), array.ctypes.data)
        call("network_write_input", self, encode(name), ctypes.byref(tensor))

    def _read_output(self, name: str, array: Array | None) -> Array:
        dtype, found = self._outputs[name].dtype, ask(CType, "network_output_type", self, encode(name))
        shape = tuple(found.sizes[: found.rank])
        if array is None:
            array = np.empty(shape, dtype)
        elif not isinstance(array, np.ndarray) or not (array.flags.c_contiguous and array.flags.writeable):
            raise ValueError(f"the output {name!r} needs a NumPy array that is row-major and writeable")
        elif (array.dtype, array.shape) != (dtype, shape):
            raise ValueError(f"the output {name!r} is {dtype} {shape}, not {array.dtype} {array.shape}")
        call("network_read_output", self, encode(name), ctypes.c_void_p(array.ctypes.data), array.nbytes)
        return array

    def _stage(self, name: str, value: object) -> Memory:
        """Unlike `_write_input`, it never waits for earlier runs, which may be waiting for the caller."""
        array = self._array_for(name, value)
        memory = self._staged.get(name)
        is_in_use = self._last_run is not None and not self._last_run.is_complete()
        if memory is None or is_in_use or memory.shape != array.shape:
            memory = self._staged[name] = Memory(self.program.engine, array.dtype, array.shape)
        memory.write(array)
        return memory
