"""Times a workload in PyTorch on CUDA, at its best: channels-last, batch norm folded, cuDNN's autotuner.

Usage: python3 -m benchmarks.peer_torch WORKLOAD PRECISION eager|graph|compile...
"""

import functools
import os
import sys
import traceback
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import nn

from benchmarks.networks import allow_tf32, build_network
from benchmarks.timing import lock, time_in_turn
from benchmarks.workloads import parse_workload

Run = Callable[[], object]


def fold_batch_norms(network: nn.Module) -> nn.Module:
    """In these models a batch norm is registered right after the convolution that feeds it."""
    for parent in list(network.modules()):
        for (name, layer), (next_name, next_layer) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(next_layer, nn.BatchNorm2d):
                setattr(parent, name, nn.utils.fuse_conv_bn_eval(layer, next_layer))
                setattr(parent, next_name, nn.Identity())
    return network


def to_device(tensor: torch.Tensor, element: torch.dtype) -> torch.Tensor:
    tensor = tensor.to("cuda", element if tensor.is_floating_point() else tensor.dtype)
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor


def load_libraries(element: torch.dtype) -> None:
    """The first call into cuDNN and cuBLAS takes seconds, which need not be spent holding a lock."""
    image = to_device(torch.ones(8, 8, 8, 8), element)
    nn.functional.conv2d(image, image)
    torch.matmul(image, image)
    torch.cuda.synchronize()


def peak_bytes(run: Run) -> int:
    torch.cuda.reset_peak_memory_stats()
    run()
    return int(torch.cuda.max_memory_allocated())


def as_cuda_graph(run: Run) -> Run:
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side_stream):
        run()
    replay: Run = graph.replay
    return replay


def synchronised(run: Run) -> Run:
    return lambda: (run(), torch.cuda.synchronize())


def compiled(network: nn.Module) -> nn.Module:
    from torch._inductor import config

    config.freezing = True
    return torch.compile(network, dynamic=False)


def main(workload_name: str, precision: str, *modes: str) -> None:
    workload = parse_workload(workload_name)
    element = {"f16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)
    torch.set_grad_enabled(False)
    allow_tf32(precision == "tf32")
    network = fold_batch_norms(build_network(workload.model))
    network = network.to("cuda", element, memory_format=torch.channels_last)
    inputs = [to_device(torch.from_numpy(array), element) for array in workload.inputs().values()]

    def eager() -> object:
        return network(*inputs)

    load_libraries(element)
    torch.backends.cudnn.benchmark = True
    with lock("autotuner"):  # Autotuners that ran at once would mislead each other.
        synchronised(eager)()
    eager_bytes = peak_bytes(eager)

    runs: dict[str, Run] = {}
    failures = []
    kept = []  # A captured graph holds only the addresses of a compiled model's frozen weights.
    for mode in modes:
        try:
            model = compiled(network) if mode == "compile" else network
            kept.append(model)
            run = functools.partial(model, *inputs)
            runs[mode] = synchronised(run if mode == "eager" else as_cuda_graph(run))
        except Exception as error:  # The other modes' figures are still worth having.
            traceback.print_exc()
            failures.append(f"PyTorch's {mode} mode: {error!r:.300}")
    torch.cuda.synchronize()

    facts = {"device": torch.cuda.get_device_name(), "version": torch.__version__}
    time_in_turn(runs, {**facts, "eager_bytes": eager_bytes, "failures": failures})


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # PyTorch takes seconds to shut down, while the next workload waits for its turn.
