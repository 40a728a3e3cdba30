"""Times how soon Ctrl-C and `terminate` end endless work on CLARION_DEVICE, and a forked child's error.

Usage: python -m benchmarks.stopping    with onnx, onnxruntime and clarion on the path.
"""

import functools
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime

import clarion
import clarion.ort

LOOP = """<ir_version: 10, opset_import: ["": 17]> loop (int64 count, float[1] x) => (float[1] y) {
    y = Loop(count, "", x) <body = step (int64 index, bool goes, float[1] a) => (bool goes_on, float[1] b) {
        goes_on = Identity(goes)
        b = Neg(a)
    }>
}"""
SHORT, ENDLESS = ({"count": np.array(count), "x": np.ones(1, np.float32)} for count in (3, 1 << 62))
MOMENTS = (0.21, 0.33, 0.47, 0.59, 0.72)


def seconds_to_stop(work: Callable[[], object], stop: Callable[[], object], moment: float) -> float:
    threading.Timer(moment, stop).start()
    start = time.perf_counter()
    try:
        work()
    except (KeyboardInterrupt, onnxruntime.capi.onnxruntime_pybind11_state.Fail):
        return time.perf_counter() - start - moment
    raise RuntimeError("the work ended by itself")


def seconds_to_terminate(session: onnxruntime.InferenceSession, moment: float) -> float:
    options = onnxruntime.RunOptions()
    options.log_severity_level = 4
    return seconds_to_stop(
        lambda: session.run(None, ENDLESS, options), lambda: setattr(options, "terminate", True), moment
    )


def seconds_to_fail_in_a_child(model: clarion.Model) -> float:
    start = time.perf_counter()
    if (child := os.fork()) == 0:
        try:
            model.run(SHORT)
        except clarion.Error:
            os._exit(0)
        os._exit(1)
    if os.waitpid(child, 0)[1] != 0:
        raise RuntimeError("the child got no error")
    return time.perf_counter() - start


def long_topology() -> clarion.Topology:
    topology = clarion.Topology()
    value = topology.input("x", np.float32, [1, 2])
    for width in range(2, 4000):
        value = topology.add("softmax", topology.add("pad", value, pads_begin=[0, 0], pads_end=[0, width]))
    topology.add_output("y", value)
    return topology


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    press = functools.partial(signal.pthread_kill, threading.get_ident(), signal.SIGINT)
    engine, topology = clarion.Engine(), long_topology()
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(clarion.ort.get_devices()[:1], {})
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(onnx.parser.parse_model(LOOP), path := Path(folder, "model.onnx"))
        model = clarion.Model(path)
        session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    model.run(SHORT)
    session.run(None, SHORT)

    trials: dict[str, Callable[[float], float]] = {
        "Ctrl-C in a loop": lambda moment: seconds_to_stop(lambda: model.run(ENDLESS), press, moment),
        "Ctrl-C in a compilation of 8,000 nodes": lambda moment: seconds_to_stop(
            lambda: clarion.Program(engine, topology), press, moment
        ),
        "Ctrl-C in a wait": lambda moment: seconds_to_stop(clarion.Event(engine).wait, press, moment),
        "terminate in a loop": lambda moment: seconds_to_terminate(session, moment),
        "From fork to the end of a child that runs": lambda _: seconds_to_fail_in_a_child(model),
    }
    print(engine.device.name)
    for name, trial in trials.items():
        print(f"{name}: at most {1000 * max(map(trial, MOMENTS)):.0f} ms", flush=True)


if __name__ == "__main__":
    main()
