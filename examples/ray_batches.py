"""Batch inference on Ray Data, with one actor for each device.

The model has one input, whose first axis is the batch. Without RAY_ADDRESS, this starts a cluster of its own.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

import clarion

Batch = dict[str, NDArray[Any]]


class Predictor:
    """An actor. Its copy of the model compiles for its own machine's device, on the first batch."""

    def __init__(self, model: clarion.Model) -> None:
        self.model = model
        (self.input,) = model.topology.inputs

    def __call__(self, batch: Batch) -> Batch:
        first_output, *_ = self.model.run({self.input: batch["data"]}).values()
        return {"row": batch["row"], "result": first_output}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("input", type=Path, help="an .npy file with one item in each row")
    parser.add_argument("output", type=Path, help="the .npy file to write")
    parser.add_argument("--actors", type=int, default=1, help="as many as the cluster has devices")
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--gpus", action="store_true", help="has Ray give each actor a GPU of its own")
    arguments = parser.parse_args()

    model, items = clarion.Model(arguments.model, "gpu" if arguments.gpus else ""), np.load(arguments.input)
    if "RAY_ADDRESS" not in os.environ:
        ray.init(address="local", num_cpus=arguments.actors + 1, include_dashboard=False)
    blocks = max(len(items) // arguments.batch_size, 1)
    dataset = ray.data.from_items(
        [{"row": row, "data": item} for row, item in enumerate(items)], override_num_blocks=blocks
    )
    results = dataset.map_batches(
        Predictor,
        fn_constructor_args=(model,),
        batch_size=arguments.batch_size,
        compute=ray.data.ActorPoolStrategy(size=arguments.actors),
        num_gpus=int(arguments.gpus),
    )
    by_row = {record["row"]: record["result"] for record in results.iter_rows()}
    np.save(arguments.output, np.stack([by_row[row] for row in range(len(items))]))


if __name__ == "__main__":
    main()
