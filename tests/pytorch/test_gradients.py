"""Calls that need gradients, and training mode."""

import copy

import pytest
import torch
from torch import nn

from tests.pytorch.comparing import MARKS, assert_same, on_clarion

pytestmark = MARKS


class Broken(nn.Module):
    """Its second graph gets one tensor that was computed from another."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x):
        y = self.layer(x)
        with torch.no_grad():
            scale = y.abs().max()
        z = y.tanh()
        torch._dynamo.graph_break()
        return self.layer(y * z) / scale, z.argmax(1)


def gradients_of(function, model, x):
    result, indices = function(x)
    sources = [x, *model.parameters()]
    first = torch.autograd.grad(result.square().sum(), sources, create_graph=True)
    return result, indices, first, torch.autograd.grad(first[0].square().sum(), sources)


def test_clarion_gives_the_results_and_pytorch_their_gradients(runs):
    model = Broken()
    compiled = on_clarion(model)
    for batch in (3, 5):
        x = torch.randn(batch, 4, requires_grad=True)
        assert_same(gradients_of(compiled, model, x), gradients_of(model, model, x))
    assert len(runs) == 4


def test_with_and_without_no_grad(runs):
    model, x = nn.Linear(4, 4), torch.randn(3, 4)
    compiled = on_clarion(model)
    for mode in (torch.no_grad, torch.enable_grad, torch.inference_mode):
        with mode():
            assert_same(compiled(x).relu_(), model(x).relu_())
    assert len(runs) == 3


@pytest.mark.parametrize(
    ("layer", "reason"),
    [(nn.BatchNorm1d(4), "changes a tensor in place"), (nn.Dropout(), "draws random numbers")],
)
def test_training_stays_with_pytorch(layer, reason, runs):
    model, x = nn.Sequential(nn.Linear(4, 4, bias=False), layer, nn.Linear(4, 2)), torch.randn(6, 4)
    twin = copy.deepcopy(model)

    def train(function, model):
        torch.manual_seed(1)
        function(x).square().sum().backward()
        return [weight.grad for weight in model.parameters()], model.state_dict()

    with pytest.warns(RuntimeWarning, match=f"needs gradients, and it {reason}"):
        assert_same(train(on_clarion(model), model), train(twin, twin))
    assert not runs


@torch.no_grad()
def test_batch_norm_in_training_mode_keeps_its_statistics(runs):
    model = nn.BatchNorm2d(3)
    twin, compiled = copy.deepcopy(model), on_clarion(model)
    for x in torch.randn(3, 2, 3, 2, 2):
        assert_same((compiled(x), model.state_dict()), (twin(x), twin.state_dict()))
    assert (len(runs), len(set(runs))) == (3, 1)


def test_a_gradient_that_goes_into_an_input():
    def accumulate(total, x):
        total.add_(x * x)

    total, x = torch.zeros(3), torch.ones(3, requires_grad=True)
    with pytest.warns(RuntimeWarning, match="gradients"):
        on_clarion(accumulate)(total, x)
    assert torch.autograd.grad(total.sum(), x)[0].tolist() == [2, 2, 2]
