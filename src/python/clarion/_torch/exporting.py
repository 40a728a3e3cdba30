"""Translates ATen's operators with PyTorch's ONNX exporter, and asks Clarion's importer about the result."""

import copy
import functools
import operator
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch
from onnxscript import ir, version_converter
from torch import fx
from torch.onnx._internal.exporter import _core, _dispatching, _fx_passes, _ir_passes, _registration

from clarion._library import Error
from clarion._topology import load_onnx, query_onnx
from clarion._torch.nodes import arguments_of, formula_of, is_number, is_random, tensors_of, value_of
from clarion._types import MAX_RANK, TensorType

aten = torch.ops.aten

_OPSET = 23  # The first with Attention and RMSNormalization.
_IR_VERSION = 11
_ORIGIN = "clarion.origin"
_ELEMENTS = {torch.bool, torch.float16, torch.bfloat16, torch.float32, torch.float64} | {
    getattr(torch, f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}

# The exporter's translations of these give other results than PyTorch.
NOT_FAITHFUL = {
    aten._native_batch_norm_legit_functional.default,  # The running variance is biased.
    aten._native_batch_norm_legit.no_stats,
    aten.native_batch_norm.default,
}

# These show how a tensor lies in memory, of which ONNX knows nothing.
READS_STRIDES = {
    aten.as_strided.default,
    aten.as_strided_copy.default,
    aten.as_strided_scatter.default,
    aten.sym_stride.int,
    aten.sym_storage_offset.default,
    torch.ops.prims.as_strided.default,
}


class NotExported(Exception):  # noqa: N818
    """`reasons` is by the names of nodes. An empty name stands for all."""

    def __init__(self, reasons: dict[str, str]) -> None:
        self.reasons = reasons


class Exported(NamedTuple):
    """A model whose last `weight_count` inputs are weights."""

    model: onnx.ModelProto
    weight_count: int


@functools.cache
def registry() -> Any:
    return _registration.ONNXRegistry.from_torchlib(_OPSET)


def objection_to(node: fx.Node) -> str | None:
    """What can be said against a node without translating it."""
    if node.target is operator.getitem:
        return None
    for tensor in (each for owner in (node, *node.all_input_nodes) for each in tensors_of(owner)):
        if tensor.dtype not in _ELEMENTS:
            return f"Clarion has no tensors of {tensor.dtype}"
        if tensor.layout != torch.strided or tensor.is_meta or tensor.dim() > MAX_RANK:
            return f"Clarion's tensors are dense, hold data and have at most {MAX_RANK} axes"
    if is_random(node):
        return "it draws from PyTorch's random generator"
    if node.target in READS_STRIDES:
        return "it depends on a tensor's strides"
    if arguments_of(node).get("divisor_override"):
        return "PyTorch's ONNX exporter ignores divisor_override"
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        return "it runs code of its own"
    if node.target in NOT_FAITHFUL or _dispatching.dispatch(node, registry())[0] is None:
        return "PyTorch's ONNX exporter has no translation for it"
    return None


def export(piece: fx.GraphModule, weight_count: int) -> Exported:
    module = fx.GraphModule(piece, copy.deepcopy(piece.graph))
    for node in module.graph.nodes:
        node.meta.setdefault("nn_module_stack", {})
    try:
        model = _translate(module)
    except Exception as error:  # The exporter's translations raise all kinds.
        raise NotExported(
            {_culprit(error, module): f"PyTorch's ONNX exporter: {first_line(error)}"}
        ) from error
    _check(model, piece.graph.output_node().args[0])
    return Exported(model, weight_count)


def mark_origin(copied: fx.Node, original: fx.Node) -> None:
    copied.meta[_ORIGIN] = original.name


def _culprit(error: Exception, module: fx.GraphModule) -> str:
    named = re.search(r"(?:translating node|While executing) %(\w+)", str(error))
    origins = {node.name: node.meta.get(_ORIGIN, "") for node in module.graph.nodes}
    return str(origins.get(named[1], "")) if named else ""


def first_line(error: BaseException) -> str:
    """Of the error at the root of this one."""
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _translate(module: fx.GraphModule) -> onnx.ModelProto:
    _fx_passes.insert_type_promotion_nodes(module)
    graph = ir.Graph([], [], nodes=[], name="partition")
    model = ir.Model(graph, ir_version=_IR_VERSION)
    _core._translate_fx_graph(
        module.graph, model, graph_like=graph, owned_graphs={}, lower="at_conversion", registry=registry()
    )
    _ir_passes.add_opset_imports(model)
    for node in graph:
        node.metadata_props.clear()
        node.metadata_props[_ORIGIN] = node.meta["node"].meta.get(_ORIGIN, "")
    for index, (port, source) in enumerate(
        zip(graph.inputs, module.graph.find_nodes(op="placeholder"), strict=True)
    ):
        port.name = f"input {index}"
        port.shape = ir.Shape([] if is_number(source) else map(formula_of, value_of(source).shape))
    for index, result in enumerate(graph.outputs):
        graph.append(identity := ir.node("Identity", [result]))
        identity.outputs[0].name = f"output {index}"
        graph.outputs[index] = identity.outputs[0]
    version_converter.convert_version(model, _OPSET)
    proto: onnx.ModelProto = ir.to_proto(model)
    del proto.graph.value_info[:]
    return proto


def _check(model: onnx.ModelProto, results: Iterable[fx.Node]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "partition.onnx"))
        try:
            found = load_onnx(path).outputs.values()
        except Error as error:
            raise NotExported(
                _refusals(model, path) or {"": error.message.removeprefix(f"{path}: ")}
            ) from error
    for result, given in zip(results, found, strict=True):
        if not _is_as_traced(given, result):
            raise NotExported({result.meta[_ORIGIN]: f"its translation gives {given.dtype} {given.shape}"})


def _refusals(model: onnx.ModelProto, path: Path) -> dict[str, str]:
    try:
        answers = query_onnx(path)
    except Error:
        return {}
    return {
        origin.value: f"ONNX's {answer.operator_name}: {answer.refusal}"
        for node, answer in zip(model.graph.node, answers, strict=True)
        for origin in node.metadata_props
        if answer.refusal and origin.key == _ORIGIN
    }


def _is_as_traced(given: TensorType, node: fx.Node) -> bool:
    if is_number(node):
        return given.shape in ((), (1,))
    traced = value_of(node)
    sizes = zip(given.shape, map(formula_of, traced.shape), strict=False)
    return (
        f"torch.{given.dtype.name}" == str(traced.dtype)
        and len(given.shape) == traced.dim()
        and all(ours == theirs or str in (type(ours), type(theirs)) for ours, theirs in sizes)
    )
