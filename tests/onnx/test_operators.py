"""What ONNX's suite leaves out of the lowerings, held to ONNX Runtime with symbolic sizes."""

import numpy as np
import onnx.parser
import pytest

import clarion
from tests.cli.command import outputs_of, parse_model, save_model
from tests.onnx.reference import assert_matches_onnx_runtime, case, levels, noise, results_of

slow = pytest.mark.slow


CASES = [
    case(
        "transposed convolution with 15 channels, groups and dilation",
        """(float[n, 15, h, w] x, float[15, 2, 3, 4] k, float[6] b) => (float[] y) {
            y = ConvTranspose<group = 3, strides = [2, 3], dilations = [2, 1], pads = [1, 0, 2, 3],
                              output_padding = [1, 2]>(x, k, b)
        }""",
        x=(2, 15, 4, 5),
        k=(15, 2, 3, 4),
        b=(6,),
    ),
    case(
        "transposed convolutions that double an image, with many filters",
        """(float[n, 5, h, w] x, float[5, 64, 4, 4] k, float[64] b, float[5, 80, 3, 3] c)
           => (float[] y, float[] z) {
            doubled = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(x, k, b)
            y = Relu(doubled)
            z = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1], output_padding = [1, 1]>(x, c)
        }""",
        x=(2, 5, 3, 4),
        k=(5, 64, 4, 4),
        b=(64,),
        c=(5, 80, 3, 3),
    ),
    case(
        "transposed convolution with a stride beyond the kernel, and in three axes",
        """(float[1, 2, n] x, float[2, 3, 2] k, float[1, 2, 3, 2, 3] v, float[2, 2, 3, 3, 3] c)
           => (float[] y, float[] z) {
            y = ConvTranspose<strides = [5]>(x, k)
            z = ConvTranspose<strides = [2, 2, 2], auto_pad = "SAME_LOWER">(v, c)
        }""",
        slow,
        x=(1, 2, 4),
        k=(2, 3, 2),
        v=(1, 2, 3, 2, 3),
        c=(2, 2, 3, 3, 3),
    ),
    case(
        "elements gathered by indices that repeat along outer, inner and shorter axes",
        """(float[n, 5, 8] x) => (float[] rows, float[] columns, float[] both, float[] part)
            <int64[1, 3, 1] across = {4, -1, 0}, int64[5, 2] along = {7, 0, 1, -2, 3, 3, -8, 6, 5, 4},
             int64[2] two = {6, -1}, int64[1] zero = {0}, int64[1] one = {1}, int64[2] wide = {3, 8},
             int64[2] tall = {5, 2}, int64[3] few = {1, 4, 2}> {
            shape = Shape(x)  batch = Slice(shape, zero, one)
            of_rows = Concat<axis = 0>(batch, wide)  of_columns = Concat<axis = 0>(batch, tall)
            a = Expand(across, of_rows)  rows = GatherElements<axis = 1>(x, a)
            b = Expand(along, of_columns)  columns = GatherElements<axis = -1>(x, b)
            c = Expand(two, of_columns)  both = GatherElements<axis = 2>(x, c)
            d = Expand(two, few)  part = GatherElements<axis = 2>(x, d)
        }""",
        x=(3, 5, 8),
    ),
    case(
        "bidirectional LSTM with lengths, peepholes and a clip",
        """(float[t, n, 3] x, float[2, 20, 3] w, float[2, 20, 5] r, float[2, 40] b, int32[n] ends,
            float[2, n, 5] h, float[2, 15] p) => (float[] y, float[] last, float[] memory) {
            y, last, memory = LSTM<hidden_size = 5, direction = "bidirectional", clip = 2.0>(
                x, w, r, b, ends, h, h, p)
        }""",
        slow,
        x=(6, 3, 3),
        w=(2, 20, 3),
        r=(2, 20, 5),
        b=(2, 40),
        ends=np.int32([6, 1, 4]),
        h=(2, 3, 5),
        p=(2, 15),
    ),
    case(
        "bidirectional GRU as PyTorch has it, with lengths and first states",
        """(float[t, n, 3] x, float[2, 12, 3] w, float[2, 12, 4] r, float[2, 24] b, float[2, n, 4] h)
           => (float[] y, float[] last) <int32[3] ends = {4, 1, 2}> {
            y, last = GRU<hidden_size = 4, linear_before_reset = 1, direction = "bidirectional">(
                x, w, r, b, ends, h)
        }""",
        x=(4, 3, 3),
        w=(2, 12, 3),
        r=(2, 12, 4),
        b=(2, 24),
        h=(2, 3, 4),
    ),
    case(
        "GRU as PyTorch has it, and a reversed RNN with Relu",
        """(float[t, n, 3] x, float[1, 12, 3] w, float[1, 12, 4] r, float[1, 24] b, float[1, 12, 12] s)
           => (float[] y, float[] last, float[] z) {
            y, last = GRU<hidden_size = 4, linear_before_reset = 1>(x, w, r, b)
            z = RNN<hidden_size = 12, direction = "reverse", activations = ["Relu"]>(x, w, s)
        }""",
        slow,
        x=(3, 2, 3),
        w=(1, 12, 3),
        r=(1, 12, 4),
        b=(1, 24),
        s=(1, 12, 12),
    ),
    case(
        "einsum with three operands, a broadcast ellipsis and no arrow",
        """(float[n, 3, 4] a, float[1, 4, 5] b, float[5, 5] c) => (float[] y, float[] outer, float[] trace) {
            y = Einsum<equation = "...ij, ...jk, kl -> l...i">(a, b, c)
            outer = Einsum<equation = "zij,ab">(a, c)
            trace = Einsum<equation = "ii">(c)
        }""",
        slow,
        a=(2, 3, 4),
        b=(1, 4, 5),
        c=(5, 5),
    ),
    case(
        "quantised layer with a zero point for each column",
        """(float[n, 67] x, int8[67, 5] w, int8[5] zeros) => (int32[] y) {
            q, scale, zero = DynamicQuantizeLinear(x)
            y = MatMulInteger(q, w, zero, zeros)
        }""",
        x=(3, 67),
        w=levels(np.int8, 67, 5) // 2,
        zeros=levels(np.int8, 5),
    ),
    case(
        "integer convolution with groups and strides",
        """(uint8[n, 4, 6, 7] x, uint8[6, 2, 3, 2] w) => (int32[] y) <uint8 zero = {100}> {
            y = ConvInteger<group = 2, strides = [2, 1], pads = [1, 0, 1, 1]>(x, w, zero, zero)
        }""",
        slow,
        x=levels(np.uint8, 2, 4, 6, 7),
        w=levels(np.uint8, 6, 2, 3, 2),
    ),
    case(
        "indices of maxima over several planes",
        """(float[n, 3, h, 6] x) => (float[] y, int64[] at, int64[] across) {
            y, at = MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1]>(x)
            z, across = MaxPool<kernel_shape = [2, 2], storage_order = 1>(x)
        }""",
        slow,
        x=(2, 3, 5, 6),
    ),
    case(
        "scatter into part of the data, and padding with a given value",
        """(float[n, 5] x, int64[2, 3] at, float[2, 3] new, float fill) => (float[] y, float[] z)
           <int64[4] pads = {1, -1, 0, 2}> {
            y = ScatterElements<reduction = "add">(x, at, new)
            z = Pad(x, pads, fill)
        }""",
        slow,
        x=(3, 5),
        at=np.int64([[0, -1, 2], [0, 2, 1]]),
        new=(2, 3),
        fill=(),
    ),
    case(
        "cubic resizing of symbolic sizes",
        """(float[1, 2, h, w] x) => (float[] y) <int64[4] sizes = {1, 2, 9, 4}> {
            y = Resize<mode = "cubic", coordinate_transformation_mode = "pytorch_half_pixel">(
                x, "", "", sizes)
        }""",
        slow,
        x=(1, 2, 5, 7),
    ),
    case(
        "LSTM with coupled gates and activations that have parameters",
        """(float[t, n, 3] x, float[2, 16, 3] w, float[2, 16, 4] r, float[2, 32] b, float[2, 12] p)
           => (float[] y, float[] z) {
            y = LSTM<hidden_size = 4, direction = "bidirectional", input_forget = 1,
                     activations = ["HardSigmoid", "Softsign", "ScaledTanh", "Sigmoid", "Elu", "Affine"],
                     activation_alpha = [0.3, 1.5, 0.7, 0.5], activation_beta = [0.4, 0.8, -0.1]>(
                x, w, r, b, "", "", "", p)
            z = LSTM<hidden_size = 4, direction = "bidirectional",
                     activations = ["hardsigmoid", "Tanh", "Tanh", "Sigmoid", "LeakyRelu", "Tanh"]>(
                x, w, r, b)
        }""",
        x=(4, 2, 3),
        w=(2, 16, 3),
        r=(2, 16, 4),
        b=(2, 32),
        p=(2, 12),
    ),
    case(
        "GRU and RNN with activations that have parameters",
        """(float[t, n, 3] x, float[1, 12, 3] w, float[1, 12, 4] r, float[2, 4, 3] v, float[2, 4, 4] s)
           => (float[] y, float[] z) {
            y = GRU<hidden_size = 4, activations = ["HardSigmoid", "ThresholdedRelu"],
                    activation_alpha = [0.25, 0.5]>(x, w, r)
            z = RNN<hidden_size = 4, direction = "bidirectional", activations = ["Tanh", "LeakyRelu"],
                    activation_alpha = [0.0, 0.25], activation_beta = [0.0, 0.0]>(x, v, s)
        }""",
        slow,
        x=(3, 2, 3),
        w=(1, 12, 3),
        r=(1, 12, 4),
        v=(2, 4, 3),
        s=(2, 4, 4),
    ),
    case(
        "batch norm with the batch's statistics",
        """(float[n, 3, t] x, float[3] a, float[3] b) => (float[] y, float[] mean, float[] variance) {
            y, mean, variance = BatchNormalization<training_mode = 1, momentum = 0.75>(x, a, b, b, a)
        }""",
        x=(2, 3, 5),
        a=np.float32([0.5, 1, 2]),
        b=(3,),
    ),
    case(
        "batch norm for each pixel, and operators that ONNX has dropped",
        """(float[n, 2, 3, 1] x, float[2, 3, 1] a) => (float[] y, float[] z) {
            squares = Mul(a, a)
            y = BatchNormalization<spatial = 0>(x, a, a, a, squares)
            scaled = ImageScaler<scale = 0.5, bias = [1.0, -1.0]>(x)
            line = Affine<alpha = 2.0, beta = 0.5>(scaled)
            curve = ScaledTanh<alpha = 1.5, beta = 0.25>(line)
            z = ParametricSoftplus<alpha = 0.5, beta = 3.0>(curve)
        }""",
        slow,
        opset=7,
        x=(2, 2, 3, 1),
        a=(2, 3, 1),
    ),
    case(
        "resizing integers",
        """(int32[1, 1, h, w] labels, uint8[1, 1, h, w] pixels) => (int32[] y, uint8[] z)
           <float[4] scales = {1, 1, 2, 2}> {
            y = Resize(labels, "", scales)
            z = Resize<mode = "linear">(pixels, "", scales)
        }""",
        labels=levels(np.int32, 1, 1, 3, 4),
        pixels=levels(np.uint8, 1, 1, 3, 4),
    ),
    case(
        "resizing symbolic sizes with aligned corners, antialiasing, or the aspect ratio kept",
        """(float[1, 2, h, w] x) => (float[] a, float[] b, float[] c)
           <float[4] scales = {1, 1, 0.5, 0.5}, int64[2] sizes = {4, 3}> {
            a = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, "", scales)
            b = Resize<mode = "linear", antialias = 1, exclude_outside = 1, axes = [2, 3]>(x, "", "", sizes)
            c = Resize<mode = "linear", keep_aspect_ratio_policy = "not_smaller", axes = [2, 3]>(
                x, "", "", sizes)
        }""",
        slow,
        x=(1, 2, 7, 10),
    ),
    case(
        "upsampling by scales that are computed from sizes",
        """(float[1, 2, h, w] x, float[rows, columns] like) => (float[] y, float[] z)
           <float[2] ones = {1, 1}, int64[2] plane = {2, 3}, float[3, 2, 1, 1] k = {1, 2, 3, 4, 5, 6},
            float[4] mixed = {1, 1, 2, 0.6}> {
            shape = Shape(x)  before = Gather(shape, plane)  after = Shape(like)
            a = Cast<to = 1>(after)  b = Cast<to = 1>(before)  ratios = Div(a, b)
            scales = Concat<axis = 0>(ones, ratios)
            larger = Resize(x, scales)
            y = Conv(larger, k)
            z = Resize(x, mixed)
        }""",
        slow,
        opset=10,
        x=(1, 2, 4, 8),
        like=(10, 6),
    ),
]


@pytest.mark.parametrize(("graph", "opset", "inputs"), CASES)
def test_matches_onnx_runtime(graph, opset, inputs, tmp_path):
    assert_matches_onnx_runtime(save_model(tmp_path, parse_model(graph, opset)), inputs, symbolic=True)


@pytest.mark.parametrize(
    "body",
    [
        "real = DequantizeLinear<axis = 0>(w, scales, zeros) y = Conv(x, real)",
        pytest.param(
            """q = QuantizeLinear(x, step, middle)
               sums = QLinearConv(q, step, middle, w, scales, zeros, step, middle)
               y = DequantizeLinear(sums, step, middle)""",
            marks=slow,
        ),
    ],
    ids=["QDQ", "QLinear"],
)
def test_8_bit_weights_stay_8_bit(body, tmp_path):
    model = parse_model(
        "(float[1, 64, 3, 4] x) => (float[] y) <float step = {0.0625}, uint8 middle = {128}> {" + body + "}"
    )
    weights = levels(np.int8, 32, 64, 3, 3) // 2
    constants = {"w": weights, "scales": np.float32([2**-10, 2**-11] * 16), "zeros": np.zeros(32, np.int8)}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    path = save_model(tmp_path, model)
    assert_matches_onnx_runtime(path, {"x": noise(1, 64, 3, 4)})
    program = clarion.Program(clarion.Engine(), clarion.load_onnx(path))
    assert weights.size <= program.engine.statistics.allocated_bytes < 1.5 * weights.size


@pytest.mark.parametrize("length", [6, 7])
def test_a_real_signal_has_exactly_real_first_and_middle_bins(length, tmp_path):
    x = noise(2, length, 1) * 1e6
    graph = f"(float[2, {length}, 1] x) => (float[] y) {{ y = DFT(x) }}"
    (result,) = results_of(save_model(tmp_path, graph), {"x": x})
    np.testing.assert_allclose(result @ [1, 1j], np.fft.fft(x[..., 0].astype(float)), rtol=1e-6)
    assert not result[:, np.arange(length) * 2 % length == 0, 1].any()


def test_nested_functions_pass_on_their_attributes(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20, "own": 1]>
        graph (float[4] x) => (float[4] y) { y = own.Twice<slope = 0.5>(x) }
        <domain: "own", opset_import: ["": 20]>
        Leak <rate: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @rate>(x) }
        <domain: "own", opset_import: ["own": 1]>
        Twice <slope> (x) => (y) { a = own.Leak<rate: float = @slope>(x) y = own.Leak(a) }
    """)
    assert_matches_onnx_runtime(save_model(tmp_path, model), {"x": np.float32([-8, -1, 0, 3])})


def test_random_tensors_have_their_distributions(tmp_path):
    graph = """() => (float[] even, float[] bell, float[] other) {
        even = RandomUniform<shape = [100, 200], low = 2.0, high = 4.0, seed = 1.0>()
        bell = RandomNormalLike<mean = 1.0, scale = 3.0>(even)
        other = RandomNormalLike<mean = 1.0, scale = 3.0>(even)
    }"""
    even, bell, other = (array.ravel() for array in outputs_of(save_model(tmp_path, graph)))
    assert np.quantile(even, [0, 0.25, 0.5, 1]) == pytest.approx([2, 2.5, 3, 4], abs=0.03)
    assert np.quantile(bell, [0.1587, 0.5, 0.9772]) == pytest.approx([-2, 1, 7], abs=0.2)
    assert abs(np.corrcoef(bell, other)[0, 1]) < 0.03
    assert abs(np.corrcoef(even[1:], even[:-1])[0, 1]) < 0.03
