"""Measures what a new batch size and length cost the host, with all-MiniLM-L6-v2 on CLARION_DEVICE.

Usage: python -m benchmarks.new_shapes    with the package clarion on the path.
"""

import random
import time

import numpy as np
from huggingface_hub import hf_hub_download

import clarion

BATCHES = range(1, 6)
LENGTHS = range(2, 42, 2)


def host_milliseconds(network: clarion.Network, tokens: clarion.Memory) -> float:
    """This thread's processor time for binding the inputs and enqueuing one run."""
    names = list(network.program.inputs)
    start = time.thread_time()
    for name in names:
        network.set_input(name, tokens)
    done = network.execute()
    elapsed = time.thread_time() - start
    done.wait(asleep=True)
    return 1000 * elapsed


def main() -> None:
    engine = clarion.Engine()
    topology = clarion.load_onnx(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    network = clarion.Network(clarion.Program(engine, topology))
    inputs = [
        clarion.Memory.upload(engine, np.ones((batch, length), np.int64))
        for batch in BATCHES
        for length in LENGTHS
    ]
    host_milliseconds(network, inputs[-1])
    warm = engine.statistics

    random.Random(0).shuffle(inputs)
    new, repeated = np.transpose(
        [[host_milliseconds(network, tokens) for _ in range(2)] for tokens in inputs]
    )
    print(f"{engine.device.name}, {len(inputs)} shapes")
    for kind, times in {"new shape": new, "same shape again": repeated, "difference": new - repeated}.items():
        print(f"{kind}: median {np.median(times):.2f} ms, largest {times.max():.2f} ms")
    print(f"builds: {engine.statistics.builds - warm.builds}")
    print(f"growth: {engine.statistics.allocated_bytes - warm.allocated_bytes} bytes")


if __name__ == "__main__":
    main()
