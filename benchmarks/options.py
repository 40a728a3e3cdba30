"""The command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy import TOLERANCES
from benchmarks.processes import ROOT
from benchmarks.workloads import GROUPS, MODELS, Workload, parse_workloads

CUDA_PEERS = ["eager", "graph", "compile"]
CPU_PEERS = ["onnxruntime"]


@dataclass(frozen=True)
class Options:
    workloads: list[Workload]
    device: str
    precision: str
    peers: list[str]
    exporter: str
    profile: bool
    symbolic_batch: bool
    timeout: float
    output_dir: Path
    work_dir: Path
    runner: Path
    runner_flags: list[str]


def is_nvidia(device: str) -> bool:
    return "nvidia" in device.lower()


def absolute_path(text: str) -> Path:
    return Path(text).resolve()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 -m benchmarks",
        description="Exports seeded models, checks Clarion's results against PyTorch in f32, and times "
        "Clarion beside its peers.",
    )
    add = parser.add_argument
    add(
        "--workloads",
        default="main",
        help=f"a list of MODEL-BATCH, or of the groups {', '.join(GROUPS)} (default: main); "
        f"the models are {', '.join(MODELS)}",
    )
    add("--device", default="NVIDIA", help="part of the device's name, or cpu (default: NVIDIA)")
    add("--precision", choices=list(TOLERANCES), help="default: f16, but f32 on cpu")
    add("--peers", help=f"none, or some of {','.join(CUDA_PEERS)} (default: all; on cpu, onnxruntime)")
    add("--exporter", choices=["torchscript", "dynamo"], default="torchscript")
    add("--profile", action="store_true", help="gather each workload's profile into profile.txt")
    add("--symbolic-batch", action="store_true", help="compile for any batch size instead of pinning it")
    add("--timeout", type=float, default=240, help="seconds for each step of each process (default: 240)")
    add("--output-dir", type=absolute_path, default=ROOT / "build/benchmarks/results")
    add("--work-dir", type=absolute_path, default=ROOT / "build/benchmarks/work", help="keeps the exports")
    add("--runner", type=absolute_path, default=ROOT / "build/release/bin/clarion_benchmark")
    add("runner_flags", nargs="*", metavar="-- FLAG", help="passed on to the runner")
    return parser


def parse_options() -> Options:
    parser = make_parser()
    arguments = parser.parse_args()
    on_cpu = arguments.device == "cpu"
    arguments.precision = arguments.precision or ("f32" if on_cpu else "f16")

    available = CPU_PEERS if on_cpu else CUDA_PEERS
    peers = (arguments.peers or ",".join(available)).split(",")
    if peers != ["none"] and not set(peers) <= set(available):
        parser.error(f"on this device, --peers takes none or some of {','.join(available)}")
    arguments.peers = [peer for peer in available if peer in peers]

    try:
        arguments.workloads = parse_workloads(arguments.workloads)
    except ValueError as error:
        parser.error(str(error))
    if not arguments.runner.is_file():
        parser.error(f"{arguments.runner} is missing; build the CMake target clarion_benchmark")
    return Options(**vars(arguments))
