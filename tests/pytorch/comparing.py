import pytest
import torch
from torch.utils import _pytree as pytree

# A test that expects no warning thereby expects no fallback.
MARKS = [pytest.mark.slow, pytest.mark.filterwarnings("error:Clarion")]


def on_clarion(function, dynamic=None, **options):
    return torch.compile(function, backend="clarion", dynamic=dynamic, options=options)


def assert_same(actual, expected, tolerance=1e-4):
    """Floats agree within a share of the whole tensor's norm, and all else exactly."""
    for ours, theirs in zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True):
        if not torch.is_tensor(theirs):
            assert (type(ours), ours) == (type(theirs), theirs)
            continue
        assert (ours.shape, ours.dtype, ours.device) == (theirs.shape, theirs.dtype, theirs.device)
        assert ours.requires_grad == theirs.requires_grad
        if theirs.is_floating_point():
            assert (ours.double() - theirs.double()).norm() <= tolerance * theirs.double().norm()
        else:
            assert torch.equal(ours, theirs)
