"""Child processes that cannot outlive their time limit, and the protocol of those that are timed.

A timed process prepares, prints `ready`, waits for a line on its standard input, times, and prints one
line of JSON. It then stays until its input ends, since leaving takes the driver a while. Clarion's runner and
the peers both behave so.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

Figures = dict[str, Any]


class ProcessError(Exception):
    pass


class Process:
    """Standard error goes to `log`. Each wait on the process may last `timeout` seconds."""

    def __init__(
        self, command: Sequence[object], log: Path, timeout: float, environment: Mapping[str, str]
    ) -> None:
        self.log = log
        self.timeout = timeout
        with log.open("w") as errors:
            self.child = subprocess.Popen(
                [str(word) for word in command],
                cwd=ROOT,
                env={"ORT_DISABLE_TELEMETRY": "1", **os.environ, **environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )

    def wait_until_ready(self) -> None:
        assert self.child.stdout
        with self._time_limit():
            if "ready\n" not in self.child.stdout:
                raise self._failure()

    def measure(self) -> Figures:
        assert self.child.stdin
        assert self.child.stdout
        with self._time_limit():
            print("go", file=self.child.stdin, flush=True)
            report = next((line for line in self.child.stdout if line.startswith("{")), None)
            if report is None:
                raise self._failure()
        figures: Figures = json.loads(report)
        return figures

    def wait_until_done(self) -> None:
        with self._time_limit():
            self.child.communicate()
            if self.child.returncode != 0:
                raise self._failure()

    def stop(self) -> None:
        """Ends the process and any that it started."""
        if self.child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()

    def _failure(self) -> ProcessError:
        status = self.child.wait()
        last_lines = self.log.read_text(errors="replace").strip().splitlines()[-3:]
        return ProcessError(f"{self.log.name}: exit status {status}: {' '.join(last_lines)[-400:]}")

    @contextlib.contextmanager
    def _time_limit(self) -> Iterator[None]:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.stop()

        timer = threading.Timer(self.timeout, expire)
        timer.start()
        try:
            yield
        except ProcessError:
            if expired.is_set():
                raise ProcessError(f"{self.log.name}: stopped after {self.timeout:g} s") from None
            raise
        finally:
            timer.cancel()


def python_module(name: str, *arguments: object) -> list[object]:
    return [sys.executable, "-m", name, *arguments]
