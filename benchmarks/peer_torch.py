"""Times a workload in PyTorch on CUDA, at its best: channels-last, batch norm folded, cuDNN's autotuner.

Usage: python3 -m benchmarks.peer_torch WORKLOAD PRECISION eager|graph|compile...
"""

import functools
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import torch
from torch import nn

from benchmarks.networks import allow_tf32, build_network
from benchmarks.seeding import CONVOLUTIONS
from benchmarks.timing import lock, time_in_turn
from benchmarks.workloads import parse_workload

Run = Callable[[], object]
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def fold_batch_norms(network: nn.Module, inputs: list[torch.Tensor]) -> nn.Module:
    """Folds each plain batch norm that, on these inputs, reads a convolution's result just after it."""
    calls = []  # Holding the tensors keeps their identities apart.

    def record(layer: nn.Module, arguments: tuple[object, ...], result: object) -> None:
        calls.append((layer, arguments, result))

    with nn.modules.module.register_module_forward_hook(record):
        network(*inputs)
    names = {layer: name for name, layer in network.named_modules()}
    for (layer, _, result), (norm, arguments, _) in pairwise(calls):
        is_norm = type(norm) in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
        if is_norm and isinstance(layer, CONVOLUTIONS) and arguments[0] is result:
            network.set_submodule(names[layer], nn.utils.fuse_conv_bn_eval(layer, norm))
            network.set_submodule(names[norm], nn.Identity())
    return network


def to_device(tensor: torch.Tensor, element: torch.dtype) -> torch.Tensor:
    tensor = tensor.to("cuda", element if tensor.is_floating_point() else tensor.dtype)
    return tensor.contiguous(memory_format=CHANNELS_LAST.get(tensor.dim(), torch.contiguous_format))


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
    example = list(map(torch.from_numpy, replace(workload, batch=1).inputs().values()))
    network = fold_batch_norms(build_network(workload.model), example).to("cuda", element)
    for parameter in network.parameters():
        parameter.data = to_device(parameter.data, element)
    inputs = [to_device(torch.from_numpy(array), element) for array in workload.inputs().values()]

    def eager() -> object:
        return network(*inputs)

    load_libraries(element)
    torch.backends.cudnn.benchmark = True
    with lock("autotuner"):  # Autotuners that ran at once would mislead each other.
        synchronised(eager)()
    eager_bytes = peak_bytes(eager)

    runs: dict[str, Run] = {}
    refusals = {}
    kept = []  # A captured graph holds only the addresses of a compiled model's frozen weights.
    for mode in modes:
        try:
            model = compiled(network) if mode == "compile" else network
            kept.append(model)
            run = functools.partial(model, *inputs)
            runs[mode] = synchronised(run if mode == "eager" else as_cuda_graph(run))
        except Exception as error:  # The other modes' figures are still worth having.
            traceback.print_exc()
            refusals[mode] = f"{error!r:.300}"
    if not runs:
        sys.exit("no mode runs the model")
    torch.cuda.synchronize()

    facts = {"device": torch.cuda.get_device_name(), "version": torch.__version__}
    time_in_turn(runs, {**facts, "eager_bytes": eager_bytes, "refusals": refusals})


if __name__ == "__main__":
    main(*sys.argv[1:])
