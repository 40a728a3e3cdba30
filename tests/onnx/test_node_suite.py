"""ONNX's own test suite. Each case must be right, or be refused with a reason."""

import random
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import clarion.backend
from benchmarks.accuracy import TOLERANCES, require_distinct_items, worst_error
from benchmarks.inputs import batch_of, image
from tests.cli.command import ROOT
from tests.onnx.node_suite import load_cases, outcome_of
from tests.onnx.operator_page import page
from tests.onnx.reference import reference_session

CASES = load_cases()
IN_SCOPE = [name for name, case in sorted(CASES.items()) if case.is_in_scope]
REFUSED = {
    # Their opset is 1.
    *(f"test_not_{rank}d" for rank in (2, 3, 4)),
    # ONNX's reference and the runtimes that models are made for disagree on this.
    "test_maxunpool_export_with_output_shape",
}
# The stored results of these break ONNX's own definitions, so they have tests of their own below.
NOISY = {"test_dft_inverse", "test_dft_inverse_opset19"}
WRAPPED = {f"test_qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)}
# ONNX has since corrected these. test_attention.py and test_operators.py have the right values.
CORRECTED = {
    *(
        name
        for name in IN_SCOPE
        if re.fullmatch(r"test_attention.*qk_matmul_(bias|softcap)(?!.*expanded).*", name)
    ),
    *(f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("cubic", "linear")),
}
SOUND = [name for name in IN_SCOPE if name not in NOISY | WRAPPED | CORRECTED]
QUICK = random.Random(0).sample(SOUND, 30)
LIGHT_MODELS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def test_every_case_in_scope_is_imported():
    assert len(IN_SCOPE) == 1412
    assert {name for name in IN_SCOPE if not clarion.backend.is_compatible(CASES[name].model)} <= REFUSED


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in SOUND]
)
def test_a_case_in_scope(name):
    verdict, reason = outcome_of(CASES[name])
    assert verdict == ("refused" if name in REFUSED else "passed"), reason


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(NOISY))
def test_a_transform_whose_stored_zeros_are_rounding_noise(name):
    ((inputs, _),) = CASES[name].data_sets()
    exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    (result,) = clarion.backend.run_model(CASES[name].model, inputs)
    np.testing.assert_allclose(result, np.stack([exact.real, exact.imag], -1), rtol=1e-3, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(WRAPPED))
def test_a_product_whose_stored_result_wraps_instead_of_saturating(name):
    ((inputs, (stored,)),) = CASES[name].data_sets()
    left, left_scale, left_zero, right, right_scale, right_zero, scale, zero = inputs
    sums = (left.astype(int) - left_zero) @ (right.astype(int) - right_zero)
    levels = np.rint(sums * (left_scale * right_scale / scale)) + zero
    np.testing.assert_array_equal(stored, levels.astype(np.int64).astype(np.int8))
    np.testing.assert_array_equal(
        *clarion.backend.run_model(CASES[name].model, inputs), levels.clip(-128, 127)
    )


# Bernoulli's stored results are draws from NumPy's generator, which ONNX does not prescribe.
@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in sorted(CASES.keys() - IN_SCOPE) if "bernoulli" not in name]
)
def test_another_case_is_refused_or_right(name):
    verdict, reason = outcome_of(CASES[name])
    assert verdict in ("passed", "refused"), reason


def test_the_operator_page_is_what_the_query_says():
    assert (ROOT / "docs/operators.md").read_text() == page() + "\n"


def with_seeded_weights(model):
    """A light model makes its weights with ConstantOfShape. This gives it He-initialised ones instead."""
    generator = np.random.default_rng(0)
    graph = model.graph
    shapes = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    near_one = {
        name for node in graph.node if node.op_type == "BatchNormalization" for name in node.input[1:5:3]
    }
    # Residual sums keep the signal by themselves, and with more gain the softmax would saturate.
    gain = 1 if any(node.op_type == "Sum" for node in graph.node) else 2
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape, name = shapes[node.input[0]], node.output[0]
        values = generator.standard_normal(shape, np.float32)
        if len(shape) > 1:
            values *= np.sqrt(gain * shape[shape > 1][0] / np.prod(shape))
        else:
            values = values * 0.05 + (name in near_one or name.endswith("_w_0"))
        graph.node.remove(node)
        graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
        graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape.tolist()))
    return model


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(LIGHT_MODELS.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_light_model_matches_onnx_runtime(path):
    model = with_seeded_weights(onnx.load(path))
    session = reference_session(model.SerializeToString())
    prepared = clarion.backend.prepare(model)
    (images,) = batch_of(image(3, 224, 224), 2).values()
    references = np.stack(
        [session.run(None, {session.get_inputs()[0].name: item[None]})[0] for item in images]
    )
    require_distinct_items(references, TOLERANCES["f32"])
    error = worst_error(np.stack([prepared.run(item[None])[0] for item in images]), references)
    print(f"{path.stem}: {error:.1e}")
    assert error <= TOLERANCES["f32"]
