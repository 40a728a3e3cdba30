"""Cuts a traced graph into pieces for Clarion, around the nodes that stay with PyTorch."""

import collections
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import fx

from clarion._torch.exporting import READS_STRIDES, Exported, NotExported, export, mark_origin, objection_to
from clarion._torch.nodes import (
    base_of,
    formula_of,
    is_number,
    is_view,
    memory_order,
    place_of,
    tensors_of,
    value_of,
)
from clarion._torch.tracing import Retrace, Trace

aten = torch.ops.aten

_MOST_REASONS = 10


class _Piece(NamedTuple):
    """`module` takes `inputs` and gives `outputs`, which are nodes of the whole graph."""

    module: fx.GraphModule
    inputs: list[fx.Node]
    outputs: list[fx.Node]
    exported: Exported


class Plan:
    """Starts with all that might run on Clarion, and gives up nodes until every piece can be imported."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._graph = trace, trace.module.graph
        self._calls = [node for node in self._graph.nodes if node.op == "call_function"]
        self._refused = {node: reason for node in self._calls if (reason := objection_to(node))}
        self._reads_strides = any(node.target in READS_STRIDES for node in self._calls)
        while True:
            # PyTorch runs an operator faster than its parts, and the user knows its name.
            names = {str(node.meta.get("original_aten")) for node in self._refused if tensors_of(node)}
            if wholes := names and [each for each in trace.keepable if str(each) in names]:
                raise Retrace(keep=wholes)
            if (steps := self._attempt()) is not None:
                break
        self._steps = steps

    def reasons(self) -> list[str]:
        """A line for each kind of work that stays with PyTorch. Checks and sums of sizes are no work."""
        lines: dict[tuple[object, str], str] = {}
        for node in self._calls:
            if (
                (reason := self._refused.get(node))
                and tensors_of(node)
                and node.target is not operator.getitem
            ):
                lines.setdefault((node.target, reason), f"{node.target}{place_of(node)}: {reason}")
        more = [f"and {len(lines) - _MOST_REASONS} more"] if len(lines) > _MOST_REASONS else []
        return list(lines.values())[:_MOST_REASONS] + more

    def assemble(self, make: Callable[[fx.GraphModule, Exported], Callable[..., Any]]) -> Callable[..., Any]:
        """The whole graph, with a call of what `make` gives in place of each piece."""
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}

        def copy_of(node: fx.Node) -> fx.Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy_of)
            return copies[node]

        for node in self._graph.find_nodes(op="placeholder"):
            copy_of(node)
        for step in self._steps:
            if isinstance(step, fx.Node):
                copy_of(step)
                continue
            results = graph.call_function(make(step.module, step.exported), tuple(map(copy_of, step.inputs)))
            for index, output in enumerate(step.outputs):
                copies[output] = graph.call_function(operator.getitem, (results, index))
        copy_of(self._graph.output_node())
        assembled: Callable[..., Any] = fx.GraphModule(self._trace.module, graph).forward
        return assembled

    def _attempt(self) -> list[fx.Node | _Piece] | None:
        """The steps in order, or None if more nodes had to be refused. It works back from the results."""
        portable = self._portable()
        needed = set(self._graph.output_node().all_input_nodes)
        steps: list[fx.Node | _Piece] = []
        for stage in reversed(self._stages()):
            if isinstance(stage, fx.Node):
                steps.append(stage)
                needed.update(stage.all_input_nodes)
            elif outputs := self._outputs(stage, needed):
                builder = _PieceBuilder(stage, portable, self._trace.weights)
                module, inputs, weight_count = builder.build(outputs)
                try:
                    steps.append(_Piece(module, inputs, outputs, export(module, weight_count)))
                except NotExported as failure:
                    self._refuse(failure.reasons, builder.copied())
                    return None
                needed.update(inputs)
        return steps[::-1]

    def _stays(self, node: fx.Node) -> bool:
        return node in self._refused or (node.target is operator.getitem and node.args[0] in self._refused)

    def _stages(self) -> list[fx.Node | list[fx.Node]]:
        """PyTorch's nodes in their order, between as few groups of Clarion's as they allow."""
        stages: list[fx.Node | list[fx.Node]] = []
        group: dict[fx.Node, None] = {}
        later: dict[fx.Node, None] = {}
        for node in self._calls:
            if self._stays(node):
                if later or not group.keys().isdisjoint(node.all_input_nodes):
                    later[node] = None
                else:
                    stages.append(node)
                continue
            if not later.keys().isdisjoint(node.all_input_nodes):
                stages += [list(group), *later]
                group, later = {}, {}
            group[node] = None
        return [*stages, list(group), *later]

    def _portable(self) -> set[fx.Node]:
        """Work on weights and sizes alone. Each piece that needs it has a copy, which its program folds."""
        portable: set[fx.Node] = set()
        for node in self._calls:
            if not self._stays(node) and all(
                source in portable or source in self._trace.weights or is_number(source)
                for source in node.all_input_nodes
            ):
                portable.add(node)
        return portable

    def _outputs(self, group: list[fx.Node], needed: set[fx.Node]) -> list[fx.Node]:
        """What Clarion gives of a group. PyTorch derives the rest of what is needed, which `needed` gains."""
        members = set(group)
        takes_tensors = any(
            tensors_of(source) for node in group for source in node.all_input_nodes if source not in members
        )
        is_work = takes_tensors and not all(is_view(node) or is_number(node) for node in group)
        aliases = collections.Counter(base_of(node) for node in needed)

        def is_derived(node: fx.Node) -> bool:
            if is_number(node):
                return not any(source in members and tensors_of(source) for source in node.all_input_nodes)
            base = base_of(node)
            return base is not node and (base not in members or aliases[base] > 1 or self._reads_strides)

        outputs = []
        for node in reversed(group):
            if node in needed and (not is_work or is_derived(node)):
                needed.update(node.all_input_nodes)
            elif node in needed:
                outputs.append(node)
        return outputs[::-1]

    def _refuse(self, reasons: dict[str, str], piece: list[fx.Node]) -> None:
        """Nodes that are just like a refused one go with it, which spares an attempt for each layer."""
        by_name = {node.name: node.args[0] if node.target is operator.getitem else node for node in piece}
        culprits = {by_name[name]: reason for name, reason in reasons.items() if name in by_name}
        if simpler := {node.target for node in culprits if node.target in self._trace.decomposable}:
            raise Retrace(decompose=simpler)
        if not culprits:
            self._refused.update(dict.fromkeys(piece, next(iter(reasons.values()))))
        kinds = {_kind_of(node): reason for node, reason in culprits.items()}
        self._refused.update({node: kinds[kind] for node in self._calls if (kind := _kind_of(node)) in kinds})


def _kind_of(node: fx.Node) -> str:
    return str((node.target, fx.map_arg((node.args, node.kwargs), lambda source: repr(value_of(source)))))


class _PieceBuilder:
    """Copies a group into a graph of its own, whose tensors come and go in the order of their memory."""

    def __init__(self, group: list[fx.Node], portable: set[fx.Node], weights: set[fx.Node]) -> None:
        self._group, self._weights = group, weights
        self._inside = portable.union(group)
        self._graph = fx.Graph()
        self._copies: dict[fx.Node, fx.Node] = {}
        self._ports: dict[fx.Node, fx.Node] = {}
        self._sizes: dict[int | str, tuple[fx.Node, int]] = {}
        for source in (source for node in group for source in node.all_input_nodes):
            if source not in self._inside and isinstance(value := value_of(source), torch.Tensor):
                for axis, size in enumerate(value.shape):
                    self._sizes.setdefault(formula_of(size), (source, axis))

    def build(self, outputs: list[fx.Node]) -> tuple[fx.GraphModule, list[fx.Node], int]:
        """The module, its inputs, and how many of the last of those are weights."""
        for node in _ancestors(outputs, self._group):
            self._copy_of(node)
        self._graph.output([self._leave(node) for node in outputs])
        inputs = sorted(self._ports, key=self._weights.__contains__)
        for node in reversed(inputs):
            if (first := next(iter(self._graph.nodes))) is not self._ports[node]:
                first.prepend(self._ports[node])
        module = fx.GraphModule(torch.nn.Module(), self._graph)
        return module, inputs, len(self._weights.intersection(inputs))

    def copied(self) -> list[fx.Node]:
        return [node for node in self._copies if node in self._inside]

    def _copy_of(self, node: fx.Node) -> Any:
        if node not in self._copies:
            self._copies[node] = self._copy(node)
        return self._copies[node]

    def _copy(self, node: fx.Node) -> Any:
        value = value_of(node)
        if isinstance(value, int | torch.SymInt) and not isinstance(value, bool):
            # Clarion folds the sizes of its inputs, whereas a number that is an input costs a wait.
            if isinstance(formula := formula_of(value), int):
                return formula
            if formula in self._sizes:
                source, axis = self._sizes[formula]
                return self._call(node, aten.sym_size.int, self._copy_of(source), axis, value=value)
        if node not in self._inside:
            return self._enter(node)
        mark_origin(copied := self._graph.node_copy(node, self._copy_of), node)
        return copied

    def _enter(self, node: fx.Node) -> fx.Node:
        port = self._ports[node] = self._graph.placeholder(node.name)
        port.meta["val"] = value = value_of(node)
        if is_number(node) or (order := memory_order(value)) == sorted(order):
            return port
        port.meta.update(val=value.permute(order), order=order)
        return self._call(node, aten.permute.default, port, _inverse(order), value=value)

    def _leave(self, node: fx.Node) -> fx.Node:
        result, value = self._copy_of(node), value_of(node)
        if isinstance(result, int):
            result = self._call(node, operator.add, result, 0, value=result)
        if is_number(node) or (order := memory_order(value)) == sorted(order):
            return result
        result = self._call(node, aten.permute.default, result, order, value=value.permute(order))
        result.meta["order"] = _inverse(order)
        return result

    def _call(self, origin: fx.Node, target: Any, *arguments: Any, value: Any) -> fx.Node:
        node = self._graph.call_function(target, arguments)
        node.meta["val"] = value
        mark_origin(node, origin)
        return node


def _ancestors(nodes: Iterable[fx.Node], group: list[fx.Node]) -> list[fx.Node]:
    """Those in the group, in its order. Sizes are copied only where they are used."""
    wanted = set(nodes)
    for node in reversed(group):
        if node in wanted:
            wanted.update(node.all_input_nodes)
    return [node for node in group if node in wanted and not is_number(node)]


def _inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]
