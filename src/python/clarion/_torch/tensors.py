"""Between PyTorch's tensors and NumPy's arrays, which on the CPU share their memory."""

from typing import Any

import ml_dtypes
import numpy as np
import torch

from clarion._types import Array


def to_array(value: Any) -> Any:
    """A number stays as it is. DLPack, unlike `Tensor.numpy`, leaves the tensor free to be resized."""
    if not isinstance(value, torch.Tensor):
        return value
    tensor = value.detach().cpu().resolve_neg()
    if tensor.dtype == torch.bfloat16:
        return np.from_dlpack(tensor.view(torch.int16)).view(ml_dtypes.bfloat16)
    return np.from_dlpack(tensor)


def to_tensor(array: Array, device: torch.device) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(array).to(device)


def bytes_of(tensor: torch.Tensor) -> Array:
    """A row-major copy. To share the memory instead would count as a write to it."""
    copied = tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
    return np.from_dlpack(copied.as_strided([copied.numel()], [1]).view(torch.uint8))
