"""torchvision's detectors with their pre- and post-processing, and seeded weights, match ONNX Runtime."""

import numpy as np
import pytest

from tests.models.sources import MODELS
from tests.onnx.reference import reference_session

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")
detection = pytest.importorskip("torchvision.models.detection")

UNTRAINED = {"weights": None, "weights_backbone": None, "num_classes": 3}
DETECTORS = {
    "ssdlite": lambda: detection.ssdlite320_mobilenet_v3_large(**UNTRAINED, detections_per_img=10),
    "faster_rcnn": lambda: detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        **UNTRAINED, min_size=128, max_size=192, box_detections_per_img=10
    ),
}


def picture(height, width):
    coarse = torch.rand(1, 3, 9, 9, generator=torch.Generator().manual_seed(height))
    return torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")[0]


def export(name, symbolic):
    path = MODELS / f"{name}-{'symbolic' if symbolic else 'static'}.onnx"
    if path.exists():
        return path
    torch.manual_seed(0)
    model = DETECTORS[name]().eval()
    # With the statistics of real batches, the scores are far enough apart to have one order.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1
    with torch.no_grad():
        model([picture(height, 160) for height in range(120, 124)])
    axes = {"image": {1: "height", 2: "width"}} if symbolic else None
    arguments = ([picture(120, 160)],)
    options = {"input_names": ["image"], "dynamic_axes": axes, "opset_version": 17, "dynamo": False}
    MODELS.mkdir(exist_ok=True)
    torch.onnx.export(model.eval(), arguments, partial := path.with_suffix(".partial"), **options)
    return partial.rename(path)


@pytest.mark.parametrize(("name", "symbolic"), [("ssdlite", False), ("ssdlite", True), ("faster_rcnn", True)])
def test_matches_onnx_runtime(name, symbolic, front_end):
    path = export(name, symbolic)
    run, reference = front_end(path), reference_session(path)
    for size in [(120, 160), (171, 133)] if symbolic else [(120, 160)]:
        inputs = {"image": picture(*size).numpy()}
        for result, expected in zip(run(inputs), reference.run(None, inputs), strict=True):
            assert len(expected) > 0
            np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-2, strict=True)
