import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.cli.command import call, failure_of, input_arguments, outputs_of, read_outputs, save_model

LEFT = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)
RIGHT = np.array([0.5, 1, -7], np.float32)


@pytest.fixture
def model(tmp_path: Path) -> Path:
    graph = """(float[rows, 3] left, float[3] right) => (float[rows, 3] positive, float[rows, 3] sum) {
        [adder] sum = Add(left, right)
        positive = Relu(sum)
    }"""
    return save_model(tmp_path, graph)


@pytest.fixture
def inputs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> list[str]:
    monkeypatch.chdir(tmp_path)  # Where outputs go by default.
    return input_arguments(tmp_path, {"left": LEFT, "right": RIGHT})


def test_devices_are_the_same_in_text_and_json() -> None:
    devices = json.loads(call("clarion", "devices", "--json").stdout)
    text = call("clarion", "devices").stdout
    assert devices
    for index, device in enumerate(devices):
        assert device["index"] == index
        assert device["kind"] in ("gpu", "cpu", "other")
        assert device["memory_bytes"] > 0
        assert device["profile"]["compute_units"] == device["compute_units"]
        assert device["profile"]["launch_seconds"] > 0
        assert f"{index}: {device['name']}\n" in text


@pytest.mark.slow
def test_a_device_passes_its_own_test() -> None:
    process = call("clarion", "devices", "--test")
    assert process.returncode == 0, process.stdout
    checked = " ".join(line for line in process.stdout.splitlines() if line.startswith("ok "))
    for kernel in [
        "contraction_tiled",
        "attention_tiled",
        "matvec_portable",
        "rows_shared",
        "top_sort",
        "depthwise",
    ]:
        assert kernel in checked
    assert re.search(
        r"^matmul +contraction_\w+ +[\d.]+ us +\d+% of its ceiling", process.stdout, re.MULTILINE
    )


def test_run_reports_and_writes_outputs_in_graph_order(
    model: Path, inputs: list[str], tmp_path: Path
) -> None:
    folder = tmp_path / "new" / "résultats 出力"
    process = call("clarion", "run", *inputs, model, "--output-dir", folder, "--device", "0")
    assert process.returncode == 0, process.stderr
    device, compiled, ran, *outputs = process.stdout.splitlines()
    assert device == "Device: " + json.loads(call("clarion", "devices", "--json").stdout)[0]["name"]
    assert re.fullmatch(r"Compiled in \d+\.\d+ s", compiled)
    assert re.fullmatch(r"Ran in \d+\.\d+ ms", ran)
    assert outputs == [
        f"Output 'positive' f32[2, 3]: {folder / 'output_0.npy'}",
        f"Output 'sum' f32[2, 3]: {folder / 'output_1.npy'}",
    ]
    assert sorted(file.name for file in folder.iterdir()) == ["output_0.npy", "output_1.npy"]
    np.testing.assert_array_equal(read_outputs(folder), [np.maximum(LEFT + RIGHT, 0), LEFT + RIGHT])


def test_outputs_go_to_the_current_folder_by_default(model: Path, inputs: list[str]) -> None:
    assert call("clarion", "run", model, *inputs).returncode == 0
    np.testing.assert_array_equal(read_outputs(Path.cwd())[1], LEFT + RIGHT)


def test_output_selects_a_node(model: Path, inputs: list[str]) -> None:
    np.testing.assert_array_equal(outputs_of(model, *inputs, "--output", "adder"), [LEFT + RIGHT])


def test_f16_precision_keeps_the_declared_types(model: Path, inputs: list[str]) -> None:
    total = outputs_of(model, *inputs, "--precision", "f16")[1]
    np.testing.assert_array_equal(total, LEFT + RIGHT, strict=True)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["walk"],
        ["run"],
        ["devices", "--jsn"],
        ["run", "model.onnx", "--input"],
        ["run", "model.onnx", "other.onnx"],
        ["run", "model.onnx", "--precision", "f8"],
        ["run", "model.onnx", "--shape", "x=1,3"],
        ["run", "model.onnx", "--shape", "x=1x-3"],
    ],
    ids=" ".join,
)
def test_a_wrong_call_has_status_2(arguments: list[str]) -> None:
    process = call("clarion", *arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert "--help" in process.stderr


def test_help_has_status_0() -> None:
    process = call("clarion", "run", "--help")
    assert process.returncode == 0
    assert "--input NAME=FILE" in process.stdout


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--input", "middle=a.npy"], "the model takes 'left' (f32[rows, 3]), 'right' (f32[3])"),
        (["--input", "left=absent.npy"], "absent.npy: cannot read it: No such file"),
        (["--input", "left=table.csv"], "table.csv: an input file ends in .npy, .pb"),
        (["--shape", "left=2x4"], "--shape 2x4 does not fit the input 'left' (f32[rows, 3])"),
        (["--shape", "left=5x3"], "input_0.npy: its shape is [2, 3], but the input 'left' takes [5, 3]"),
        (["--output", "nowhere"], "nowhere"),
        (["--device", "abacus"], "abacus"),
    ],
)
def test_a_failure_has_status_1(model: Path, inputs: list[str], extra: list[str], message: str) -> None:
    assert message in failure_of("run", model, *inputs, *extra)


def test_missing_and_repeated_inputs_are_named(model: Path, inputs: list[str]) -> None:
    assert "no --input is given; the model takes 'left'" in failure_of("run", model)
    assert "'right'" in failure_of("run", model, *inputs[:2])
    assert "'left' is given twice" in failure_of("run", model, *inputs, *inputs[:2])


def test_an_output_folder_that_is_a_file(model: Path, inputs: list[str]) -> None:
    assert f"{model}: cannot make the folder" in failure_of("run", model, *inputs, "--output-dir", model)


def test_without_a_driver_both_commands_say_what_to_install(
    model: Path, inputs: list[str], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    assert "pocl-opencl-icd" in failure_of("devices")
    assert "pocl-opencl-icd" in failure_of("run", model, *inputs)
