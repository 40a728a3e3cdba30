"""Small seeded models, as ONNX Runtime's own optimisers and quantisers rewrite them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import clarion
from benchmarks.quantized import Calibration
from tests.cli.command import save_model
from tests.onnx.reference import (
    assert_matches_onnx_runtime,
    engine,
    model_of,
    noise,
    reference_session,
    results_of,
    unsaturated_session,
)

IMAGES = {"x": noise(2, 4, 6, 6)}


def classifier():
    graph = """(float[n, 4, 6, 6] x) => (float[n, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, k)  b = LeakyRelu<alpha = 0.1>(a)
        gate = Sigmoid(b)  c = Mul(b, gate)  d = Add(c, x)  e = Concat<axis = 1>(d, b)
        f = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(e)  g = GlobalAveragePool(f)  h = Flatten(g)
        i = Gemm<transB = 1>(h, w, bias)  j = Tanh(i)  l = MatMul(j, m)  y = Softmax(l)
    }"""
    return model_of(graph, k=noise(4, 4, 3, 3) / 6, w=noise(5, 8) / 2, bias=noise(5) / 4, m=noise(5, 5))


def operators_of(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def optimized(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(path, options)
    return path.with_name("optimized.onnx")


def test_an_optimized_classifier(tmp_path):
    path = optimized(save_model(tmp_path, classifier()))
    assert {"FusedConv", "FusedGemm", "QuickGelu"} <= operators_of(path)
    assert_matches_onnx_runtime(path, IMAGES, symbolic=True)


@pytest.mark.slow
def test_a_classifier_of_quantized_operators(tmp_path):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        save_model(tmp_path, classifier()),
        path,
        Calibration([IMAGES]),
        quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QUInt8,
        per_channel=True,
    )
    kinds = {"Add", "Mul", "Sigmoid", "LeakyRelu", "Concat", "AveragePool", "GlobalAveragePool", "Softmax"}
    assert {"QGemm", *(f"QLinear{kind}" for kind in kinds)} <= operators_of(path)
    (expected,) = reference_session(path).run(None, IMAGES)
    np.testing.assert_allclose(
        *results_of(path, IMAGES), expected, atol=1.01 / 256
    )  # One level of the result.


def residual_network():
    graph = """(float[n, 4, 6, 6] x) => (float[n, 5] y) {
        a = Conv<pads = [1, 1, 1, 1], strides = [2, 1]>(x, k, shift)  b = Relu(a)
        c = MaxPool<kernel_shape = [2, 2], pads = [1, 1, 0, 0]>(b)
        d = Conv<pads = [1, 1, 1, 1], group = 16>(c, each)  e = Conv<pads = [1, 1, 1, 1]>(d, mix)
        f = Add(e, c)  g = Flatten(f)  y = Gemm<transB = 1>(g, w, bias)
    }"""
    filters = {"k": noise(16, 4, 3, 3) / 6, "each": noise(16, 1, 3, 3) / 3, "mix": noise(16, 16, 3, 3) / 12}
    return model_of(graph, **filters, shift=noise(16), w=noise(5, 288) / 17, bias=noise(5))


@pytest.mark.parametrize(
    ("form", "activations", "weights"),
    [
        ("QDQ", "QInt8", "QInt8"),
        pytest.param("QDQ", "QUInt8", "QUInt8", marks=pytest.mark.slow),
        pytest.param("QOperator", "QUInt8", "QInt8", marks=pytest.mark.slow),
        pytest.param("QOperator", "QInt8", "QInt8", marks=pytest.mark.slow),
    ],
)
def test_a_quantized_residual_network(tmp_path, form, activations, weights):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        save_model(tmp_path, residual_network()),
        path,
        Calibration([IMAGES]),
        quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights],
        per_channel=True,
    )
    has_mixed_bytes = (form, activations, weights) == ("QOperator", "QUInt8", "QInt8")
    (expected,) = (unsaturated_session if has_mixed_bytes else reference_session)(path).run(None, IMAGES)
    level = (expected.max() - expected.min()) / 255
    np.testing.assert_allclose(*results_of(path, IMAGES), expected, atol=1.01 * level)


def export_bert(folder):
    """Gives the file, and inputs of two sizes. It is spelt as the optimiser's patterns expect."""
    import torch
    from torch import nn

    torch.manual_seed(0)

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.query, self.key, self.value, self.out = (nn.Linear(32, 32) for _ in range(4))
            self.feed = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))
            self.first, self.second = nn.LayerNorm(32), nn.LayerNorm(32)

        def forward(self, x, bias):
            q, k, v = (
                rows.view(*rows.shape[:-1], 2, 16).permute(0, 2, 1, 3)
                for rows in (self.query(x), self.key(x), self.value(x))
            )
            heads = ((q @ k.transpose(-1, -2) / 4 + bias).softmax(-1) @ v).permute(0, 2, 1, 3).contiguous()
            x = self.first(self.out(heads.view(*heads.shape[:-2], 32)) + x)
            return self.second(self.feed(x) + x)

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.places, self.norm = nn.Embedding(50, 32), nn.Embedding(16, 32), nn.LayerNorm(32)
            self.layers = nn.ModuleList([Layer(), Layer()])

        def forward(self, tokens, mask):
            bias = (1.0 - mask[:, None, None, :].float()) * -10000.0
            x = self.norm(self.words(tokens) + self.places(torch.arange(tokens.shape[1])[None]))
            for layer in self.layers:
                x = layer(x, bias)
            return x

    runs = [
        {
            "tokens": np.arange(batch * length).reshape(batch, length) % 50,
            "mask": np.tri(batch, length, 3, int),
        }
        for batch, length in [(2, 7), (3, 9)]
    ]
    torch.onnx.export(
        Encoder().eval(),
        tuple(map(torch.from_numpy, runs[0].values())),
        folder / "model.onnx",
        dynamo=False,
        input_names=list(runs[0]),
        dynamic_axes={name: {0: "batch", 1: "length"} for name in runs[0]},
        opset_version=14,
    )
    return folder / "model.onnx", runs


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    from onnxruntime.transformers.optimizer import optimize_model

    plain, runs = export_bert(tmp_path_factory.mktemp("bert"))
    fused = plain.with_name("fused.onnx")
    optimize_model(str(plain), "bert", num_heads=2, hidden_size=32).save_model_to_file(str(fused))
    return plain, fused, runs


@pytest.mark.slow
def test_a_fused_bert_is_right_and_its_layers_take_the_same_nodes(bert):
    plain, fused, runs = bert
    assert {"Attention", "SkipLayerNormalization", "BiasGelu"} <= operators_of(fused)
    assert_matches_onnx_runtime(fused, *runs, symbolic=True)
    before, after = (clarion.Program(engine(), clarion.load_onnx(path)) for path in (plain, fused))
    assert sum(node.kernel.startswith("attention") for node in after.nodes) == 2
    plain_nodes, fused_nodes = ([node.primitive for node in each.nodes] for each in (before, after))
    assert fused_nodes[fused_nodes.index("attention") :] == plain_nodes[plain_nodes.index("attention") :]
    # The optimiser adds two casts of indices, and five nodes turn the mask into lengths and back.
    assert len(fused_nodes) <= len(plain_nodes) + 7


@pytest.mark.slow
def test_a_fused_and_dynamically_quantized_bert(bert):
    _, fused, runs = bert
    path = fused.with_name("quantized.onnx")
    quantization.quantize_dynamic(
        fused,
        path,
        weight_type=quantization.QuantType.QUInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    path = optimized(path)
    assert {"QAttention", "DynamicQuantizeMatMul"} <= operators_of(path)
    (expected,) = reference_session(path).run(None, runs[0])
    (result,) = results_of(path, runs[0])
    assert np.linalg.norm(result - expected) < 1e-2 * np.linalg.norm(
        expected
    )  # A level may round the other way.
