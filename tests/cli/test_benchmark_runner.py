import json
from pathlib import Path

import numpy as np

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
