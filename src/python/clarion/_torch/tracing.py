"""Turns Dynamo's graph into one without side effects, in the ATen operators that the ONNX exporter takes.

AOTAutograd does that, and afterwards applies the graph's changes to its inputs and restores their aliases.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext
from torch.export import exported_program
from torch.onnx._internal.exporter import _decomp

from clarion._torch.decompositions import DECOMPOSITIONS
from clarion._torch.exporting import NOT_FAITHFUL, first_line, registry
from clarion._torch.nodes import Operator, formula_of, has_constant_shape, value_of

aten = torch.ops.aten


class Refused(Exception):  # noqa: N818
    """The whole graph must stay with PyTorch."""


class Retrace(Exception):  # noqa: N818
    """Asks for the graph again, with some operators spelt in simpler ones, and others left as they are."""

    def __init__(self, *, decompose: Collection[Operator] = (), keep: Collection[Operator] = ()) -> None:
        self.decompose, self.keep = set(decompose), set(keep)


class Trace(NamedTuple):
    module: fx.GraphModule
    weights: set[fx.Node]  # Parameters, buffers and constants that the graph does not change.
    changes_inputs: bool
    decomposable: Collection[Operator]  # What `Retrace` can still ask for.
    keepable: Collection[Operator]


@functools.cache
def _exported_operators() -> frozenset[Operator]:
    return frozenset(_decomp.get_onnx_implemented_overloads(registry())) - NOT_FAITHFUL - set(DECOMPOSITIONS)


@functools.cache
def _decompositions() -> dict[Operator, Callable[..., Any]]:
    """All but those of random operators, which would then draw other numbers."""
    table = _decomp.create_onnx_friendly_decomposition_table(set()) | DECOMPOSITIONS
    del table[aten.lift_fresh.default]  # It is how tracing learns of a constant.
    del table[aten.diagonal_scatter.default]  # Its decomposition has side effects.
    return {
        operator: function
        for operator, function in table.items()
        if torch.Tag.nondeterministic_seeded not in operator.tags or operator._can_decompose()
    }


def _placement(tensor: torch.Tensor) -> list[object]:
    steps = [
        stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if formula_of(size) != 1
    ]
    return list(map(formula_of, (tensor.dim(), tensor.storage_offset(), *tensor.shape, *steps)))


def _tidy(graph: fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        graph.erase_node(node)
    # Pooling in channels-last gives new strides to axes of size 1, which moves nothing.
    for node in graph.find_nodes(op="call_function", target=aten.as_strided.default):
        if _placement(value_of(node)) == _placement(value_of(node.args[0])):
            node.replace_all_uses_with(node.args[0])
    graph.eliminate_dead_code()


def _describe(module: fx.GraphModule, decomposable: set[Operator], keepable: set[Operator]) -> Trace:
    facts = TracingContext.get().fw_metadata
    inputs = module.graph.find_nodes(op="placeholder")[len(facts.tokens) :]
    lasting = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    candidates = [node for index, node in enumerate(inputs) if index in lasting]
    weights = set(filter(has_constant_shape, candidates + module.graph.find_nodes(op="get_attr")))
    return Trace(module, weights, bool(facts.mutated_inp_runtime_indices), decomposable, keepable)


def compile_traced(
    module: fx.GraphModule, example_inputs: Sequence[Any], compile_aten: Callable[[Trace], Callable[..., Any]]
) -> Callable[..., Any]:
    decomposable = _decompositions().keys() & _exported_operators()
    decomposed = _decompositions().keys() - decomposable
    is_traced = False

    def for_inference(traced: fx.GraphModule, _inputs: object) -> Any:
        nonlocal is_traced
        is_traced = True
        _tidy(traced.graph)
        return make_boxed_func(compile_aten(_describe(traced, decomposable, decomposed)))

    def for_training(*_arguments: object) -> None:
        raise Refused("it records gradients of its own")

    while True:
        table = {operator: _decompositions()[operator] for operator in decomposed}
        # As in torch.export, so that linear layers, attention and resizing arrive whole.
        composite, table = exported_program._split_decomp_table_to_cia_and_python_decomp(table)
        trace = aot_autograd(inference_compiler=for_inference, fw_compiler=for_training, decompositions=table)
        try:
            with exported_program._override_composite_implicit_decomp(composite):
                compiled: Callable[..., Any] = trace(module, example_inputs)
                return compiled
        except Retrace as request:
            decomposable -= request.decompose
            decomposed = (decomposed | request.decompose) - request.keep
            is_traced = False
        except Exception as error:
            if is_traced or isinstance(error, Refused | RestartAnalysis):
                raise
            raise Refused(f"it cannot be traced: {first_line(error)}") from error
