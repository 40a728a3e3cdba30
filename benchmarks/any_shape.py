"""Measures a model whose sizes are all symbolic against programs pinned to them, on CLARION_DEVICE.

Usage: python -m benchmarks.any_shape [bert|resnet50|unet] [f16|f32] [SHAPES]
with PyTorch and the package clarion on the path. Each shape takes two builds; the default is two shapes.
"""

import fcntl
import functools
import math
import random
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

import clarion
from benchmarks.accuracy import TOLERANCES, require_close
from benchmarks.export import DEVICE, arguments_of
from benchmarks.inputs import Inputs, batch_of, image, sentence
from benchmarks.networks import allow_tf32, build_network
from benchmarks.timing import device_milliseconds, lock

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Family:
    axes: dict[int, str]
    inputs: Callable[..., Inputs]
    draw: Callable[[random.Random], Sizes]
    drawn: int
    timed: list[Sizes]


def between(chance: random.Random, low: int, high: int) -> int:
    """Each octave is as likely as any other."""
    return round(low * math.pow(high / low, chance.random()))


FAMILIES = {
    "bert": Family(
        {0: "batch", 1: "length"},
        lambda batch, length: batch_of(sentence(length), batch),
        lambda chance: (between(chance, 1, 32), between(chance, 8, 512)),
        200,
        [(1, 128), (32, 128), (5, 333), (1, 8), (32, 512), (3, 77), (16, 256), (2, 511), (8, 64), (31, 9)],
    ),
    "resnet50": Family(
        {0: "batch", 2: "height", 3: "width"},
        lambda batch, height, width: batch_of(image(3, height, width), batch),
        lambda chance: (between(chance, 1, 16), between(chance, 64, 1024), between(chance, 64, 1024)),
        20,
        [
            (1, 224, 224),
            (64, 224, 224),
            (7, 231, 333),
            (1, 64, 64),
            (2, 1024, 768),
            (16, 127, 129),
            (1, 480, 640),
            (4, 224, 224),
            (1, 97, 301),
            (32, 160, 160),
        ],
    ),
    "unet": Family(
        {2: "height", 3: "width"},
        lambda height, width: batch_of(image(9, height, width), 1),
        lambda chance: (16 * between(chance, 4, 135), 16 * between(chance, 4, 240)),
        20,
        [
            (1088, 1920),
            (256, 256),
            (720, 1296),
            (64, 64),
            (2160, 3840),
            (208, 1008),
            (512, 512),
            (480, 848),
            (144, 176),
            (1440, 2560),
        ],
    ),
}


def distinct_shapes(family: Family) -> list[Sizes]:
    """One for the first result, and those that follow it. None of them is timed."""
    chance = random.Random(0)
    drawn: list[Sizes] = []
    while len(drawn) <= family.drawn:
        if (sizes := family.draw(chance)) not in drawn + family.timed:
            drawn.append(sizes)
    return drawn


def export(network: torch.nn.Module, family: Family) -> clarion.Topology:
    example = family.inputs(*family.timed[0])
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        axes = dict.fromkeys(example, family.axes)
        names = {"input_names": list(example), "output_names": ["output"]}
        torch.onnx.export(
            network, arguments_of(example), path, dynamo=False, opset_version=17, dynamic_axes=axes, **names
        )
        return clarion.load_onnx(path)


def main(name: str = "bert", precision: str = "f16", shapes: str = "2") -> None:
    torch.set_grad_enabled(False)
    family, network = FAMILIES[name], build_network(name).to(DEVICE)
    topology = export(network, family)
    allow_tf32(False)

    def check(run: Callable[[Inputs], Inputs], inputs: Inputs) -> None:
        with lock("device", fcntl.LOCK_SH):
            result, reference = run(inputs)["output"], network(*arguments_of(inputs)).cpu().numpy()
        require_close(result, reference, TOLERANCES[precision])

    def time_checked(program: clarion.Program, inputs: Inputs) -> float:
        check(clarion.Network(program).run, inputs)
        return device_milliseconds(program, inputs)

    builds: list[int] = []
    model = clarion.Model(
        topology, precision=precision, on_build_progress=lambda done, _: builds.append(done)
    )
    first, *others = distinct_shapes(family)
    began = time.perf_counter()
    [program] = model.programs
    weights = program.engine.statistics.allocated_bytes
    model.run(family.inputs(*first))
    print(f"{name} on {program.engine.device.name}: first result in {time.perf_counter() - began:.1f} s")
    builds.clear()
    for sizes in others:
        check(model.run, family.inputs(*sizes))
    print(f"{name}: {len(others)} new shapes are right, and the caller waited for {builds.count(0)} builds")
    del model
    program.wait_for_schedules()
    print(f"{name}: the background builds ended after {time.perf_counter() - began:.1f} s", flush=True)

    # Each timing ends long before the build that it starts.
    timed = {sizes: family.inputs(*sizes) for sizes in family.timed[: int(shapes)]}
    first_seen = {sizes: time_checked(program, inputs) for sizes, inputs in timed.items()}

    engine = clarion.Engine()
    compile_for = functools.partial(clarion.Program, engine, topology, precision=precision)
    general = compile_for(disabled_optimizations=["single_item"])
    pinned = {
        sizes: compile_for(shapes={port: array.shape for port, array in inputs.items()})
        for sizes, inputs in timed.items()
    }
    program.wait_for_schedules()
    for sizes, inputs in timed.items():
        best, cold, back = (time_checked(each, inputs) for each in (pinned[sizes], general, program))
        new = first_seen[sizes]
        ratios = f"general {cold / best:.2f} x, first seen {new / best:.2f} x, come back {back / best:.2f} x"
        print(f"{name} {sizes}: pinned {best:.3f} ms, {ratios}", flush=True)
    growth = program.engine.statistics.allocated_bytes / weights
    print(f"{name}: {program.wait_for_schedules()} pinned schedules, {growth:.3f} x the weights' memory")


if __name__ == "__main__":
    main(*sys.argv[1:])
