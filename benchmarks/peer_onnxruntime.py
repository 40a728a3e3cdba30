"""Times a workload on ONNX Runtime's CPU provider.

Usage: python3 -m benchmarks.peer_onnxruntime WORKLOAD MODEL.onnx
"""

import sys

import onnxruntime

from benchmarks.timing import time_in_turn
from benchmarks.workloads import parse_workload


def main(workload: str, model_path: str) -> None:
    session = onnxruntime.InferenceSession(model_path, providers=["CPUExecutionProvider"])
    inputs = parse_workload(workload).inputs()
    time_in_turn({"onnxruntime": lambda: session.run(None, inputs)}, {"version": onnxruntime.__version__})


if __name__ == "__main__":
    main(*sys.argv[1:])
