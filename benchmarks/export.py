"""Writes a model as ONNX, and its inputs and f32 references at some batch sizes.

Usage: python3 -m benchmarks.export WORK_FOLDER MODEL torchscript|dynamo BATCH...
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.accuracy import TOLERANCES, require_distinct_items
from benchmarks.inputs import Array, Inputs, batch_of
from benchmarks.networks import allow_tf32, build_network
from benchmarks.store import ModelFiles
from benchmarks.workloads import MODELS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def arguments_of(inputs: Inputs) -> tuple[torch.Tensor, ...]:
    return tuple(torch.from_numpy(array).to(DEVICE) for array in inputs.values())


def write_onnx(network: nn.Module, files: ModelFiles, batch: int) -> None:
    options: dict[str, object]
    if files.fixes_batch:
        example = batch_of(MODELS[files.model], batch)
        arguments = arguments_of(example)
        options = {"dynamo": False, "opset_version": 17}
    elif files.exporter == "dynamo":
        example = batch_of(MODELS[files.model], 2)  # This exporter takes a size of 1 for a constant.
        shapes = torch.export.ShapesCollection()
        arguments = arguments_of(example)
        for argument in arguments:
            shapes[argument] = {0: "batch"}
        options = {"dynamo": True, "dynamic_shapes": shapes.dynamic_shapes(network, arguments)}
    else:
        example = batch_of(MODELS[files.model], 1)
        arguments = arguments_of(example)
        axes = {name: {0: "batch"} for name in [*example, "output"]}
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    partial = files.onnx.with_suffix(".partial")
    torch.onnx.export(
        network,
        arguments,
        str(partial),
        input_names=list(example),
        output_names=["output"],
        external_data=False,
        **options,
    )
    partial.rename(files.onnx_for(batch))


def compute_reference(network: nn.Module, inputs: Inputs) -> Array:
    """Raises if the inputs or the weights would make a poor check in f16."""
    allow_tf32(False)
    peaks = []

    def record_peak(_layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, torch.Tensor) and output.is_floating_point():
            peaks.append(torch.linalg.vector_norm(output, torch.inf))

    with torch.nn.modules.module.register_module_forward_hook(record_peak):
        output = network(*arguments_of(inputs))
    peak = torch.stack(peaks).max().item()
    if not peak < torch.finfo(torch.float16).max:
        raise ValueError(f"an activation of {peak:.3g} is beyond the range of f16")
    reference: Array = output.cpu().numpy()
    require_distinct_items(reference, TOLERANCES["f16"])
    return reference


def write_batch(files: ModelFiles, batch: int, inputs: Inputs, reference: Array) -> None:
    files.input_folder(batch).mkdir(parents=True, exist_ok=True)
    for name, array in inputs.items():
        np.save(files.input_folder(batch) / f"{name}.npy", array[:batch])
    partial = files.reference(batch).with_name("partial.npy")
    np.save(partial, reference[:batch])
    partial.rename(files.reference(batch))


def export(files: ModelFiles, batches: list[int]) -> None:
    """Writes whichever of the files are missing."""
    files.discard_if_stale()
    network = build_network(files.model).to(DEVICE)
    with torch.no_grad():
        for batch in batches:
            if not files.onnx_for(batch).exists():
                write_onnx(network, files, batch)
        if missing := [batch for batch in batches if not files.reference(batch).exists()]:
            inputs = batch_of(MODELS[files.model], max(2, *missing))
            reference = compute_reference(network, inputs)
            for batch in missing:
                write_batch(files, batch, inputs, reference)


if __name__ == "__main__":
    work_folder, model, exporter, *batches = sys.argv[1:]
    export(ModelFiles(Path(work_folder), model, exporter), [int(batch) for batch in batches])
