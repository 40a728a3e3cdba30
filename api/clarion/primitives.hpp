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

enum class Function {
    // One input.
    identity,
    negate,
    abs,
    sign,
    floor,
    ceil,
    round,
    reciprocal,
    sqrt,
    exp,
    log,
    sin,
    cos,
    tanh,
    erf,
    relu,
    sigmoid,
    swish,
    softplus,
    gelu,
    gelu_tanh,
    hard_swish,
    is_nan,
    logical_not,
    // Two inputs. The second of `leaky_relu` is the slope. Integers divide toward zero.
    add,
    subtract,
    multiply,
    divide,
    power,
    minimum,
    maximum,
    leaky_relu,
    equal,
    less,
    less_equal,
    greater,
    greater_equal,
    logical_and,
    logical_or,
    logical_xor,
    // Three inputs: clamp(x, low, high) and select(condition, if_true, if_false).
    clamp,
    select,
};

/// Applies a function to each element. Inputs have one element type, and broadcast by NumPy's rules.
struct Pointwise {
    Function function = Function::identity;

    static constexpr std::string_view name = "pointwise";
    static void fields(auto& self, auto&& field) { field("function", self.function); }
};

enum class Reduction { sum, mean, max, min, product };

/// Reduces over `axes`; over none, if the list is empty.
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

    static constexpr std::string_view name = "softmax";
    static void fields(auto& self, auto&& field) { field("axis", self.axis); }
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
/// that broadcasts to [..., queries, keys].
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

/// Later releases append to this list.
using Primitive = std::variant<Input, Constant, Convolution, MatMul, FullyConnected, Pooling, Pointwise,
                               Reduce, Softmax, Normalize, Attention, Concat, Reshape, Permute, Slice,
                               Broadcast, Pad, Gather, Range, Resample, Reorder>;

}  // namespace clarion
