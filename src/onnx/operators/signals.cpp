// Fourier transforms and their windows. A transform is a product with a matrix of phases. It is taken in f64,
// since a direct sum in f32 would lose more than the fast algorithms that models were made with.

#include "onnx/operators.hpp"

#include <numbers>

namespace clarion::onnx {
namespace {

using enum Function;

constexpr ElementType precise = ElementType::f64;
constexpr double turn = 2 * std::numbers::pi;

struct Transform {
    Dimension length;
    /// How many results are wanted.
    Dimension count;
    bool is_inverse = false;
};

/// Transforms [..., samples, 1 or 2] into [..., count, 2]. Missing samples are zeros.
Operand fourier(const Operand& signal, const Transform& transform) {
    constexpr std::int64_t longest = 8192;
    Builder& builder = signal.builder();
    if (transform.length.is_constant() && transform.length.value() > longest)
        refuse("the length {} is above the limit of {}", transform.length, longest);
    const Dimension& parts = signal.shape().back();
    require(parts == 1 || parts == 2, "the signal {} is neither real nor complex", signal.shape());
    const Dimension samples = min(signal.shape()[resolve_axis(-2, signal.rank())], transform.length);

    // A real sample gives a cosine and a sine, and an imaginary one the same a quarter turn later.
    const Shape matrix{samples, parts, transform.count, 2};
    const auto index = [&](std::int64_t axis) { return builder.coordinates(matrix, axis); };
    const Operand length = builder.size(transform.length);
    const Operand quarters =
        (index(0) * index(2)).then(remainder, {length}) * (transform.is_inverse ? 4 : -4) +
        (index(1) - index(3)) * length;
    // The cosine of a rounded right angle is not 0, and would leave the first and middle bins not quite real.
    const Operand is_right_angle = quarters.then(abs).then(remainder, {length * 2}).then(equal, {length});
    const Operand cosines = (quarters.cast(precise) / length.cast(precise) * (turn / 4)).then(cos);
    const Operand phases = is_right_angle.then(select, {cosines.scalar(0), cosines});
    const Operand rows = merge_axes(signal.slice(-2, 0, samples), signal.rank() - 2, signal.rank());
    const Operand sums =
        matrix_product(rows.cast(precise), phases.reshape({samples * parts, transform.count * 2}));
    return (transform.is_inverse ? sums / length.cast(precise) : sums)
        .reshape(joined(axes_of(signal.shape(), 0, signal.rank() - 2), {transform.count, 2}));
}

Results lower_fourier(Call& call) {
    const Operand input = call.input(0);
    const std::int64_t stated_axis =
        call.optional_input(2) ? only(call.integers(2)) : call.integer("axis", call.opset() < 20 ? 1 : -2);
    const std::int64_t axis = resolve_axis(stated_axis, input.rank());
    require(axis + 1 < input.rank(), "the last axis holds the parts of a number");
    Integers order = axis_range(0, input.rank());
    std::swap(order[axis], order[input.rank() - 2]);
    Operand signal = input.then(Permute{order});

    const bool is_inverse = call.flag("inverse");
    const bool is_one_sided = call.flag("onesided");
    const bool gives_real = is_inverse && is_one_sided;
    const Dimension& samples = input.shape()[axis];
    const Dimension length = call.optional_input(1) ? only(call.sizes(1))
                             : gives_real           ? 2 * (samples - 1)
                                                    : samples;
    const Dimension half = floor_divide(length, 2) + 1;
    if (gives_real) {
        // Each frequency also stands for its mirror image, unless it is its own.
        signal = signal.slice(-2, 0, min(samples, half));
        const Operand twice = call.builder().coordinates(signal.shape(), signal.rank() - 2) * 2;
        signal = signal *
                 (twice.then(remainder, {call.builder().size(length)}).then(sign) + 1).cast(signal.element());
    }
    const Operand result = fourier(signal, {length, is_one_sided && !is_inverse ? half : length, is_inverse});
    return result.slice(-1, 0, gives_real ? 1 : 2).then(Permute{order}).cast(input.element());
}

Results lower_short_time_fourier(Call& call) {
    const Operand signal = call.input(0).rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0);
    require(signal.rank() == 3, "the signal {} does not have 3 axes", signal.shape());
    const auto window = call.optional_input(2);
    Dimension length = window ? element_count(window->shape()) : signal.shape()[1];
    if (call.optional_input(3)) length = only(call.sizes(3));
    const Dimension step = only(call.sizes(1));
    const Shape frames{floor_divide(signal.shape()[1] - length, step) + 1, length};
    const Operand places = call.builder().coordinates(frames, 0) * call.builder().size(step) +
                           call.builder().coordinates(frames, 1);
    Operand framed = signal.then(Gather{1}, {places}).cast(precise);
    if (window) framed = framed * along_axis(*window, 0, 2).cast(precise);
    return fourier(framed, {length, call.flag("onesided", true) ? floor_divide(length, 2) + 1 : length})
        .cast(signal.element());
}

/// base - first * cos(x) + second * cos(2x), over one turn.
Results cosine_window(Call& call, double base, double first, double second = 0) {
    const Dimension size = only(call.sizes(0));
    const ElementType element = element_type(call.integer("output_datatype", 1));
    const ElementType wide = element == precise ? precise : ElementType::f32;
    const Operand period = call.builder().size(call.flag("periodic", true) ? size : size - 1).cast(wide);
    const Operand angle = call.builder().add(Range{.count = size}).cast(wide) / period * turn;
    return (angle.then(cos) * -first + (angle * 2).then(cos) * second + base).cast(element);
}

Results lower_hann(Call& call) { return cosine_window(call, 0.5, 0.5); }

Results lower_hamming(Call& call) {
    if (call.opset() < 29 && !call.find<float>("alpha")) return cosine_window(call, 25.0 / 46, 21.0 / 46);
    return cosine_window(call, call.number("alpha", 0.54F), call.number("beta", 0.46F));
}

Results lower_blackman(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

/// Triangular filters, evenly spaced on the mel scale, with their corners on whole bins.
Results lower_mel_weights(Call& call) {
    const Shape shape{floor_divide(only(call.sizes(1)), 2) + 1, only(call.sizes(0))};
    const auto number = [&](std::size_t index) { return call.input(index).reshape({}).cast(precise); };
    const auto warped = [&](std::size_t index) { return (number(index) / 700 + 1).then(log); };
    const Operand spacing = (warped(4) - warped(3)) / (number(0) + 2);
    const Operand corners = call.builder().add(Range{.count = shape[1] + 2}).cast(precise);
    const Operand hertz = (corners * spacing + warped(3)).then(expm1) * 700;
    const Operand bins = ((number(1) + 1) * hertz / number(2)).then(floor);

    const Operand peak = bins.slice(0, 1, shape[1]);
    const Operand distance = call.builder().coordinates(shape, 0).cast(precise) - peak;
    const Operand zero = distance.scalar(0);
    const Operand foot =
        distance.then(less, {zero}).then(select, {bins.slice(0, 0, shape[1]), bins.slice(0, 2, shape[1])});
    const Operand weights = (distance.scalar(1) -
                             distance.then(abs) / (foot - peak).then(abs).then(maximum, {distance.scalar(1)}))
                                .then(relu);
    return weights.cast(element_type(call.integer("output_datatype", 1)));
}

}  // namespace

OperatorTable signal_operators() {
    return {
        {"BlackmanWindow", lower_blackman},     {"DFT", lower_fourier},
        {"HammingWindow", lower_hamming},       {"HannWindow", lower_hann},
        {"MelWeightMatrix", lower_mel_weights}, {"STFT", lower_short_time_fourier},
    };
}

}  // namespace clarion::onnx
