"""Small files that ask for too much are refused at once, in little memory, and with the cause."""

import resource
import subprocess

import numpy as np
import onnx
import pytest

from tests.cli.command import CLARION, parse_model, save_model


def refusal_of(*arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))  # Ends a runaway; it is no measure of speed.

    command = [CLARION, "run", *arguments]
    process = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, check=False)
    assert process.returncode == 1, process.stderr
    return process.stderr


def repeated(step, count):
    """Applies a step to v0, giving v1, and so on up to y."""
    return (
        " ".join(step.format(old=f"v{index}", new=f"v{index + 1}") for index in range(count))
        + f" y = Identity(v{count})"
    )


def with_functions(depth, calls):
    """Each function calls the next one several times."""
    header = '<domain: "own", opset_import: ["": 17, "own": 1]>'
    model = parse_model("(float[2] x) => (float[2] y) { y = own.f0(x) }")
    for level in range(depth + 1):
        callee = f"own.f{level + 1}" if level < depth else "Relu"
        body = repeated(f"{{new}} = {callee}({{old}})", calls)
        model.functions.append(onnx.parser.parse_function(f"{header} f{level} (v0) => (y) {{ {body} }}"))
    return model


CASES = {
    "rank": (
        lambda: "(float[1, 1, 1, 1, 1, 1, 1, 1, 1] x) => (float[] y) { y = Relu(x) }",
        "above the limit of 8",
    ),
    "tensor bytes": (
        lambda: "() => (float[] y) <int64[2] sizes = {4000000, 4000000}> { y = ConstantOfShape(sizes) }",
        "above the limit of 4398046511104 bytes",
    ),
    "overflow": (lambda: "(float[4294967296, 4294967296] x) => (float[] y) { y = Relu(x) }", "overflows"),
    "nesting": (lambda: with_functions(100, 1), "nest more than 64 deep"),
    "a long chain of functions": (lambda: with_functions(30_000, 1), "nest more than 64 deep"),
    "nodes": (lambda: with_functions(40, 2), "unfolds to more than"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_model_past_a_limit(tmp_path, case):
    make, cause = CASES[case]
    assert cause in refusal_of(save_model(tmp_path, make()))


@pytest.mark.parametrize(("step", "count"), [("Mul({old}, {old})", 30), ("Div({old}, b)", 3000)])
def test_arithmetic_on_sizes_may_grow_to_any_length(tmp_path, step, count):
    body = "sizes = Shape(x) a, b = Split(sizes) v0 = Add(a, b) " + repeated("{new} = " + step, count)
    model = save_model(tmp_path, f"(float[rows, columns] x) => (int64[] y) {{ {body} }}")
    assert "no --input is given" in refusal_of(model)


def test_an_array_that_only_claims_to_be_large(tmp_path):
    model = save_model(tmp_path, "(float[n] x) => (float[n] y) { y = Relu(x) }")
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": True, "shape": (1 << 40,)}
        )
    assert "takes 4398046511104 bytes, but there are 0" in refusal_of(model, "--input", tmp_path / "x.npy")
