"""Times the first result through `clarion.Model` on CLARION_DEVICE, in a new process with all caches empty.

Usage: python -m benchmarks.cold_start WORK_FOLDER PRECISION PACKAGE_FOLDER...
Each package folder holds one build's package clarion, such as build/release/python. They take turns.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.accuracy import TOLERANCES, require_close
from benchmarks.store import ModelFiles

MODELS = ["resnet50", "bert", "efficientnet-b0"]
ROUNDS = 3


def first_result(package: str, files: ModelFiles, precision: str, cache: str) -> float:
    os.environ.update(XDG_CACHE_HOME=cache, POCL_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")
    os.environ.pop("CLARION_CACHE_DIR", None)
    sys.path.insert(0, package)
    import clarion

    inputs = {name: np.load(path) for name, path in files.inputs(1).items()}
    began = time.perf_counter()
    result = clarion.Model(files.onnx, precision=precision).run(inputs)["output"]
    seconds = time.perf_counter() - began
    require_close(result, np.load(files.reference(1)), TOLERANCES[precision])
    return seconds


def in_new_process(package: str, files: ModelFiles, precision: str) -> float:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, context) as pool:
        return pool.submit(first_result, package, files, precision, cache).result()


def main(work_folder: str, precision: str, *packages: str) -> None:
    print(f"Median seconds for {', '.join(packages)}")
    for model in MODELS:
        files = ModelFiles(Path(work_folder), model)
        files.export(1)
        rounds = [[in_new_process(package, files, precision) for package in packages] for _ in range(ROUNDS)]
        medians = (f"{statistics.median(times):.1f}" for times in zip(*rounds, strict=True))
        print(f"| {model} | {' | '.join(medians)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
