"""Calls that need gradients. Clarion computes the results, and `backward` has PyTorch run the graph again."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx

from clarion._torch.nodes import base_of, is_random, tensors_of
from clarion._torch.tracing import Refused, Trace


def _has_gradient(node: object) -> bool:
    return bool(getattr(getattr(node, "meta", {}).get("example_value"), "requires_grad", False))


def _results(module: fx.GraphModule) -> list[Any]:
    return list(module.graph.output_node().args[0])


def are_needed(module: fx.GraphModule) -> bool:
    """For one of Dynamo's graphs, which is valid only for the present modes of autograd."""
    may_record = torch.is_grad_enabled() or _mode_switches(module)
    return bool(may_record) and any(map(_has_gradient, _results(module)))


def _mode_switches(module: fx.GraphModule) -> list[bool]:
    return [node.args[0] for node in module.graph.nodes if node.target is torch._C._set_grad_enabled]


def _refusal(reason: str) -> Refused:
    return Refused(
        f"the call needs gradients, and it {reason}. For inference, use eval() and torch.no_grad()"
    )


def require_repeatable(trace: Trace) -> None:
    """A second run must give the same results, and each of those must have a history of its own."""
    graph = trace.module.graph
    if trace.changes_inputs:
        raise _refusal("changes a tensor in place")
    if any(map(is_random, graph.nodes)):
        raise _refusal("draws random numbers")
    bases = [base_of(node) for node in graph.output_node().all_input_nodes if tensors_of(node)]
    if len(set(bases)) < len(bases) or any(base.op == "placeholder" for base in bases):
        raise _refusal("gives tensors that share their memory")


def attach(module: fx.GraphModule, compile_module: Callable[[], Callable[..., Any]]) -> Callable[..., Any]:
    if not torch.is_grad_enabled() or _mode_switches(module)[-1:] == [False]:
        raise _refusal("switches them on or off")
    is_differentiable = list(map(_has_gradient, _results(module)))
    casts = {
        kind: torch.get_autocast_dtype(kind) for kind in ("cpu", "cuda") if torch.is_autocast_enabled(kind)
    }
    with _inputs_detached(module):
        compiled = compile_module()

    class Clarion(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *arguments: Any) -> tuple[Any, ...]:
            context.save_for_backward(*(each if torch.is_tensor(each) else None for each in arguments))
            context.numbers = [None if torch.is_tensor(each) else each for each in arguments]
            context.set_materialize_grads(False)
            # Autograd forbids changing a view that a function made.
            results = [each.detach() if torch.is_tensor(each) else each for each in compiled(*arguments)]
            others = (each for each, has in zip(results, is_differentiable, strict=True) if not has)
            context.mark_non_differentiable(*filter(torch.is_tensor, others))
            return tuple(results)

        @staticmethod
        def backward(context: Any, *given: Any) -> tuple[Any, ...]:
            with contextlib.ExitStack() as modes:
                modes.enter_context(torch.enable_grad())
                for kind in ("cpu", "cuda"):
                    modes.enter_context(torch.autocast(kind, casts.get(kind), kind in casts))
                # Through views, gradients stop here even if one argument was computed from another.
                arguments = [
                    number if tensor is None else tensor.view_as(tensor)
                    for tensor, number in zip(context.saved_tensors, context.numbers, strict=True)
                ]
                results = module(*arguments)
            pairs = [pair for pair in zip(results, given, strict=True) if pair[1] is not None]
            wanted = [each for each, needs in zip(arguments, context.needs_input_grad, strict=True) if needs]
            outputs, seeds = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
            found = iter(
                torch.autograd.grad(
                    outputs, wanted, seeds, allow_unused=True, create_graph=torch.is_grad_enabled()
                )
            )
            return tuple(next(found) if needs else None for needs in context.needs_input_grad)

    apply: Callable[..., Any] = Clarion.apply
    return lambda *arguments: apply(*arguments)


@contextlib.contextmanager
def _inputs_detached(module: fx.GraphModule) -> Iterator[None]:
    """Meanwhile the graph is one for inference."""
    graph, detached = module.graph, []
    inputs = graph.find_nodes(op="placeholder")
    for node in filter(_has_gradient, inputs):
        with graph.inserting_after(inputs[-1]):
            detached.append(alias := graph.call_method("detach", (node,)))
        node.replace_all_uses_with(alias, lambda user: user not in detached)
    module.recompile()
    try:
        yield
    finally:
        for alias in detached:
            alias.replace_all_uses_with(alias.args[0])
            graph.erase_node(alias)
        module.recompile()
