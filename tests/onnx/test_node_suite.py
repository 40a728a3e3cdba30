"""ONNX's own test cases, at its own tolerances. Each must be right, or be refused with a reason."""

import random
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.cli.command import call, outputs_of

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
CASES = sorted(case.name for case in SUITE.iterdir())

# Raise this with each new operator. It falls only if the importer has lost something.
ACCEPTED_COUNT = 925
QUICK_COUNT = 30


def tensors_of(case: str, kind: str) -> list[Path]:
    folder = SUITE / case / "test_data_set_0"
    return [folder / f"{kind}_{index}.pb" for index in range(len(list(folder.glob(f"{kind}_*.pb"))))]


def prepare(case: str, model_path: Path) -> dict[str, Path] | None:
    """Writes the case's model and gives its input files, or None if Clarion refuses it.

    The suite passes axes, shapes and scales as inputs, where exporters write constants. So do we, for each
    input that Clarion asks to know.
    """
    model = onnx.load(SUITE / case / "model.onnx")
    inputs = dict(zip((port.name for port in model.graph.input), tensors_of(case, "input"), strict=True))
    while True:
        onnx.save(model, model_path)
        # An unknown input stops the command right after the import.
        message = call("clarion", "run", model_path, "--input", "?=?").stderr
        if "does not start with an input's name" in message:
            return inputs
        assert re.search(r"cannot run this model:\n  \S|opset \d is older than 7", message), (
            f"{case}: {message}"
        )
        wanted = inputs.keys() & set(re.findall(r"its input '(.*)' must be known", message))
        if not wanted:
            return None
        for name in wanted:
            model.graph.initializer.append(onnx.load_tensor(inputs.pop(name)))
            model.graph.initializer[-1].name = name


def check(case: str, folder: Path) -> None:
    inputs = prepare(case, folder / "model.onnx")
    assert inputs is not None
    arguments = [part for name, file in inputs.items() for part in ("--input", f"{name}={file}")]
    results = outputs_of(folder / "model.onnx", *arguments)
    for result, file in zip(results, tensors_of(case, "output"), strict=True):
        expected = onnx.numpy_helper.to_array(onnx.load_tensor(file))
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-7, err_msg=case, strict=True)
        else:
            np.testing.assert_array_equal(result, expected, err_msg=case, strict=True)


@pytest.fixture(scope="module")
def accepted(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    """The cases that the importer takes, in a seeded random order."""
    model_path = tmp_path_factory.mktemp("import") / "model.onnx"
    cases = [case for case in CASES if prepare(case, model_path) is not None]
    random.Random(0).shuffle(cases)
    return cases


def test_the_accepted_cases_are_as_many_as_before(accepted: list[str]) -> None:
    assert len(accepted) == ACCEPTED_COUNT


@pytest.mark.parametrize(
    "index",
    [
        pytest.param(index, marks=[] if index < QUICK_COUNT else pytest.mark.slow)
        for index in range(ACCEPTED_COUNT)
    ],
)
def test_an_accepted_case_is_right(accepted: list[str], index: int, tmp_path: Path) -> None:
    check(accepted[index], tmp_path)
