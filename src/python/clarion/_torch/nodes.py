"""Questions about the nodes of a traced graph."""

import operator
import re
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

Operator = Any

_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)


def value_of(node: fx.Node) -> Any:
    """What the node gave in tracing: tensors without data, and sizes that may be symbolic."""
    return node.meta.get("val")


def tensors_of(node: fx.Node) -> list[torch.Tensor]:
    return [each for each in pytree.tree_leaves(value_of(node)) if isinstance(each, torch.Tensor)]


def is_number(node: fx.Node) -> bool:
    return isinstance(value_of(node), _NUMBERS)


def formula_of(size: Any) -> int | str:
    """Equal formulas are equal sizes."""
    if not isinstance(size, torch.SymInt):
        return int(size)
    expression = size.node.expr
    return int(expression) if expression.is_number else str(expression)


def has_constant_shape(node: fx.Node) -> bool:
    value = value_of(node)
    return isinstance(value, torch.Tensor) and all(isinstance(formula_of(size), int) for size in value.shape)


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def base_of(node: fx.Node) -> fx.Node:
    """The node that owns the memory of this one."""
    while is_view(node):
        node = node.args[0]
    return node


def arguments_of(node: fx.Node) -> dict[str, Any]:
    """By name and with the defaults, for one of ATen's operators."""
    declared = node.target._schema.arguments if hasattr(node.target, "_schema") else []
    defaults = {each.name: each.default_value for each in declared}
    return {**defaults, **dict(zip(defaults, node.args, strict=False)), **node.kwargs}


def is_random(node: fx.Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    given = arguments_of(node)
    return all(given.get(switch, True) for switch in ("dropout_p", "train", "training"))


def memory_order(tensor: torch.Tensor) -> list[int]:
    """The axes from the largest stride to the smallest, for a tensor without gaps or overlaps."""
    natural = list(range(tensor.dim()))
    sizes, strides = (
        [each.node.hint if isinstance(each, torch.SymInt) else each for each in numbers]
        for numbers in (tensor.shape, tensor.stride())
    )
    if None in sizes + strides:
        return natural
    long_axes = iter(sorted((axis for axis in natural if sizes[axis] != 1), key=lambda axis: -strides[axis]))
    order = [axis if sizes[axis] == 1 else next(long_axes) for axis in natural]
    step = 1
    for axis in reversed(order):
        if sizes[axis] != 1 and strides[axis] != step:
            return natural
        step *= sizes[axis]
    return order


def place_of(node: fx.Node) -> str:
    """The line of the user's code, as " (model.py:12)", if it is known."""
    frames = re.findall(r'File "(?:.*/)?(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return " ({}:{})".format(*frames[-1]) if frames else ""
