"""The domain com.microsoft, held to ONNX Runtime. What it runs only on GPUs is held to ONNX's spelling."""

import numpy as np
import onnx
import pytest

from tests.cli.command import parse_model, save_model
from tests.onnx.reference import (
    assert_close,
    assert_matches_onnx_runtime,
    case,
    levels,
    model_of,
    noise,
    reference_session,
    results_of,
)

slow = pytest.mark.slow
FLAGS = np.int32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]])
CACHE = "float[n, 2, past, 16] old_k, float[n, 2, past, 16] old_v, int32[n] last, int32 total"
TABLES = "float[12, 8] cos, float[12, 8] sin"


def other_noise(*shape):
    return noise(2, *shape)[1]


STEPS = {"step": np.array(0.05, np.float32), "zero": np.array(120, np.uint8)}

CASES = [
    case(
        "convolutions with activations",
        """(float[n, 3, h, w] x, float[3, 3, 3, 3] k, float[3] b) => (float[] y, float[] z) {
            y = com.microsoft.FusedConv<activation = "Clip", activation_params = [-1.0, 2.0],
                                        pads = [1, 1, 1, 1]>(x, k, b, x)
            z = com.microsoft.FusedConv<activation = "HardSigmoid", activation_params = [0.1, 0.4]>(x, k)
        }""",
        x=(2, 3, 4, 5),
        k=(3, 3, 3, 3),
        b=(3,),
    ),
    case(
        "products",
        """(float[n, 3] x, float[4, 3] w, float[4] b, float[5, 2, 3] p, float[2, 4, 5] q)
           => (float[] y, float[] z) {
            y = com.microsoft.FusedGemm<transB = 1, activation = "LeakyRelu", activation_alpha = 0.25>(
                x, w, b)
            turned = Transpose<perm = [1, 0, 2]>(q)
            z = com.microsoft.FusedMatMul<transA = 1, transB = 1, transBatchA = 1, transBatchB = 1,
                                          alpha = 0.5>(p, turned)
        }""",
        x=(2, 3),
        w=(4, 3),
        b=(4,),
        p=(5, 2, 3),
        q=(2, 4, 5),
    ),
    case(
        "the forms of GELU",
        """(float[n, 7] x, float[7] bias) => (float[] a, float[] b, float[] c, float[] d) {
            a = com.microsoft.Gelu(x)  b = com.microsoft.BiasGelu(x, bias)
            c = com.microsoft.FastGelu(x, bias)  d = com.microsoft.QuickGelu(x)
        }""",
        x=(3, 7),
        bias=(7,),
    ),
    case(
        "norms of sums",
        """(float[n, t, 6] x, float[1, t, 6] skip, float[6] w, float[6] b)
           => (float[] y, float[] sum, float[] z, float[] plain) {
            y, "", "", sum = com.microsoft.SkipLayerNormalization<epsilon = 0.1>(x, skip, w, b, w)
            z = com.microsoft.SkipSimplifiedLayerNormalization(x, skip, w, b)
            plain = SimplifiedLayerNormalization<axis = -1, epsilon = 0.01>(x, w)
        }""",
        x=(2, 3, 6),
        skip=(1, 3, 6),
        w=(6,),
        b=other_noise(6),
    ),
    case(
        "embeddings and attention as in BERT",
        """(int32[n, t] ids, int32[n, t] flags, float[9, 8] words, float[7, 8] places, float[2, 8] kinds,
            float[8] g, float[8, 24] w, float[24] b) => (float[] y, int32[] lengths) {
            x, lengths = com.microsoft.EmbedLayerNormalization(ids, flags, words, places, kinds, g, g, flags)
            y = com.microsoft.Attention<num_heads = 2>(x, w, b, lengths)
        }""",
        ids=np.int32([[3, 8, 0, 1, 1], [2, 5, 7, 7, 4]]),
        flags=FLAGS,
        words=(9, 8),
        places=(7, 8),
        kinds=(2, 8),
        g=(8,),
        w=noise(8, 24) / 3,
        b=(24,),
    ),
    case(
        "attention with a past, and with padding on both sides",
        """(float[n, t, 8] x, float[8, 24] w, float[24] b, int32[n, all] flags, float[2, n, 2, p, 4] past,
            int32[m] bounds, float[1, 2, t, t] bias) => (float[] y, float[] present, float[] z) {
            y, present = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, b, flags, past)
            z = com.microsoft.Attention<num_heads = 2, scale = 0.3, qkv_hidden_sizes = [6, 6, 12]>(
                x, w, b, bounds, "", bias)
        }""",
        slow,
        x=(2, 3, 8),
        w=noise(8, 24) / 3,
        b=(24,),
        flags=FLAGS,
        past=(2, 2, 2, 2, 4),
        bounds=np.int32([3, 2, 1, 0]),
        bias=(1, 2, 3, 3),
    ),
    case(
        "multi-head attention to itself with a past, and across to a cache",
        """(float[n, t, 8] q, float[n, t, 8] k, float[24] b, int32[n, all] flags, float[n, 2, p, 4] past)
           => (float[] y, float[] keys, float[] values, float[] z) {
            y, keys, values = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(
                q, k, q, b, flags, "", past, past)
            z = com.microsoft.MultiHeadAttention<num_heads = 2>(q, past, past, b)
        }""",
        q=(2, 3, 8),
        k=other_noise(2, 3, 8),
        b=(24,),
        flags=FLAGS,
        past=(2, 2, 2, 4),
    ),
    case(
        "older names of ONNX's operators",
        """(float[n, 3, 4] x, float[n, 3, 4] w, int64 k, float step, uint8 zero)
           => (float[] product, float[] lower, float[] rounded) {
            product = com.microsoft.TransposeMatMul<transA = 1, alpha = 2.0>(x, w)
            lower = com.microsoft.Trilu<upper = 0>(x, k)
            levels = com.microsoft.QuantizeLinear(x, step, zero)
            rounded = com.microsoft.DequantizeLinear(levels, step, zero)
        }""",
        x=(2, 3, 4),
        w=other_noise(2, 3, 4),
        k=np.array(1),
        **STEPS,
    ),
    case(
        "windows over levels with their channels last",
        """(uint8[n, h, w, 3] x, uint8[4, 3, 2, 2] k, int32[4] b, float step, uint8 zero, float wide)
           => (uint8[] y, uint8[] z, uint8[] mean) {
            y = com.microsoft.NhwcMaxPool<kernel_shape = [2, 3], strides = [2, 1], pads = [0, 1, 1, 1]>(x)
            z = com.microsoft.QLinearConv<channels_last = 1>(x, step, zero, k, step, zero, wide, zero, b)
            mean = com.microsoft.QLinearGlobalAveragePool<channels_last = 1>(x, step, zero, wide, zero)
        }""",
        x=levels(np.uint8, 2, 5, 4, 3),
        k=levels(np.uint8, 4, 3, 2, 2),
        b=np.int32([-900, 0, 70, 4000]),
        wide=np.array(0.731, np.float32),
        **STEPS,
    ),
    case(
        "a choice and a product of levels",
        """(bool[n, 4] flags, uint8[n, 4] x, uint8[4] other, uint8[4, 3] w, float[3] b, float step,
            uint8 zero, float wide) => (uint8[] y, float[] z) {
            y = com.microsoft.QLinearWhere(flags, x, step, zero, other, wide, zero, wide, zero)
            z = com.microsoft.MatMulIntegerToFloat(x, w, step, wide, zero, zero, b)
        }""",
        flags=noise(2, 4) > 0,
        x=levels(np.uint8, 2, 4),
        other=levels(np.uint8, 4),
        w=levels(np.uint8, 4, 3),
        b=(3,),
        wide=np.array(0.0731, np.float32),
        **STEPS,
    ),
    case(
        "embeddings of levels",
        """(int32[n, t] ids, int32[n, t] flags, uint8[9, 8] words, uint8[7, 8] places, uint8[2, 8] kinds,
            uint8[8] g, float step, uint8 zero) => (float[] y, int32[] lengths) {
            y, lengths = com.microsoft.QEmbedLayerNormalization(ids, flags, words, places, kinds, g, g, flags,
                step, step, step, step, step, zero, zero, zero, zero, zero)
        }""",
        ids=np.int32([[3, 8, 0, 1, 1], [2, 5, 7, 7, 4]]),
        flags=FLAGS,
        words=levels(np.uint8, 9, 8),
        places=levels(np.uint8, 7, 8),
        kinds=levels(np.uint8, 2, 8),
        g=levels(np.uint8, 8),
        **STEPS,
    ),
    case(
        "rotary embeddings",
        f"""(float[n, t, 32] x, int64[n, t] places, int64[1] first, {TABLES}) => (float[] y, float[] z) {{
            y = com.microsoft.RotaryEmbedding(x, places, cos, sin)
            z = com.microsoft.RotaryEmbedding<interleaved = 1, num_heads = 1, rotary_embedding_dim = 16>(
                x, first, cos, sin)
        }}""",
        slow,
        x=(2, 3, 32),
        places=np.int64([[0, 1, 2], [7, 3, 11]]),
        first=np.int64([4]),
        cos=(12, 8),
        sin=other_noise(12, 8),
    ),
    *(
        case(
            f"grouped queries: {name}",
            f"""(float[n, t, 128] x, {CACHE}, {TABLES}, float[4] sinks)
                => (float[] y, float[] k, float[] v) {{
                y, k, v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, {attributes}>(
                    x, "", "", old_k, old_v, last, total, cos, sin{more})
            }}""",
            slow,
            x=(len(last), length, 128),
            old_k=(len(last), 2, past, 16),
            old_v=other_noise(len(last), 2, past, 16),
            last=np.int32(last),
            total=np.array(max(last) + 1, np.int32),
            cos=(12, 8),
            sin=other_noise(12, 8),
            sinks=(4,),
        )
        for name, length, past, last, attributes, more in [
            ("a prompt", 4, 0, [3, 3], "do_rotary = 1, softcap = 3.0", ""),
            ("a token after two lengths", 1, 5, [5, 2], "do_rotary = 1, local_window_size = 3", ""),
            (
                "a chunk in a large cache",
                3,
                9,
                [4],
                "do_rotary = 1, rotary_interleaved = 1",
                ', "", "", sinks',
            ),
        ]
    ),
]


@pytest.mark.parametrize(("graph", "opset", "inputs"), CASES)
def test_matches_onnx_runtime(graph, opset, inputs, tmp_path):
    assert_matches_onnx_runtime(save_model(tmp_path, parse_model(graph, opset)), inputs, symbolic=True)


def test_a_recurrent_cell_with_8_bit_weights(tmp_path):
    graph = """(float[t, n, 3] x) => (float[] y) {
        y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 4, direction = "bidirectional">(
            x, w, r, b, "", "", "", "", steps, zeros, steps, zeros)
    }"""
    weights = {"w": levels(np.uint8, 2, 3, 16), "r": levels(np.uint8, 2, 4, 16), "b": noise(2, 32)}
    model = model_of(graph, **weights, steps=np.float32([0.004, 0.006]), zeros=np.uint8([120, 131]))
    inputs = {"x": noise(5, 2, 3)}
    (expected,) = reference_session(model.SerializeToString()).run(None, inputs)
    (result,) = results_of(save_model(tmp_path, model), inputs)
    # ONNX Runtime rounds each step's data to 8 bits, and Clarion does not.
    assert np.linalg.norm(result - expected) < 1e-2 * np.linalg.norm(expected)


GROUP_NORM = """planes = Transpose<perm = [0, 3, 1, 2]>({})
    normal = GroupNormalization<num_groups = 2>(planes, a, b)
    z = Transpose<perm = [0, 2, 3, 1]>(normal)"""
SPELLINGS = {
    "GroupNorm<groups = 2, activation = 0>(x, a, b)": GROUP_NORM.format("x") + " y = Identity(z)",
    "SkipGroupNorm<groups = 2, activation = 1>(x, a, b, row, a)": "sum = Sum(x, row, a) "
    + GROUP_NORM.format("sum")
    + " gate = Sigmoid(z)  y = Mul(z, gate)",
    "NhwcConv<pads = [1, 0, 1, 1]>(x, w, a)": """planes = Transpose<perm = [0, 3, 1, 2]>(x)
        k = Transpose<perm = [0, 3, 1, 2]>(w)  z = Conv<pads = [1, 0, 1, 1]>(planes, k, a)
        y = Transpose<perm = [0, 2, 3, 1]>(z)""",
    "BiasSplitGelu(x, a)": """sum = Add(x, a)  left, right = Split<axis = -1, num_outputs = 2>(sum)
        gate = Gelu(right)  y = Mul(left, gate)""",
    "BiasAdd(x, a, x)": "y = Sum(x, a, x)",
    "GemmFastGelu(x, m, a)": 'z = MatMul(x, m)  sum = Add(z, a)  y = Gelu<approximate = "tanh">(sum)',
}


@pytest.mark.parametrize("node", SPELLINGS, ids=lambda node: node.split("<")[0].split("(")[0])
def test_matches_its_spelling(node, tmp_path):
    constants = {
        "a": noise(6),
        "b": other_noise(6),
        "row": noise(1, 6),
        "w": noise(6, 3, 2, 6),
        "m": noise(6, 6),
    }
    fused, spelt = (
        model_of(f"(float[1, h, w, 6] x) => (float[] y) {{ {body} }}", 21, **constants)
        for body in (f"y = com.microsoft.{node}", SPELLINGS[node])
    )
    inputs = {"x": noise(1, 4, 5, 6)}
    (expected,) = reference_session(spelt.SerializeToString()).run(None, inputs)
    assert_close(*results_of(save_model(tmp_path, fused), inputs), expected)


def test_packed_heads_are_the_separate_ones(tmp_path):
    graph = """(float[2, 5, 2, 3, 4] x, float[2, 5, 8] q, float[2, 5, 2, 2, 4] pair)
               => (float[] y, float[] z) {
        y = com.microsoft.MultiHeadAttention<num_heads = 2>(x)
        z = com.microsoft.MultiHeadAttention<num_heads = 2>(q, pair)
    }"""
    x = noise(2, 5, 2, 3, 4)
    q, k, v = x.transpose(3, 0, 2, 1, 4)
    powers = np.exp(q @ k.swapaxes(2, 3) / 2)
    expected = (powers / powers.sum(-1, keepdims=True) @ v).swapaxes(1, 2).reshape(2, 5, 8)
    inputs = {"x": x, "q": x[:, :, :, 0].reshape(2, 5, 8), "pair": x[:, :, :, 1:]}
    for result in results_of(save_model(tmp_path, graph), inputs):
        assert_close(result, expected)


@slow
@pytest.mark.parametrize("is_bidirectional", [False, True])
def test_relative_position_bias_is_that_of_t5(is_bidirectional, tmp_path):
    import torch
    from transformers.models.t5.modeling_t5 import T5Attention

    graph = f"""() => (float[] y) {{
        y = com.microsoft.RelativePositionBias<max_distance = 128, is_bidirectional = {is_bidirectional:d}>(
            table, n, n)
    }}"""
    table, places = noise(32, 2), torch.arange(150)
    buckets = T5Attention._relative_position_bucket(places - places[:, None], is_bidirectional).numpy()
    model = save_model(tmp_path, model_of(graph, table=table, n=np.int64([150])))
    assert_close(*results_of(model, {}), table.T[None, :, buckets])


@pytest.mark.parametrize(
    ("bits", "zeros"),
    [
        (4, None),
        (4, levels(np.uint8, 5, 2)),
        (4, noise(15) + 8),
        pytest.param(2, levels(np.uint8, 5), marks=slow),
    ],
)
def test_a_product_with_packed_weights(bits, zeros, tmp_path):
    graph = f"""(float[n, 40] x) => (float[] y) {{
        y = com.microsoft.MatMulNBits<K = 40, N = 5, bits = {bits}, block_size = 16>(
            x, w, scales, {'""' if zeros is None else "zeros"}, "", bias)
    }}"""
    constants = {"w": levels(np.uint8, 5, 3, 2 * bits), "scales": noise(15) / 8, "bias": noise(5)}
    model = model_of(graph, **constants, **({} if zeros is None else {"zeros": zeros}))
    assert_matches_onnx_runtime(save_model(tmp_path, model), {"x": noise(3, 40)}, symbolic=True)


@pytest.mark.parametrize("element", ["UINT8", "UINT4", "INT4"])
def test_an_embedding_with_packed_rows(element, tmp_path):
    graph = """(int64[n, t] ids) => (float[] y) {
        y = com.microsoft.GatherBlockQuantized<block_size = 16>(rows, ids, scales, zeros)
    }"""
    model = model_of(
        graph, 21, rows=levels(np.uint8, 7, 16), zeros=levels(np.uint8, 7, 1), scales=noise(7, 2)
    )
    if element != "UINT8":
        for tensor in model.graph.initializer[:2]:
            tensor.data_type = onnx.TensorProto.DataType.Value(element)
            tensor.dims[1] *= 2
    assert_matches_onnx_runtime(save_model(tmp_path, model), {"ids": np.int64([[6, 0, -2]])}, symbolic=True)
