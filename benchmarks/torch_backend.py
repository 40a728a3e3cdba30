"""Times `torch.compile(backend="clarion")` on CLARION_DEVICE, from CPU tensors to CPU tensors.

Beside it are `Model.run` on the same graph and, where PyTorch has CUDA, the back end with CUDA tensors and
`torch.compile(mode="reduce-overhead")` with its copies. Each side is a process, and they compile at once.

Usage: python3 -m benchmarks.torch_backend [--precision f16] [WORKLOAD...]    with clarion on the path.
"""

import argparse
import multiprocessing
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

from benchmarks.accuracy import TOLERANCES, require_close
from benchmarks.timing import lock, median_milliseconds
from benchmarks.workloads import parse_workload

Runs = dict[str, Callable[[], Any]]
ROUNDS = 3
PATIENCE_SECONDS = 900


def clarion_runs(network: Any, inputs: list[Any], precision: str) -> Runs:
    import torch

    import clarion

    warnings.filterwarnings("error", "Clarion")
    model = torch.compile(network, backend="clarion", options={"precision": precision}, dynamic=False)
    with mock.patch.object(clarion.Model, "run", autospec=True, side_effect=clarion.Model.run) as spy:
        model(*inputs)
    [((inner, arrays), _)] = spy.call_args_list
    print(f"Clarion's device: {inner.programs[0].engine.device.name}", flush=True)
    runs: Runs = {
        "Clarion, CPU tensors": lambda: model(*inputs),
        "Model.run": lambda: torch.from_numpy(*inner.run(arrays).values()),
    }
    return runs


def clarion_cuda_runs(network: Any, inputs: list[Any], precision: str) -> Runs:
    import torch

    warnings.filterwarnings("error", "Clarion")
    model = torch.compile(network.cuda(), backend="clarion", options={"precision": precision}, dynamic=False)
    on_card = [each.cuda() for each in inputs]
    return {"Clarion, CUDA tensors": lambda: (model(*on_card), torch.cuda.synchronize())[0]}


def pytorch_runs(network: Any, inputs: list[Any], precision: str) -> Runs:
    """Its CPU tensors have the narrow type already, and its images are channels-last on the card."""
    import torch

    from benchmarks.peer_torch import to_device

    element = {"f16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)
    torch.backends.cudnn.benchmark = True
    model = torch.compile(
        network.to("cuda", element, memory_format=torch.channels_last), mode="reduce-overhead"
    )
    narrow = [to_device(each, element).cpu() for each in inputs]
    return {"reduce-overhead, CPU tensors": lambda: model(*(each.cuda() for each in narrow)).cpu()}


def measure(side: Callable[..., Runs], name: str, precision: str, all_ready: Any) -> dict[str, float]:
    try:
        import torch

        from benchmarks.networks import build_network

        torch.set_grad_enabled(False)
        workload = parse_workload(name)
        network = build_network(workload.model)
        inputs = [torch.from_numpy(array) for array in workload.inputs().values()]
        reference = network(*inputs).numpy()
        runs = side(network, inputs, precision)
        for run in [*runs.values()] * 3:
            require_close(run().float().cpu().numpy(), reference, TOLERANCES[precision])
    finally:
        all_ready.wait(PATIENCE_SECONDS)
    with lock("device"):
        rounds = [{mode: median_milliseconds(run) for mode, run in runs.items()} for _ in range(ROUNDS)]
    return {mode: sorted(times[mode] for times in rounds)[ROUNDS // 2] for mode in runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["resnet50-1", "bert-1"])
    parser.add_argument("--precision", default="f16", choices=TOLERANCES)
    arguments = parser.parse_args()
    import torch

    sides = [clarion_runs, clarion_cuda_runs, pytorch_runs] if torch.cuda.is_available() else [clarion_runs]
    jobs = [(side, name) for name in arguments.workloads for side in sides]
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    context, failures = multiprocessing.get_context("spawn"), []
    with context.Manager() as manager, ProcessPoolExecutor(len(jobs), context) as pool:
        all_ready = manager.Barrier(len(jobs))
        results = [pool.submit(measure, *job, arguments.precision, all_ready) for job in jobs]
        for (_, name), result in zip(jobs, results, strict=True):
            if failure := result.exception():  # The other sides' figures are still worth having.
                failures.append(failure)
                print(f"{name}: {failure!r}")
                continue
            for mode, milliseconds in result.result().items():
                print(f"{name}, {arguments.precision}, {mode}: {milliseconds:.3f} ms", flush=True)
    if failures:
        raise failures[0]


if __name__ == "__main__":
    main()
