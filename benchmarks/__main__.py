"""Prepares several workloads at once, then times them one by one while all the other processes are idle."""

import fcntl
import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.chart import to_svg
from benchmarks.options import Options, parse_options
from benchmarks.processes import Process, python_module
from benchmarks.results import Result, read_peers, to_json, to_markdown
from benchmarks.store import ModelFiles
from benchmarks.timing import lock
from benchmarks.trial import Trial


class Benchmark:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.started = time.monotonic()
        self.processes: list[Process] = []
        self.trials = [Trial(workload, options, self.start) for workload in options.workloads]
        kept = read_peers(options)
        for trial in self.trials:
            trial.result.peers = kept.get(trial.workload.name, {})
        self.cores = len(os.sched_getaffinity(0))
        threads = str(math.ceil(self.cores / min(len(self.trials), options.at_once)))
        self.thread_limits = {"OMP_NUM_THREADS": threads, "TORCHINDUCTOR_COMPILE_THREADS": threads}

    def run(self) -> list[Result]:
        (self.options.output_dir / "logs").mkdir(parents=True, exist_ok=True)
        for first in range(0, len(self.trials), self.options.at_once):
            self.race(self.trials[first : first + self.options.at_once])
        self.note(f"wrote {self.options.output_dir}")
        return self.results()

    def race(self, trials: list[Trial]) -> None:
        exporters, preparers = ThreadPoolExecutor(self.cores), ThreadPoolExecutor(len(trials))
        try:
            # The lock keeps a second benchmark on this machine out of the timed sections, too.
            with lock("device", fcntl.LOCK_SH):
                models = dict.fromkeys(trial.workload.model for trial in trials)
                exports = {model: exporters.submit(self.export, model) for model in models}

                def prepare(trial: Trial) -> None:
                    trial.prepare(exports[trial.workload.model], self.thread_limits)
                    self.note(f"prepared {trial.workload.name}")

                list(preparers.map(prepare, trials))
            with lock("device"):
                for trial in trials:
                    trial.measure()
                    self.write_reports()
        finally:
            exporters.shutdown(wait=False, cancel_futures=True)
            for process in self.processes:
                process.stop()

    def export(self, model: str) -> None:
        options = self.options
        files = ModelFiles(options.work_dir, model, options.exporter)
        batches = [workload.batch for workload in options.workloads if workload.model == model]
        files.discard_if_stale()
        if not files.has(batches):
            command = python_module("benchmarks.export", options.work_dir, model, options.exporter, *batches)
            self.start(f"{model}.export", command, self.thread_limits).wait_until_done()
            self.note(f"exported {model}")

    def start(self, name: str, command: Sequence[object], environment: Mapping[str, str]) -> Process:
        log = self.options.output_dir / "logs" / f"{name}.log"
        process = Process(command, log, self.options.timeout, environment)
        self.processes.append(process)
        return process

    def results(self) -> list[Result]:
        return [trial.result for trial in self.trials]

    def write_reports(self) -> None:
        folder = self.options.output_dir
        (folder / "results.json").write_text(to_json(self.results(), self.options))
        (folder / "results.md").write_text(to_markdown(self.results(), self.options))
        (folder / "results.svg").write_text(to_svg(self.results()))
        if self.options.profile:
            (folder / "profile.txt").write_text("".join(trial.profile() for trial in self.trials))

    def note(self, message: str) -> None:
        sys.stderr.write(f"{time.monotonic() - self.started:5.1f} s  {message}\n")


def main() -> int:
    options = parse_options()
    results = Benchmark(options).run()
    print(to_markdown(results, options), end="")
    return int(any(result.failures for result in results))


if __name__ == "__main__":
    sys.exit(main())
