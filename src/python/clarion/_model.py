"""A model that serves requests from many threads and devices, and travels between processes."""

import collections
import functools
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from clarion._engine import BuildProgress, Engine
from clarion._library import Error, FilePath, Status, interrupt_if
from clarion._network import Network, Program
from clarion._specializations import Specializations
from clarion._topology import Topology, is_saved_program, load_onnx
from clarion._types import Array

_DEFAULT_OPTIONS = {"pinned_shapes": 16}
_REQUESTS_AT_ONCE = 4  # On one device: enough for the copies of some to overlap the kernels of others.


class _Pool:
    """The networks of one program, which are made as requests come to overlap."""

    def __init__(self, program: Program, limit: int) -> None:
        self.program, self.limit = program, limit
        self.idle: list[Network] = []
        self.busy = 0


class Model:
    """A topology, an ONNX file or a saved program, with the options to compile it. Any thread may run it.

    It compiles for each of `devices`, engines or their names, on its first run in each process. A request
    goes to the device that has the fewest. Shapes that keep coming back get kernels of their own, unless
    `pinned_shapes` is 0. It pickles with its weights, unless it was given an engine.

    If inputs decide axes, a step or a scale, it reads its ONNX file again for each of their values. It then
    pickles as that file's path, and has no one `topology`.
    """

    def __init__(
        self,
        source: Topology | FilePath,
        devices: str | int | Engine | Sequence[str | int | Engine] = "",
        *,
        on_build_progress: BuildProgress | None = None,
        **options: object,
    ) -> None:
        self._saved: Path | None = None
        self._unfinished: Path | None = None
        if isinstance(source, Topology):
            self.topology = source
        elif is_saved_program(source):
            self._saved = Path(source).absolute()
        else:
            try:
                self.topology = load_onnx(source)
            except Error as error:
                if error.status != Status.NEEDS_SAMPLES:
                    raise
                self._unfinished = Path(source).absolute()
                self._specializations = Specializations(self._load, self._specialize)
        self.devices = [devices] if isinstance(devices, str | int | Engine) else list(devices)
        if not self.devices:
            raise ValueError("a model needs at least one device")
        self.options = options
        self._on_build_progress = on_build_progress
        self._forget_devices()

    @functools.cached_property
    def topology(self) -> Topology:
        return Topology.load(self._saved) if self._saved else self._load({})

    @property
    def programs(self) -> list[Program]:
        """One for each device. Asking for them compiles them, if no request has."""
        return [pool.program for pool in self._start()]

    def run(
        self,
        inputs: Mapping[str, object] | None = None,
        outputs: Mapping[str, Array] | None = None,
        meanwhile: Callable[[], object] | None = None,
        /,
        **more: object,
    ) -> dict[str, Array]:
        """Like `Network.run`, but each request stands alone, and must give every input."""
        given = {**(inputs or {}), **more}
        if self._unfinished:
            model, given = self._specializations.find(given)
            return model.run(given, outputs, meanwhile)
        while True:
            pool, network = self._borrow()
            try:
                network = network or Network(pool.program)
                # The network would otherwise use what an earlier request left bound.
                if missing := network._inputs.keys() - given.keys():
                    raise ValueError(f"the request lacks the inputs {sorted(missing)}")
                return network.run(given, None, outputs, meanwhile)
            except Error as error:
                if error.status != Status.OUT_OF_MEMORY or not self._shrink(pool):
                    raise
                network = None
            finally:
                self._give_back(pool, network)

    def map(self, requests: Iterable[Mapping[str, object]]) -> Iterator[dict[str, Array]]:
        """The results of `run` in order. It keeps all devices busy, and reads only a few requests ahead."""
        ahead = 2 * len(self.devices)
        # States make each request depend on the one before.
        count = len(self.devices) if self._has_states() else ahead
        abandoned = threading.Event()
        threads = ThreadPoolExecutor(count, initializer=interrupt_if, initargs=(abandoned.is_set,))
        try:
            pending: collections.deque[Future[dict[str, Array]]] = collections.deque()
            for request in requests:
                pending.append(threads.submit(self.run, request))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
        finally:
            abandoned.set()
            threads.shutdown(cancel_futures=True)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._saved:
            return _open_saved, (self._saved.read_bytes(), self.devices), {"options": self.options}
        return Model, (self._unfinished or self.topology, self.devices), {"options": self.options}

    def _load(self, samples: Mapping[str, Array]) -> Topology:
        assert self._unfinished
        return load_onnx(self._unfinished, sample_inputs=samples)

    def _specialize(self, topology: Topology) -> "Model":
        options = dict(self.options)
        if isinstance(shapes := options.get("shapes"), Mapping):
            options["shapes"] = {name: shape for name, shape in shapes.items() if name in topology.inputs}
        return Model(topology, self.devices, on_build_progress=self._on_build_progress, **options)

    def _has_states(self) -> bool:
        return bool(self.options.get("states"))

    def _forget_devices(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._pools: list[_Pool] = []
        self._process = os.getpid()

    def _start(self) -> list[_Pool]:
        if self._process != os.getpid():
            self._forget_devices()  # Threads that the fork left behind may hold the lock and the networks.
        with self._changed:
            if not self._pools:
                limit = 1 if self._has_states() else _REQUESTS_AT_ONCE
                self._pools = [_Pool(self._compile(device), limit) for device in self.devices]
            return self._pools

    def _compile(self, device: str | int | Engine) -> Program:
        progress = self._on_build_progress
        engine = device if isinstance(device, Engine) else Engine(device, on_build_progress=progress)
        options = _DEFAULT_OPTIONS | self.options
        if self._saved:
            return Program.load(self._saved, engine, **options)
        return Program(engine, self.topology, **options)

    def _borrow(self) -> tuple[_Pool, Network | None]:
        pools = self._start()
        with self._changed:
            while not (free := [pool for pool in pools if pool.busy < pool.limit]):
                self._changed.wait()
            pool = min(free, key=lambda each: each.busy)
            pool.busy += 1
            return pool, pool.idle.pop() if pool.idle else None

    def _give_back(self, pool: _Pool, network: Network | None) -> None:
        with self._changed:
            pool.busy -= 1
            if network and pool.busy + len(pool.idle) < pool.limit:
                pool.idle.append(network)
            self._changed.notify()

    def _shrink(self, pool: _Pool) -> bool:
        """Has the device make do with fewer networks. False if it has only one."""
        with self._changed:
            networks = pool.busy + len(pool.idle)
            if networks == 1:
                return False
            pool.limit = min(pool.limit, networks - 1)
            pool.idle.clear()
            return True


def _open_saved(contents: bytes, devices: Sequence[str | int]) -> Model:
    folder = tempfile.TemporaryDirectory()
    (path := Path(folder.name, "model.clarion")).write_bytes(contents)
    model = Model(path, devices)
    weakref.finalize(model, folder.cleanup)
    return model
