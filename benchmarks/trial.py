"""One workload's course: prepare Clarion and the peers, time them, and check Clarion's results."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from benchmarks.accuracy import TOLERANCES, worst_error
from benchmarks.options import Options, is_nvidia
from benchmarks.processes import Process, ProcessError, python_module
from benchmarks.results import Result
from benchmarks.store import ModelFiles
from benchmarks.workloads import Workload

FALLBACK_KERNELS = {"contraction_plain", "contraction_tiled"}

# Takes a name for the log, a command and extra environment variables.
Start = Callable[[str, Sequence[object], Mapping[str, str]], Process]


class Trial:
    """A step that fails is recorded in `result`, and the steps that do not depend on it go on."""

    def __init__(self, workload: Workload, options: Options, start: Start) -> None:
        self.workload = workload
        self.options = options
        self.start = start
        self.files = ModelFiles(options.work_dir, workload.model, options.exporter)
        self.model = self.files.onnx_for(workload.batch)
        self.folder = options.work_dir / "outputs" / workload.name
        self.result = Result(workload.name)
        self.passed = False
        self.ready_runner: Process | None = None
        self.ready_peer: Process | None = None

    def prepare(self, export: Future[None], thread_limits: Mapping[str, str]) -> None:
        """Returns when the processes are idle, waiting for `measure`."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        name, peers = self.workload.name, self.options.peers
        peer = None
        if peers and not self.options.has_onnx_peer and not self.options.baseline and not self.result.peers:
            command = python_module("benchmarks.peer_torch", name, self.options.precision, *peers)
            peer = self.start(f"{name}.peer", command, thread_limits)
        with self._recording_failure():
            export.result()
            if self.options.has_onnx_peer:
                command = python_module(f"benchmarks.peer_{peers[0]}", name, self.model)
                peer = self.start(f"{name}.peer", command, self.options.environment)
            if self.options.baseline:
                command = self._runner_command(self.options.baseline, self.folder / "baseline")
                peer = self.start(f"{name}.peer", command, self.options.environment)
            self._prepare_runner()
        if peer:
            with self._recording_failure():
                peer.wait_until_ready()
                self.ready_peer = peer

    def measure(self) -> None:
        if self.ready_runner:
            with self._recording_failure():
                figures = self.ready_runner.measure()
                if self.passed:
                    self._check_output("the last timed run", self.folder / "last")
                    self.result.clarion = figures
                    self._require_tensor_cores()
        if self.ready_peer:
            with self._recording_failure():
                self.result.peers = self.ready_peer.measure()
                if self.options.baseline:
                    self.result.peers["median_ms"] = {"baseline": self.result.peers["median_ms"]}

    def profile(self) -> str:
        path = self.folder / "profile.txt"
        return f"## {self.workload.name}\n\n{path.read_text()}\n" if path.exists() else ""

    def _prepare_runner(self) -> None:
        command = self._runner_command(self.options.runner, self.folder)
        runner = self.start(f"{self.workload.name}.clarion", command, self.options.environment)
        runner.wait_until_ready()
        with self._recording_failure():
            self._check_output("the first run", self.folder)
            self.passed = True
        if self.passed or self.options.profile:
            self.ready_runner = runner
        else:
            runner.stop()

    def _runner_command(self, runner: Path, folder: Path) -> list[object]:
        options = self.options
        command: list[object] = [runner, self.model, "--wait", "--output-dir", folder]
        command += ["--device", options.device, "--precision", options.precision]
        for name, path in self.files.inputs(self.workload.batch).items():
            command += ["--input", f"{name}={path}"]
            if not options.symbolic_batch:
                command += ["--shape", f"{name}={'x'.join(map(str, np.load(path, mmap_mode='r').shape))}"]
        if options.has_onnx_peer:
            command.append("--host-to-host")
        if options.profile:
            command.append("--profile")
        return [*command, *options.runner_flags]

    def _check_output(self, run: str, folder: Path) -> None:
        reference = np.load(self.files.reference(self.workload.batch))
        error = worst_error(np.load(folder / "output_0.npy"), reference)
        self.result.error = max(error, self.result.error or 0)
        tolerance = TOLERANCES[self.options.precision]
        if error > tolerance:
            raise ValueError(f"the error of {run} is {error:.2g}, above {tolerance:g}")

    def _require_tensor_cores(self) -> None:
        fallbacks = sorted(FALLBACK_KERNELS & self.result.clarion["kernels"].keys())
        if (
            fallbacks
            and self.options.precision in ("f16", "bf16")
            and is_nvidia(self.result.clarion["device"])
            and "--no-vendor-kernels" not in self.options.runner_flags
        ):
            raise ValueError(f"{' and '.join(fallbacks)} ran instead of the tensor cores")

    @contextlib.contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except (ProcessError, OSError, ValueError, EOFError) as error:
            self.result.failures.append(str(error))
