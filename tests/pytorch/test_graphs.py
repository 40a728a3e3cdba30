"""What goes into and comes out of a graph, and what stays with PyTorch."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

import clarion
from tests.pytorch.comparing import MARKS, assert_same, on_clarion

pytestmark = MARKS


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


@torch.library.custom_op("clarion_tests::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


doubled.register_fake(torch.empty_like)


def test_an_unknown_operator_stays_with_pytorch_and_is_named_once(runs):
    layer = nn.Linear(4, 4)

    def function(x):
        return layer(doubled(layer(doubled(layer(x)))).reshape(x.shape[0], -1))

    compiled = on_clarion(function)
    with pytest.warns(RuntimeWarning) as caught:
        results = [(compiled(x), function(x)) for x in (torch.randn(batch, 4) for batch in (2, 3, 5))]
    (message,) = [str(each.message) for each in caught if "Clarion" in str(each.message)]
    assert "clarion_tests.doubled.default" in message
    assert "no translation" in message
    assert_same(*zip(*results, strict=True))
    assert len(runs) == 9
    assert all(len(each.programs[0].inputs) == 1 for each in runs)


LEFT = {
    "random generator": lambda x: functional.dropout(x.sin(), 0.5, True) + torch.rand_like(x),
    "complex64": lambda x: torch.fft.rfft(x.sin()).abs() + 1,
    "strides": lambda x: x.sin().t()[1:].as_strided((2, 2), (1, 3)) + 1,
    "eigh": lambda x: torch.linalg.eigvalsh(x @ x.T) + 1,
    "aten.cumprod": lambda x: x.cumprod(1) + 1,
    "divisor_override": lambda x: functional.avg_pool2d(x[None], 2, divisor_override=3) + 1,
    "code of its own": lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x + 1,)),
    "ONNX's Conv": lambda x: functional.conv1d(x.double(), x.double().view(2, 4, 3)).float().sin(),
}


@pytest.mark.parametrize("reason", LEFT)
def test_the_rest_of_a_graph_runs_on_clarion(reason, runs):
    x = torch.randn(4, 6)
    torch.manual_seed(1)
    expected = LEFT[reason](x)
    torch.manual_seed(1)
    with pytest.warns(RuntimeWarning, match=reason):
        assert_same(on_clarion(LEFT[reason])(x), expected)
    assert runs


def branching(x):
    y = x.cos()
    if y.sum() > 0:
        return y.t().flip(0), int(y.argmax())
    return -y, None


FUNCTIONS = {
    "numbers and containers": lambda x: {"a": (x + 1, x.shape[0] * 2, 0.5), "b": [x.argmax(1), x > 0, None]},
    "graph breaks": branching,
    "constants": lambda x: x * torch.tensor([1.0, 2, 3, 4, 5, 6]) + torch.arange(x.shape[0])[:, None],
    "sizes as values": lambda x: x.sum() / x.shape[0] + x.shape[0] ** 0.5,
    "attention of three axes": lambda x: functional.scaled_dot_product_attention(x[None], x[None], x[None]),
    "several results": lambda x: (*(x + 1).chunk(2, 1), *x.max(1), *x.topk(2)),
    "mixed types": lambda x: (x.long() / 2, (x > 0).sum(), x.half() * 2.5 + x),
    "nothing": lambda x: (x[:0] + 1, x.sum()),
    "global maximum": lambda x: functional.adaptive_max_pool2d(x[None, None], 1, return_indices=True),
    "resizing": lambda x: functional.interpolate(x[None, None], scale_factor=2, mode="bilinear"),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_matches_pytorch(name, runs):
    compiled = on_clarion(FUNCTIONS[name])
    for x in (torch.randn(batch, 6) for batch in (2, 3, 5)):
        assert_same(compiled(x), FUNCTIONS[name](x), 1e-3 if name == "mixed types" else 1e-4)
    assert len(runs) >= 3


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_paths_of_attention_layers(norm_first, runs):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(
        8, 2, 16, 0, activation, batch_first=True, norm_first=norm_first
    ).eval()
    for weight in layer.parameters():
        weight.normal_(std=0.5)
    padding, future = torch.arange(5) >= torch.tensor([[5], [3]]), torch.ones(5, 5).triu(1).bool()

    def function(x):
        if norm_first:
            return layer(x, future), layer.self_attn(x, x, x, need_weights=False)[0]
        return layer(x, src_key_padding_mask=padding), layer.self_attn(x, x, x, padding, attn_mask=future)

    x = torch.randn(2, 5, 8)
    assert_same(on_clarion(function)(x), function(x))
    assert len(runs) == 1


def test_the_parts_of_a_dynamic_axis_need_no_wait(runs):
    def function(x):
        first, second = x.chunk(2)
        return first * second

    for x in (torch.randn(4, 3), torch.randn(6, 3)):
        assert_same(on_clarion(function, dynamic=True)(x), function(x))
    assert not runs[0].programs[0].blocks


def test_numbers_that_change_between_calls():
    def function(x, count, scale):
        return (x * scale + count)[:count].repeat(count, 1)

    compiled, x = on_clarion(function), torch.randn(6, 2)
    for count in (2, 3, 4):
        assert_same(compiled(x, count, count / 8), function(x, count, count / 8))


def test_sizes_that_depend_on_data(runs):
    def function(x):
        return x[x > 0] * 2

    x = torch.randn(20)
    assert_same(torch.compile(function, backend="clarion", fullgraph=True)(x), function(x))
    assert runs


def test_changes_and_views_are_as_in_pytorch():
    def function(x, y):
        x[1:].mul_(2)
        z = x + y
        return x, y[0], z, z.t()

    def use(function, x, y):
        results = function(x, y)
        for result in results[:3]:
            result.add_(1)
        return results, x, y

    inputs = torch.randn(3, 3), torch.randn(3, 3)
    assert_same(use(on_clarion(function), *copy.deepcopy(inputs)), use(function, *inputs))


LAYOUTS = {
    "row-major": lambda x: x,
    "channels-last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.transpose(2, 3),
    "gaps": lambda x: x[:, :, ::2],
    "repeats": lambda x: x[:1].expand(2, -1, -1, -1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dense_tensors_are_not_copied_on_the_host(layout, monkeypatch):
    x, arrays, run = LAYOUTS[layout](torch.randn(2, 3, 4, 5)), [], clarion.Model.run

    def noted(model, inputs):
        outputs = run(model, inputs)
        arrays.extend([*inputs.values(), *outputs.values()])
        return outputs

    monkeypatch.setattr(clarion.Model, "run", noted)
    result = on_clarion(lambda x: x.sin())(x)
    assert_same(result, x.sin())
    assert result.stride() == x.sin().stride()
    assert [array.ctypes.data for array in arrays] == [x.data_ptr(), result.data_ptr()]
    assert arrays[0].flags.c_contiguous == (layout not in ("gaps", "repeats"))


def small_network():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.GELU(), nn.Flatten(), nn.Linear(72, 9)
    ).eval()


@pytest.mark.parametrize(("element", "tolerance"), [(torch.float16, 1e-2), (torch.bfloat16, 5e-2)])
def test_narrow_modules_and_autocast(element, tolerance):
    model, x = small_network(), torch.randn(2, 3, 5, 5)
    with torch.autocast("cpu", element):
        assert_same(on_clarion(model)(x), model(x), tolerance)
    model, x = model.to(element, memory_format=torch.channels_last), x.to(element)
    assert_same(on_clarion(model)(x), model(x), tolerance)


def test_the_precision_is_an_option():
    model, x = small_network(), torch.randn(2, 3, 5, 5)
    result = on_clarion(model, precision="bf16")(x)
    assert_same(result, model(x), 5e-2)
    assert not torch.allclose(result, model(x), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "abacus"}, "no OpenCL device matches 'abacus'"),
        ({"precision": "f8"}, "'f8' is none of"),
        ({"precisoin": "f16"}, "precisoin"),
        ({"outputs": ["x"]}, "does not apply"),
    ],
)
def test_a_wrong_option_is_an_error(options, message):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message):
        on_clarion(lambda x: x + 1, **options)(torch.ones(2))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no CUDA device")
def test_cuda_tensors(runs):
    model, x = small_network(), torch.randn(2, 3, 5, 5)
    twin = copy.deepcopy(model).cuda()
    compiled = on_clarion(twin)
    for _ in range(2):
        assert_same(compiled(x.cuda()), model(x).cuda())
        for each in (model, twin):
            each[0].weight.data[0] += 1
    assert len(set(runs)) == 2
