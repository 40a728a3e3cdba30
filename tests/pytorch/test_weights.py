"""Weights that change after compiling."""

import copy
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from tests.pytorch.comparing import MARKS, assert_same, on_clarion

pytestmark = MARKS


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.norm = nn.Linear(8, 8), nn.Linear(8, 8), nn.BatchNorm1d(8)
        self.shift = torch.randn(8)
        self.eval()

    def forward(self, x):
        return self.second(self.norm(self.first(x)).relu()) + self.shift


def step(model):
    model.first.weight.grad = torch.ones(8, 8)
    torch.optim.SGD([model.first.weight], 0.1).step()


def swap(model):
    model.first.weight.data, model.second.weight.data = model.second.weight.data, model.first.weight.data


CHANGES = {
    "in place": lambda model: model.first.weight.mul_(2),
    "one element through data": lambda model: model.second.weight.data[3].add_(1),
    "through numpy": lambda model: model.first.bias.detach().numpy().fill(3),
    "new data": lambda model: setattr(model.first.weight, "data", torch.randn(8, 8)),
    "transposed data": lambda model: setattr(model.first.weight, "data", model.first.weight.data.t()),
    "swapped data": swap,
    "new parameter": lambda model: setattr(model.first, "weight", nn.Parameter(torch.randn(8, 8))),
    "load_state_dict": lambda model: model.load_state_dict(Small().state_dict()),
    "assigned state": lambda model: model.load_state_dict(Small().state_dict(), assign=True),
    "buffer": lambda model: model.norm.running_mean.data.add_(1),
    "attribute": lambda model: model.shift.add_(1),
    "optimiser": step,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_gives_the_new_result(change):
    model, x = Small(), torch.randn(3, 8)
    compiled = on_clarion(model)
    before = [compiled(x) for _ in range(3)][-1]
    CHANGES[change](model)
    after = compiled(x)
    assert_same(after, model(x))
    assert not torch.allclose(after, before)


@pytest.mark.parametrize("change", [torch.Tensor.half, lambda weight: weight[:5]])
def test_a_new_type_or_shape_is_an_error(change):
    model, indices = nn.Sequential(nn.Embedding(8, 8)), torch.tensor([1, 2])
    compiled = on_clarion(model)
    compiled(indices)
    model[0].weight.data = change(model[0].weight.data)
    with pytest.raises(RuntimeError, match=r"a weight was torch.float32 \[8, 8\] when"):
        compiled(indices)


def test_reading_weights_builds_nothing(runs):
    model, x = Small(), torch.randn(3, 8)
    compiled = on_clarion(model)
    compiled(x)
    addresses = [weight.data_ptr() for weight in model.parameters()]
    model.load_state_dict(copy.deepcopy(model).state_dict())
    assert_same(compiled(x), model(x))
    assert len(set(runs)) == 1
    assert [weight.data_ptr() for weight in model.parameters()] == addresses


@pytest.mark.parametrize("owner", ["numpy", "pytorch"])
def test_an_array_that_shares_a_weight_from_the_start(owner):
    model, x = Small(), torch.randn(3, 8)
    array = model.shift.numpy()
    if owner == "numpy":
        model.shift = torch.from_numpy(array := np.ones(8, np.float32))
    compiled = on_clarion(model)
    for _ in range(2):
        compiled(x), compiled(x)
        array[2] += 1
        assert_same(compiled(x), model(x))


def test_weights_in_a_mapped_file(tmp_path):
    safetensors.torch.save_file(Small().state_dict(), tmp_path / "weights")
    model, x = Small(), torch.randn(3, 8)
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    compiled = on_clarion(model)
    assert_same(compiled(x), model(x))
    model.second.bias.data[0] = 5
    assert_same(compiled(x), model(x))


def test_large_shared_weights_get_a_warning():
    model = nn.Linear(2100, 2100).share_memory()
    with pytest.warns(RuntimeWarning, match="reads some weights again in every call"):
        on_clarion(model)(torch.ones(1, 2100))


def test_another_part_of_the_same_storage():
    model, x, both = Small(), torch.randn(3, 8), torch.randn(2, 8, 8)
    compiled = on_clarion(model)
    for weight in both:
        model.first.weight.data = weight
        assert_same(compiled(x), model(x))


def test_two_graphs_each_notice_one_change():
    model, x = Small(), torch.randn(3, 8)
    graphs = [on_clarion(model), on_clarion(lambda x: model(x) * 1)]
    for _ in range(2):
        for compiled in graphs * 2:
            assert_same(compiled(x), model(x))
        model.first.weight.data.neg_()


def test_modules_that_share_a_graph_keep_their_programs(runs):
    models, x = [Small() for _ in range(5)], torch.randn(3, 8)
    for model in models * 2:
        assert_same(on_clarion(model)(x), model(x))
    assert len(set(runs)) == 5
    assert all(len(each.programs[0].inputs) == 1 for each in runs)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_weight_that_keeps_changing_becomes_an_input(runs, in_place):
    model, x = Small(), torch.randn(3, 8)
    compiled = on_clarion(model)
    for _ in range(10):
        model.shift = model.shift.add_(1) if in_place else model.shift + 1
        assert_same(compiled(x), model(x))
    assert len(set(runs[-5:])) == 1


def test_a_program_goes_with_its_weights(runs):
    model = Small()
    compiled = on_clarion(model)
    compiled(torch.randn(3, 8))
    program = weakref.ref(runs.pop())
    model.first.weight.data = torch.randn(8, 8)
    gc.collect()
    assert program() is None


def test_weights_made_in_inference_mode():
    with torch.inference_mode():
        model, x = Small(), torch.randn(3, 8)
        compiled = on_clarion(model)
        for _ in range(2):
            assert_same(compiled(x), model(x))
            model.first.weight.mul_(2)


def test_threads_share_one_program(runs):
    model, inputs = Small(), list(torch.randn(40, 3, 8))
    compiled = torch.no_grad()(on_clarion(model))
    compiled(inputs[0])  # Dynamo would compile for each thread that comes before it is done.
    with ThreadPoolExecutor(4) as threads:
        for _ in range(2):
            assert_same(list(threads.map(compiled, inputs)), list(map(model, inputs)))
            model.first.weight.mul_(2)
    assert len(set(runs)) == 2
