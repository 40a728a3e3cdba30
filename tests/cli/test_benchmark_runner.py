import json
from concurrent.futures import Future
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from benchmarks.trial import Trial
from benchmarks.workloads import parse_workload
from tests.cli.command import call, input_arguments, read_outputs, save_model


def test_outputs_figures_and_profile(tmp_path: Path) -> None:
    model = save_model(tmp_path, "(float[n, n] x) => (float[n, n] y) { [square] y = MatMul(x, x) }")
    matrix = np.arange(16, dtype=np.float32).reshape(4, 4)
    options = ["--precision", "f16", "--shape", "x=4x4", "--wait", "--profile", "--output-dir", str(tmp_path)]
    process = call(
        "clarion_benchmark", model, *input_arguments(tmp_path, {"x": matrix}), *options, stdin="\n"
    )
    assert process.returncode == 0, process.stderr

    for folder in (tmp_path, tmp_path / "last"):
        np.testing.assert_array_equal(
            read_outputs(folder)[0], (matrix @ matrix).astype(np.float16), strict=True
        )
    ready, line = process.stdout.splitlines()
    report = json.loads(line)
    assert ready == "ready"
    assert 0 < report["enqueue_ms"] <= report["median_ms"]
    assert report["live_bytes"] <= report["arena_bytes"] <= report["device_bytes"]
    assert 1 <= sum(report["kernels"].values()) <= report["launches"]

    _, *launches, total = (tmp_path / "profile.txt").read_text().splitlines()
    assert len(launches) == report["launches"]
    assert any(launch.endswith(" square") for launch in launches)
    assert total.endswith(f"total of {len(launches)} launches")


@pytest.mark.parametrize(
    ("last", "failures"), [(1, []), (2, ["the error of the last timed run is 1, above 0.0001"])]
)
def test_a_time_counts_only_if_the_last_run_is_right(tmp_path, last, failures):
    def save(path, value):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.full((1, 2), value, np.float32))

    def measure():
        save(trial.folder / "last/output_0.npy", last)
        return {"kernels": {}}

    runner = Mock(wait_until_ready=lambda: save(trial.folder / "output_0.npy", 1), measure=measure)
    options = Mock(
        work_dir=tmp_path, baseline=None, precision="f32", peers=[], has_onnx_peer=False, runner_flags=[]
    )
    trial = Trial(parse_workload("resnet50-1"), options, lambda *_: runner)
    save(trial.files.reference(1), 1)
    (export := Future()).set_result(None)
    trial.prepare(export, {})
    trial.measure()
    assert trial.result.failures == failures
    assert bool(trial.result.clarion) == (not failures)
