"""The benchmark's models match PyTorch. test_cnns.py covers MobileNetV2, and the U-Net at a smaller size."""

import numpy as np
import pytest

from benchmarks.accuracy import TOLERANCES, worst_error
from benchmarks.inputs import batch_of
from benchmarks.workloads import MODELS

BATCH = 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [model for model in MODELS if model not in {"mobilenetv2", "unet", "unet256"}]
)
def test_matches_pytorch(model, seeded, clarion, execute):
    files = seeded(model, BATCH)
    result, _ = execute([clarion, "run"], files.onnx, batch_of(MODELS[model], BATCH))
    assert worst_error(result, np.load(files.reference(BATCH))) <= TOLERANCES["f32"]
