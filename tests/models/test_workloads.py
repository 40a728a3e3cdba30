"""The benchmark's models match PyTorch. test_cnns.py covers MobileNetV2, and the U-Net at a smaller size."""

import numpy as np
import pytest

from benchmarks.accuracy import TOLERANCES, worst_error
from benchmarks.inputs import batch_of
from benchmarks.sweep.architectures import ARCHITECTURES
from benchmarks.workloads import MODELS
from scripts.compile_kernels import WRITER, run

pytestmark = pytest.mark.slow

BATCH = 2


@pytest.mark.parametrize(
    "model", [model for model in MODELS if model not in {"mobilenetv2", "unet", "unet256"}]
)
def test_matches_pytorch(model, seeded, clarion, execute):
    files = seeded(model, BATCH)
    result, _ = execute([clarion, "run"], files.onnx_for(BATCH), batch_of(MODELS[model], BATCH))
    assert worst_error(result, np.load(files.reference(BATCH))) <= TOLERANCES["f32"]


def kernels_on_hopper(files, batch):
    flags = ["--profile", "h200", "--precision", "f16", "--disable", "chain"]
    for name, array in MODELS[files.model](0).items():
        flags += ["--shape", f"{name}={'x'.join(map(str, (batch, *array.shape)))}"]
    launches = run(WRITER, "launches", files.onnx_for(BATCH), *flags).splitlines()[1:]
    return [launch.split("\t")[2].split()[0] for launch in launches]


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("model", ARCHITECTURES)
def test_the_sweep_would_multiply_on_tensor_cores_alone(model, is_large, seeded):
    files = seeded(model, BATCH)
    batch = BATCH if files.fixes_batch else ARCHITECTURES[model].large_batch if is_large else 1
    kernels = set(kernels_on_hopper(files, batch))
    for_few_rows = {"matvec_mma_sync"} if batch == 1 else set()
    assert kernels & {"contraction_wgmma", "contraction_mma_sync", "contraction_persistent", *for_few_rows}
    assert not kernels & {"contraction_plain", "contraction_tiled", "attention_plain", "attention_tiled"}


@pytest.mark.parametrize("model", ["segformer", "mobilevit", "dit", "clip-text"])
def test_the_newer_exporter_costs_no_launch(model, seeded, clarion, execute):
    files, batch = seeded(model, BATCH, "dynamo"), ARCHITECTURES[model].large_batch
    result, _ = execute([clarion, "run"], files.onnx, batch_of(MODELS[model], BATCH))
    assert worst_error(result, np.load(files.reference(BATCH))) <= TOLERANCES["f32"]
    assert len(kernels_on_hopper(files, batch)) <= len(kernels_on_hopper(seeded(model, BATCH), batch))
