"""From one of Dynamo's graphs to the function that replaces it."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import fx

from clarion._engine import Engine
from clarion._model import Model
from clarion._network import Program
from clarion._topology import Topology
from clarion._torch import gradients
from clarion._torch.exporting import Exported
from clarion._torch.partition import Partition
from clarion._torch.partitioning import Plan
from clarion._torch.tracing import Refused, Trace, compile_traced

_FIXED_BY_PYTORCH = {"convert_ports", "outputs", "shapes", "states"}


class Backend:
    """`options` holds `device`, as `Engine` names it, and the keywords of `Program`."""

    __name__ = "clarion"

    def __init__(self) -> None:
        self._engine = functools.cache(Engine)
        self._said: set[str] = set()

    def __call__(
        self,
        module: fx.GraphModule,
        example_inputs: Sequence[Any],
        *,
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,
    ) -> Callable[..., Any]:
        if mode:
            raise ValueError(f"Clarion has no mode {mode!r}; it takes options={{'precision': 'f16'}}")
        make_model = self._model_maker(dict(options or {}))
        needs_gradients = gradients.are_needed(module)

        def make_partition(piece: fx.GraphModule, exported: Exported) -> Partition:
            return Partition(piece, exported, make_model, self._warn)

        def compile_aten(trace: Trace) -> Callable[..., Any]:
            if needs_gradients:
                gradients.require_repeatable(trace)
            plan = Plan(trace)
            if reasons := plan.reasons():
                self._warn("Clarion leaves these operators to PyTorch:\n  " + "\n  ".join(reasons))
            return plan.assemble(make_partition)

        try:
            if not needs_gradients:
                return compile_traced(module, example_inputs, compile_aten)
            return gradients.attach(module, lambda: compile_traced(module, example_inputs, compile_aten))
        except Refused as refusal:
            self._warn(f"Clarion leaves this graph to PyTorch: {refusal}")
            whole: Callable[..., Any] = module.forward
            return whole

    def reset(self) -> None:
        """For `torch.compiler.reset`."""
        self._engine.cache_clear()
        self._said.clear()

    def _model_maker(self, options: dict[str, Any]) -> Callable[[Topology], Model]:
        if fixed := options.keys() & _FIXED_BY_PYTORCH:
            raise ValueError(f"the option {min(fixed)!r} does not apply to torch.compile")
        engine = self._engine(options.pop("device", ""))
        # A wrong option is an error now, and not a reason to leave partitions to PyTorch later.
        trial = Topology()
        trial.add_output("y", trial.input("x", np.float32, [1]))
        Program(engine, trial, **options | {"kept_in_f32": None})
        return lambda topology: Model(topology, engine, **options)

    def _warn(self, message: str) -> None:
        """Once, though Dynamo compiles the same code again for new shapes."""
        if message not in self._said:
            self._said.add(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
