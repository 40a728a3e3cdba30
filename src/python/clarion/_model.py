"""A model that serves requests from many threads and devices, and travels between processes."""

import collections
import os
import queue
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from clarion._engine import Engine
from clarion._library import FilePath, interrupt_if
from clarion._network import Network, Program
from clarion._topology import Topology, load_onnx
from clarion._types import Array


class Model:
    """A topology or an ONNX file, with the options to compile it with. Any thread may run it.

    It compiles for each of `devices`, as `Engine` names them, on its first run in each process. A request
    goes to whichever device is free. It pickles with its weights, and without anything of a device.
    """

    def __init__(
        self, source: Topology | FilePath, devices: str | int | Sequence[str | int] = "", **options: object
    ) -> None:
        self.topology = source if isinstance(source, Topology) else load_onnx(source)
        self.devices = [devices] if isinstance(devices, str | int) else list(devices)
        if not self.devices:
            raise ValueError("a model needs at least one device")
        self.options = options
        self._forget_devices()

    def run(self, inputs: Mapping[str, object] | None = None, /, **more: object) -> dict[str, Array]:
        """Like `Network.run`, but each request stands alone, and must give every input."""
        given = {**(inputs or {}), **more}
        idle = self._start()
        network = idle.get()
        try:
            # The network would otherwise use what an earlier request left bound.
            if missing := network.program.inputs.keys() - given.keys():
                raise ValueError(f"the request lacks the inputs {sorted(missing)}")
            return network.run(given)
        finally:
            idle.put(network)

    def map(self, requests: Iterable[Mapping[str, object]]) -> Iterator[dict[str, Array]]:
        """The results of `run` in order. It keeps all devices busy, and reads only a few requests ahead."""
        abandoned = threading.Event()
        threads = ThreadPoolExecutor(
            len(self.devices), initializer=interrupt_if, initargs=(abandoned.is_set,)
        )
        try:
            pending: collections.deque[Future[dict[str, Array]]] = collections.deque()
            for request in requests:
                pending.append(threads.submit(self.run, request))
                if len(pending) > 2 * len(self.devices):
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
        finally:
            abandoned.set()
            threads.shutdown(cancel_futures=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.topology, self.devices), {"options": self.options}

    def _forget_devices(self) -> None:
        self._lock = threading.Lock()
        self._idle: queue.SimpleQueue[Network] | None = None
        self._process = os.getpid()

    def _start(self) -> queue.SimpleQueue[Network]:
        if self._process != os.getpid():
            self._forget_devices()  # Threads that the fork left behind may hold the lock and the networks.
        with self._lock:
            if self._idle is None:
                idle: queue.SimpleQueue[Network] = queue.SimpleQueue()
                for device in self.devices:
                    idle.put(Network(Program(Engine(device), self.topology, **self.options)))
                self._idle = idle
            return self._idle
