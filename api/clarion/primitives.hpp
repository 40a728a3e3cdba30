#pragma once

// The operations that a topology is built from. Each is a value that lists its fields once, in `fields`;
// names and defaults are append-only. Axes may be negative, counting from the last. Images are
// [batch, channels, spatial...] whatever order the compiler gives them in memory.

#include <clarion/tensor.hpp>

#include <variant>

namespace clarion {

using Integers = std::vector<std::int64_t>;

/// A tensor that the caller binds before a run. Each symbol must stand alone as a size of some input.
struct Input {
    ElementType element = ElementType::f32;
    Shape shape;

    static constexpr std::string_view name = "input";
    static void fields(auto& self, auto&& field) {
        field("element", self.element);
        field("shape", self.shape);
    }
};

struct Constant {
    Tensor value;

    static constexpr std::string_view name = "constant";
    static void fields(auto& self, auto&& field) { field("value", self.value); }
};

/// How a window slides over one to three spatial axes. An empty list means ones, or zeros for padding.
struct Window {
    Integers strides;
    Integers dilations;
    std::vector<Dimension> pads_begin;
    std::vector<Dimension> pads_end;

    static void fields(auto& self, auto&& field) {
        field("strides", self.strides);
        field("dilations", self.dilations);
        field("pads_begin", self.pads_begin);
        field("pads_end", self.pads_end);
    }
};

/// Inputs: image, weights [outputs, channels / groups, kernel...], and optionally bias [outputs].
/// An image and weights of i8 or u8, without a bias, give exact sums in i32.
struct Convolution {
    Window window;
    std::int64_t groups = 1;

    static constexpr std::string_view name = "convolution";
    static void fields(auto& self, auto&& field) {
        Window::fields(self.window, field);
        field("groups", self.groups);
    }
};

/// The product of two inputs by NumPy's rules: leading axes broadcast, and either may be a vector.
struct MatMul {
    static constexpr std::string_view name = "matmul";
    static void fields(auto& /*self*/, auto&& /*field*/) {}
};

/// Inputs: data [..., features], weights [outputs, features], and optionally bias [outputs].
struct FullyConnected {
    static constexpr std::string_view name = "fully_connected";
    static void fields(auto& /*self*/, auto&& /*field*/) {}
};

enum class PoolingMode { max, average, average_with_padding };

struct Pooling {
    PoolingMode mode = PoolingMode::max;
    Integers kernel;
    Window window;
    /// Keeps a last window that overhangs the padding, unless it would start beyond the image.
    bool ceil_mode = false;

    static constexpr std::string_view name = "pooling";
    static void fields(auto& self, auto&& field) {
        field("mode", self.mode);
        field("kernel", self.kernel);
        Window::fields(self.window, field);
        field("ceil_mode", self.ceil_mode);
    }
};

// clang-format off
enum class Function {
    // One input.
    identity, negate, abs, sign, floor, ceil, round, reciprocal, sqrt, exp, log, sin, cos, tanh, erf,
    relu, sigmoid, swish, softplus, gelu, gelu_tanh, hard_swish, is_nan, logical_not,
    tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh, expm1, bitwise_not,
    // Two inputs. The second of `leaky_relu` is the slope. Integers divide toward zero.
    add, subtract, multiply, divide, power, minimum, maximum, leaky_relu,
    equal, less, less_equal, greater, greater_equal, logical_and, logical_or, logical_xor,
    // A remainder has the sign of the dividend. A shift by the type's width or more gives 0.
    remainder, bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right,
    // Three inputs: clamp(x, low, high) and select(condition, if_true, if_false).
    clamp, select,
    // ONNX's activations of these names: softsign(x), two of (x, alpha) and three of (x, alpha, beta).
    softsign, elu, thresholded_relu, affine, scaled_tanh, hard_sigmoid,
};
// clang-format on

/// Applies a function to each element. Inputs have one element type, and broadcast by NumPy's rules.
struct Pointwise {
    Function function = Function::identity;

    static constexpr std::string_view name = "pointwise";
    static void fields(auto& self, auto&& field) { field("function", self.function); }
};

enum class Reduction { sum, mean, max, min, product };

/// Reduces over `axes`; over none, if the list is empty. Booleans have only a maximum and a minimum.
struct Reduce {
    Reduction reduction = Reduction::sum;
    Integers axes;
    bool keep_axes = true;

    static constexpr std::string_view name = "reduce";
    static void fields(auto& self, auto&& field) {
        field("reduction", self.reduction);
        field("axes", self.axes);
        field("keep_axes", self.keep_axes);
    }
};

struct Softmax {
    std::int64_t axis = -1;
    /// Gives the logarithms of the weights, also of those that would round to 0 or 1.
    bool logarithmic = false;

    static constexpr std::string_view name = "softmax";
    static void fields(auto& self, auto&& field) {
        field("axis", self.axis);
        field("logarithmic", self.logarithmic);
    }
};

/// (x - mean) / sqrt(variance + epsilon) over `axes`: layer or instance norm, before scale and shift.
struct Normalize {
    Integers axes;
    float epsilon = 1e-5F;

    static constexpr std::string_view name = "normalize";
    static void fields(auto& self, auto&& field) {
        field("axes", self.axes);
        field("epsilon", self.epsilon);
    }
};

/// softmax(scale * query * key^T + mask) * value. Inputs: query [..., queries, depth], key
/// [..., keys, depth] and value [..., keys, width] with the same leading axes, and optionally a mask
/// that broadcasts to [..., queries, keys], of their type or f32.
struct Attention {
    float scale = 1;

    static constexpr std::string_view name = "attention";
    static void fields(auto& self, auto&& field) { field("scale", self.scale); }
};

struct Concat {
    std::int64_t axis = 0;

    static constexpr std::string_view name = "concat";
    static void fields(auto& self, auto&& field) { field("axis", self.axis); }
};

/// The same elements in row-major order under another shape. One size may be -1, for the rest.
struct Reshape {
    Shape shape;

    static constexpr std::string_view name = "reshape";
    static void fields(auto& self, auto&& field) { field("shape", self.shape); }
};

/// Axis i of the output is axis `order[i]` of the input.
struct Permute {
    Integers order;

    static constexpr std::string_view name = "permute";
    static void fields(auto& self, auto&& field) { field("order", self.order); }
};

/// Takes the `count` elements start, start + step, ... along one axis. All must lie inside it.
struct Slice {
    std::int64_t axis = 0;
    Dimension start;
    Dimension count;
    std::int64_t step = 1;

    static constexpr std::string_view name = "slice";
    static void fields(auto& self, auto&& field) {
        field("axis", self.axis);
        field("start", self.start);
        field("count", self.count);
        field("step", self.step);
    }
};

/// Broadcasts the input against `shape` by NumPy's rules.
struct Broadcast {
    Shape shape;

    static constexpr std::string_view name = "broadcast";
    static void fields(auto& self, auto&& field) { field("shape", self.shape); }
};

/// Adds `value` before and after the input, by one count for each axis.
struct Pad {
    std::vector<Dimension> pads_begin;
    std::vector<Dimension> pads_end;
    float value = 0;

    static constexpr std::string_view name = "pad";
    static void fields(auto& self, auto&& field) {
        field("pads_begin", self.pads_begin);
        field("pads_end", self.pads_end);
        field("value", self.value);
    }
};

/// Inputs: data and integer indices, whose axes replace `axis`. A negative index counts from the end,
/// and one out of range gives zeros.
struct Gather {
    std::int64_t axis = 0;

    static constexpr std::string_view name = "gather";
    static void fields(auto& self, auto&& field) { field("axis", self.axis); }
};

/// The i64 vector start, start + step, ... of `count` elements. It has no inputs, and is how a size that
/// is known only at run time becomes data.
struct Range {
    Dimension start;
    Dimension count;
    std::int64_t step = 1;

    static constexpr std::string_view name = "range";
    static void fields(auto& self, auto&& field) {
        field("start", self.start);
        field("count", self.count);
        field("step", self.step);
    }
};

/// The four ways to round to the nearest element, and linear interpolation.
enum class Interpolation { floor, ceil, round_half_down, round_half_up, linear };

/// Where an output coordinate falls in the input, as in ONNX's Resize.
enum class CoordinateMode { asymmetric, half_pixel, pytorch_half_pixel, align_corners };

struct Resample {
    /// The output's shape, of the input's rank.
    Shape shape;
    Interpolation interpolation = Interpolation::floor;
    CoordinateMode coordinates = CoordinateMode::asymmetric;
    /// The scale of each axis. Empty means the ratio of the sizes.
    std::vector<float> scales;

    static constexpr std::string_view name = "resample";
    static void fields(auto& self, auto&& field) {
        field("shape", self.shape);
        field("interpolation", self.interpolation);
        field("coordinates", self.coordinates);
        field("scales", self.scales);
    }
};

/// Copies the input into another element type, as a C cast does, and optionally another order in memory.
struct Reorder {
    ElementType element = ElementType::f32;
    /// The axes from outermost to innermost in memory. Empty leaves the choice to the compiler.
    Integers order;

    static constexpr std::string_view name = "reorder";
    static void fields(auto& self, auto&& field) {
        field("element", self.element);
        field("order", self.order);
    }
};

/// The same bits as another element type of the same size.
struct Bitcast {
    ElementType element = ElementType::f32;

    static constexpr std::string_view name = "bitcast";
    static void fields(auto& self, auto&& field) { field("element", self.element); }
};

/// A product of matrices, whose leading axes broadcast, for the types that `MatMul` does not take. Both
/// inputs are converted to `element`, an integer type or f64, in which the sums are taken and given.
struct WideMatMul {
    ElementType element = ElementType::i32;

    static constexpr std::string_view name = "wide_matmul";
    static void fields(auto& self, auto&& field) { field("element", self.element); }
};

/// The running sum, product, maximum or minimum along an axis.
struct Cumulate {
    Reduction reduction = Reduction::sum;
    std::int64_t axis = 0;
    /// Leaves each element out of its own result.
    bool exclusive = false;
    bool reverse = false;

    static constexpr std::string_view name = "cumulate";
    static void fields(auto& self, auto&& field) {
        field("reduction", self.reduction);
        field("axis", self.axis);
        field("exclusive", self.exclusive);
        field("reverse", self.reverse);
    }
};

/// The i64 positions of the `count` largest or smallest elements along an axis, best first. Of equal elements
/// the earlier wins, and NaN is larger than every number.
struct TopIndices {
    std::int64_t axis = -1;
    Dimension count = 1;
    bool largest = true;

    static constexpr std::string_view name = "top_indices";
    static void fields(auto& self, auto&& field) {
        field("axis", self.axis);
        field("count", self.count);
        field("largest", self.largest);
    }
};

enum class ScatterMode { replace, add, multiply, max, min };

/// Inputs: data, integer indices, and updates, which have the data's shape except along `axis`. Each update
/// goes, in order, to the place along `axis` that its index names. The indices broadcast to the updates. A
/// negative one counts from the end, and one out of range is skipped. A GPU may round a sum of floats
/// only once.
struct Scatter {
    std::int64_t axis = 0;
    ScatterMode mode = ScatterMode::replace;

    static constexpr std::string_view name = "scatter";
    static void fields(auto& self, auto&& field) {
        field("axis", self.axis);
        field("mode", self.mode);
    }
};

enum class SampleFilter { linear, nearest, cubic };

/// What lies outside an image.
enum class Border { zeros, edge, reflection };

/// Inputs: an image, and a grid [batch, output spatial..., coordinates] of places to read it at. Coordinates
/// go from -1 to 1 across the image, and list the axes from the last to the first: x, y, z.
struct GridSample {
    SampleFilter filter = SampleFilter::linear;
    Border border = Border::zeros;
    /// Puts -1 and 1 at the centres of the corner pixels, not at their outer edges.
    bool align_corners = false;

    static constexpr std::string_view name = "grid_sample";
    static void fields(auto& self, auto&& field) {
        field("filter", self.filter);
        field("border", self.border);
        field("align_corners", self.align_corners);
    }
};

/// Pools boxes of an image into [boxes, channels, height, width], as ONNX's RoiAlign does. Inputs: the image,
/// the boxes as rows of x1, y1, x2, y2, and for each box its integer place in the batch.
struct RoiAlign {
    std::int64_t height = 1;
    std::int64_t width = 1;
    /// Pixels for each unit of the boxes.
    float scale = 1;
    /// Along each axis of a bin. 0 means one for each pixel that the bin spans.
    std::int64_t samples = 0;
    bool half_pixel = true;
    bool maximum = false;

    static constexpr std::string_view name = "roi_align";
    static void fields(auto& self, auto&& field) {
        field("height", self.height);
        field("width", self.width);
        field("scale", self.scale);
        field("samples", self.samples);
        field("half_pixel", self.half_pixel);
        field("maximum", self.maximum);
    }
};

/// Like `RoiAlign`, but each bin is rounded outward to whole pixels and gives their maximum, or 0 if it has
/// none.
struct RoiPool {
    std::int64_t height = 1;
    std::int64_t width = 1;
    float scale = 1;

    static constexpr std::string_view name = "roi_pool";
    static void fields(auto& self, auto&& field) {
        field("height", self.height);
        field("width", self.width);
        field("scale", self.scale);
    }
};

/// With their gates in the order of ONNX: update, reset, hidden for a GRU, and input, output, forget, cell
/// for an LSTM. `gru_reset_after` applies the reset gate after the recurrent product, as PyTorch does.
enum class Cell { rnn, gru, gru_reset_after, lstm };

/// Runs a cell along sequences, and gives its state after each step: [steps, batch, state], with zeros beyond
/// a sequence's end. The state is `hidden` long; an LSTM's has its memory after that.
///
/// Inputs: what the input and the biases add to the gates [steps, batch, gates * hidden], the recurrent
/// weights [gates * hidden, hidden], the first state [batch, state], integer lengths [batch], and optionally
/// an LSTM's peepholes [3 * hidden] or the bias [hidden] inside the reset gate of `gru_reset_after`.
struct Recurrent {
    Cell cell = Cell::lstm;
    bool reverse = false;
    /// Of the gates, the candidate and an LSTM's output. An RNN has just one. Empty means the usual ones.
    std::vector<Function> activations;
    /// Bounds what the gates and the candidate are computed from. 0 means no bound.
    float clip = 0;
    /// The further inputs of those activations that have some, such as the slope of `leaky_relu`, in order.
    std::vector<float> activation_parameters;
    /// Makes an LSTM's forget gate one minus its input gate.
    bool coupled_gates = false;
    /// Runs a second cell the other way. Its gates, weights and last input follow the first one's, and so
    /// do its outputs in the state, before any memory.
    bool bidirectional = false;

    static constexpr std::string_view name = "recurrent";
    static void fields(auto& self, auto&& field) {
        field("cell", self.cell);
        field("reverse", self.reverse);
        field("activations", self.activations);
        field("clip", self.clip);
        field("activation_parameters", self.activation_parameters);
        field("coupled_gates", self.coupled_gates);
        field("bidirectional", self.bidirectional);
    }
};

/// Greedy non-maximum suppression: which boxes to keep, as booleans [..., count]. Inputs: boxes
/// [..., count, 4], best first, as two opposite corners each; booleans [..., count] that say which to
/// consider; the largest intersection over union that kept boxes may have; and how many to keep at most.
struct Suppress {
    static constexpr std::string_view name = "suppress";
    static void fields(auto& /*self*/, auto&& /*field*/) {}
};

// The host reads a value for each of the next three, and so cuts a program into segments. They can introduce
// symbols that no input has, for later nodes to use.

/// Gives each symbol the value of one element of an integer input, none of which may be negative. The output
/// is the input.
struct ReadSizes {
    std::vector<std::string> symbols;

    static constexpr std::string_view name = "read_sizes";
    static void fields(auto& self, auto&& field) { field("symbols", self.symbols); }
};

/// Inputs: one boolean, the result if it is true, and the result if it is false. Nodes that only the other
/// result needs are not run.
struct Condition {
    /// Of the result, with a new symbol wherever the two differ.
    Shape shape;

    static constexpr std::string_view name = "condition";
    static void fields(auto& self, auto&& field) { field("shape", self.shape); }
};

/// Inputs: pairs of a `LoopVariable` and its next value. While the first variable, one boolean, is true, all
/// take their next values. The outputs are their last ones. The body is whatever depends on the variables.
struct Loop {
    static constexpr std::string_view name = "loop";
    static void fields(auto& /*self*/, auto&& /*field*/) {}
};

/// A value that one `Loop` changes. The input is its first value.
struct LoopVariable {
    /// With a new symbol for each size that changes.
    Shape shape;

    static constexpr std::string_view name = "loop_variable";
    static void fields(auto& self, auto&& field) { field("shape", self.shape); }
};

/// Runs the user's own OpenCL C, behind the macros that docs/custom-kernels.md lists.
struct CustomKernel {
    std::string source;
    std::string entry_point;
    std::vector<TensorType> outputs;
    /// What each parameter points to, such as "input0" or "output0 BYXF". Empty means all inputs and then all
    /// outputs, row-major.
    std::vector<std::string> arguments;
    /// Empty means one work-item for each element of the first output.
    Shape global_size;
    /// Empty leaves the choice to the driver.
    Shape local_size;
    /// For the driver's compiler.
    std::string options;

    static constexpr std::string_view name = "custom_kernel";
    static void fields(auto& self, auto&& field) {
        field("source", self.source);
        field("entry_point", self.entry_point);
        field("outputs", self.outputs);
        field("arguments", self.arguments);
        field("global_size", self.global_size);
        field("local_size", self.local_size);
        field("options", self.options);
    }
};

/// x / sqrt(mean(x * x) + epsilon) over the last axis: RMS norm, before its scale.
struct RmsNormalize {
    float epsilon = 1e-5F;

    static constexpr std::string_view name = "rms_normalize";
    static void fields(auto& self, auto&& field) { field("epsilon", self.epsilon); }
};

/// (level - zero) * scale, for weights of 2, 4 or 8 bits that stay packed on the device. Inputs: u8 levels
/// [..., bytes], which fill each byte from its lowest bits on; scales [..., blocks]; and optionally u8 zeros
/// [..., blocks], which are otherwise the middle level. The output is [..., blocks * block].
struct Dequantize {
    std::int64_t bits = 4;
    /// The levels that share a scale, a multiple of 16.
    std::int64_t block = 32;

    static constexpr std::string_view name = "dequantize";
    static void fields(auto& self, auto&& field) {
        field("bits", self.bits);
        field("block", self.block);
    }
};

/// Appends new tokens to a KV cache, and gives each one's attention to its sequence up to itself.
///
/// Inputs: queries [sequences, tokens, heads, width]; keys and values of that shape, perhaps with a divisor
/// of the heads; the cache [pages, those heads, 2, page size, width]; the i32 number of tokens that each
/// sequence has there, or -1 for a sequence to skip; an i32 table [sequences, most pages] of each one's
/// pages; and optionally cosines and sines [positions, pairs] by which to rotate queries and keys.
///
/// The cache, the lengths and the table must be `Input`s, and a run writes to the memory of the cache. A page
/// that does not exist holds zeros.
struct PagedAttention {
    float scale = 1;
    /// If positive, a tanh keeps the scores within this.
    float cap = 0;
    /// How many tokens one sees, itself included. 0 means all.
    std::int64_t window = 0;
    /// A rotated pair is two neighbours, and not one from each half.
    bool interleaved = false;

    static constexpr std::string_view name = "paged_attention";
    static void fields(auto& self, auto&& field) {
        field("scale", self.scale);
        field("cap", self.cap);
        field("window", self.window);
        field("interleaved", self.interleaved);
    }
};

/// Draws an i64 position [rows, 1] from each row of logits [rows, count], or gives -1 if the largest is not
/// finite. The second input is f32 [rows, 4]: the temperature, or 0 for the largest; top-k, or 0; top-p; and
/// a random number from 0 up to 1.
struct Sample {
    static constexpr std::string_view name = "sample";
    static void fields(auto& /*self*/, auto&& /*field*/) {}
};

/// Later releases append to this list.
using Primitive =
    std::variant<Input, Constant, Convolution, MatMul, FullyConnected, Pooling, Pointwise, Reduce, Softmax,
                 Normalize, Attention, Concat, Reshape, Permute, Slice, Broadcast, Pad, Gather, Range,
                 Resample, Reorder, Bitcast, WideMatMul, Cumulate, TopIndices, Scatter, GridSample, RoiAlign,
                 RoiPool, Recurrent, Suppress, ReadSizes, Condition, Loop, LoopVariable, CustomKernel,
                 RmsNormalize, Dequantize, PagedAttention, Sample>;

}  // namespace clarion
