"""Times a workload, from host to host, on the OpenCL back end of OpenCV's DNN module.

Usage: python3 -m benchmarks.peer_opencv WORKLOAD MODEL.onnx
"""

import sys

import cv2

from benchmarks.timing import time_in_turn
from benchmarks.workloads import parse_workload


def main(workload: str, model_path: str) -> None:
    if not cv2.ocl.useOpenCL():
        sys.exit("OpenCV found no OpenCL device")
    # OpenCV 5's default engine ignores the target.
    network = cv2.dnn.readNetFromONNX(model_path, engine=cv2.dnn.ENGINE_CLASSIC)
    network.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)
    inputs = parse_workload(workload).inputs()

    def run() -> object:
        for name, array in inputs.items():
            network.setInput(array, name)
        return network.forward()

    run()
    time_in_turn({"opencv": run}, {"version": cv2.__version__, "device": cv2.ocl.Device.getDefault().name()})


if __name__ == "__main__":
    main(*sys.argv[1:])
