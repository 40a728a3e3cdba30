"""The command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy import TOLERANCES
from benchmarks.processes import ROOT
from benchmarks.workloads import GROUPS, MODELS, Workload, parse_workloads

TORCH_MODES = ["eager", "graph", "compile"]
# Each of these reads the export, and is timed from host to host, as Clarion then is too.
ONNX_PEERS = ["onnxruntime", "opencv"]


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
    at_once: int
    keep_peers: Path | None
    output_dir: Path
    work_dir: Path
    runner: Path
    baseline: Path | None
    runner_flags: list[str]

    @property
    def has_onnx_peer(self) -> bool:
        return any(peer in ONNX_PEERS for peer in self.peers)

    @property
    def environment(self) -> dict[str, str]:
        """Where only PoCL's ICD file is installed, the loader does not find NVIDIA's driver unaided."""
        if not is_nvidia(self.device):
            return {}
        return {
            "OCL_ICD_FILENAMES": "libnvidia-opencl.so.1",
            "OPENCV_OPENCL_RUNTIME": "libOpenCL.so.1",
            "OPENCV_OPENCL_DEVICE": ":GPU:",
            "OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES": "1",
        }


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
    add(
        "--peers",
        help=f"none, one of {','.join(ONNX_PEERS)}, or some of {','.join(TORCH_MODES)} "
        "(default: all three; on cpu, onnxruntime)",
    )
    add("--exporter", choices=["torchscript", "dynamo"], default="torchscript")
    add("--profile", action="store_true", help="gather each workload's profile into profile.txt")
    add("--symbolic-batch", action="store_true", help="compile for any batch size instead of pinning it")
    add("--timeout", type=float, default=240, help="seconds for each step of each process (default: 240)")
    add("--at-once", type=int, default=16, help="workloads that are prepared together (default: 16)")
    add("--keep-peers", type=absolute_path, help="an earlier results.json, for its times of PyTorch")
    add("--output-dir", type=absolute_path, default=ROOT / "build/benchmarks/results")
    add("--work-dir", type=absolute_path, default=ROOT / "build/benchmarks/work", help="keeps the exports")
    add("--runner", type=absolute_path, default=ROOT / "build/release/bin/clarion_benchmark")
    add("--baseline", type=absolute_path, help="another build's runner, to be the only peer")
    add("runner_flags", nargs="*", metavar="-- FLAG", help="passed on to the runner")
    return parser


def parse_options() -> Options:
    parser = make_parser()
    arguments = parser.parse_args()
    on_cpu = arguments.device == "cpu"
    arguments.precision = arguments.precision or ("f32" if on_cpu else "f16")

    peers = (arguments.peers or ("onnxruntime" if on_cpu else ",".join(TORCH_MODES))).split(",")
    if not set(peers) <= set(TORCH_MODES) and ",".join(peers) not in ["none", *ONNX_PEERS]:
        parser.error(f"--peers takes none, one of {','.join(ONNX_PEERS)}, or some of {','.join(TORCH_MODES)}")
    arguments.peers = [peer for peer in TORCH_MODES + ONNX_PEERS if peer in peers]
    if arguments.baseline:
        arguments.peers = ["baseline"]

    if arguments.keep_peers and not (arguments.peers and set(arguments.peers) <= set(TORCH_MODES)):
        parser.error("--keep-peers keeps PyTorch's times, so the peers must be its modes")
    if arguments.at_once < 1:
        parser.error("--at-once must be at least 1")

    try:
        arguments.workloads = parse_workloads(arguments.workloads)
    except ValueError as error:
        parser.error(str(error))
    if not arguments.runner.is_file():
        parser.error(f"{arguments.runner} is missing; build the CMake target clarion_benchmark")
    return Options(**vars(arguments))
