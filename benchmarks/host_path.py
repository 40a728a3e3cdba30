"""Measures ResNet-50 from NumPy arrays to NumPy arrays against its time on CLARION_DEVICE alone.

Usage: python -m benchmarks.host_path [f16|f32] [WORK_FOLDER]
with PyTorch and the package clarion on the path.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import clarion
from benchmarks.accuracy import TOLERANCES, require_close
from benchmarks.inputs import Inputs
from benchmarks.store import ModelFiles
from benchmarks.timing import device_milliseconds, lock, median_milliseconds

REQUESTS = 2000


def serve(model: clarion.Model, inputs: Inputs, threads: int) -> tuple[float, list[Inputs]]:
    """The milliseconds for each request, and all results."""
    with ThreadPoolExecutor(threads) as pool, lock("device"):
        start = time.perf_counter()
        shares = list(
            pool.map(lambda _: [model.run(inputs) for _ in range(REQUESTS // threads)], range(threads))
        )
        elapsed = time.perf_counter() - start
    return 1000 * elapsed / REQUESTS, [result for share in shares for result in share]


def measure(files: ModelFiles, precision: str, batch: int) -> None:
    image, reference = np.load(files.inputs(batch)["image"]), np.load(files.reference(batch))
    model = clarion.Model(files.onnx, precision=precision, shapes={"image": image.shape})
    [program] = model.programs
    pinned_image = program.engine.pinned_array(image.shape, image.dtype)
    pinned_image[...] = image
    pinned_output = program.engine.pinned_array(reference.shape, reference.dtype)
    calls: dict[str, Callable[[], Inputs]] = {
        "ordinary arrays": lambda: model.run(image=image),
        "pinned arrays": lambda: model.run({"image": pinned_image}, {"output": pinned_output}),
    }
    alone = device_milliseconds(program, {"image": image})
    print(f"{program.engine.device.name}, batch {batch}: {alone:.3f} ms on the device")
    for kind, call in calls.items():
        require_close(call()["output"], reference, TOLERANCES[precision])
        with lock("device"):
            whole = median_milliseconds(call)
        print(f"batch {batch}, {kind}: {whole:.3f} ms, {whole / alone:.2f} x", flush=True)
    for threads in [4, 1, 4, 8] if batch == 1 else []:  # The first round makes the networks.
        each, results = serve(model, {"image": image}, threads)
        for result in results:
            require_close(result["output"], reference, TOLERANCES[precision])
        print(f"batch 1, {threads} threads: {each:.3f} ms a request, {alone / each:.2f} of the device's rate")


def main(precision: str = "f16", work_folder: str = "build/benchmarks/work") -> None:
    files = ModelFiles(Path(work_folder), "resnet50")
    files.export(1, 64)
    for batch in (1, 64):
        measure(files, precision, batch)


if __name__ == "__main__":
    main(*sys.argv[1:])
