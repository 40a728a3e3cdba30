"""The back end of `torch.compile`, which finds it by its entry point. docs/pytorch.md describes it.

Dynamo's graph is traced to ATen's operators (`tracing`) and cut around those that stay with PyTorch
(`partitioning`). Each piece goes through PyTorch's ONNX exporter (`exporting`) and runs as a `Partition`.
"""

import importlib.util

if not all(map(importlib.util.find_spec, ("onnx", "onnxscript"))):
    raise ImportError("Clarion's back end needs PyTorch's ONNX exporter: pip install 'clarion[torch]'")

from clarion._torch.compiler import Backend

backend = Backend()
