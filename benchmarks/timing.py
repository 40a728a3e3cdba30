"""Timing, and taking turns at it."""

import contextlib
import fcntl
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import clarion

# As in the runner: a card under load slows down, so all must be timed for equally long.
WARM_UP_SECONDS = 0.1
SAMPLING_SECONDS = 0.3
FEWEST_SAMPLES = 15


@contextlib.contextmanager
def lock(name: str, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Holds a lock that all the benchmark's processes on this machine see."""
    with Path(tempfile.gettempdir(), f"clarion-benchmarks-{name}.lock").open("w") as file:
        fcntl.flock(file, mode)
        yield


def median_milliseconds(run: Callable[[], object], share: float = 1) -> float:
    """Spends that share of the usual time."""
    run()
    deadline = time.perf_counter() + share * WARM_UP_SECONDS
    while time.perf_counter() < deadline:
        run()
    samples: list[float] = []
    deadline = time.perf_counter() + share * SAMPLING_SECONDS
    while len(samples) < FEWEST_SAMPLES or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return 1000 * statistics.median(samples)


def device_milliseconds(program: "clarion.Program", inputs: Mapping[str, object], share: float = 1) -> float:
    """For one run and the wait for it, with the data on the device."""
    import clarion  # The peers do without it.

    network = clarion.Network(program)
    for name, array in inputs.items():
        network.set_input(name, array)
    with lock("device"):
        return median_milliseconds(lambda: network.execute().wait(), share)


def time_in_turn(modes: Mapping[str, Callable[[], object]], facts: Mapping[str, object]) -> None:
    """A peer's side of the protocol that processes.py describes."""
    print("ready", flush=True)
    sys.stdin.readline()
    medians = {mode: median_milliseconds(run) for mode, run in modes.items()}
    print(json.dumps({"median_ms": medians, **facts}), flush=True)
    sys.stdin.read()
