// Changes to how a convolution reads its image. They go beyond the shape rules, and keep its output's type.

#include "compiler/passes/channel_widener.hpp"
#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

#include <numeric>

namespace clarion {
namespace {

/// A tensor-core kernel copies 16 bytes at once, and floats may become halves.
std::int64_t channel_multiple(const Node& convolution) {
    return is_byte(convolution.inputs[0]->layout.element) ? 16 : 8;
}

bool is_dense_convolution(const Node& node) {
    return node.is<Convolution>() && node.as<Convolution>()->groups == 1 && !node.is_constant;
}

bool has_constant_channels(const Result* source) { return source->shape()[1].is_constant(); }

/// The whole number by which a resample repeats each pixel along every spatial axis, or 1.
std::int64_t upsampling_of(const Result& result) {
    const Node* node = sole_producer<Resample>(result);
    if (!node) return 1;
    const Resample& resample = *node->as<Resample>();
    const bool rounds = resample.interpolation == Interpolation::round_half_down ||
                        resample.interpolation == Interpolation::round_half_up;
    const bool repeats = resample.coordinates == CoordinateMode::asymmetric
                             ? resample.interpolation == Interpolation::floor
                             : rounds && resample.coordinates != CoordinateMode::align_corners;
    for (std::int64_t factor = 2; repeats && factor <= 8; ++factor) {
        const auto has_factor = [&](std::int64_t axis) {
            const std::int64_t wanted = axis < 2 ? 1 : factor;
            return result.shape()[axis] == node->inputs[0]->shape()[axis] * wanted &&
                   (resample.scales.empty() || resample.scales[axis] == wanted);
        };
        if (std::ranges::all_of(axis_range(0, result.rank()), has_factor)) return factor;
    }
    return 1;
}

/// True for a 3 x 3 convolution of a doubled image that is bound by its arithmetic. With fewer channels a
/// halo serves it better, and with fewer pixels the weights take longer than the products.
bool gains_from_phases(const Node& convolution) {
    constexpr std::int64_t many_channels = 128;
    constexpr double many_pixels = 1024;
    const Result& weights = *convolution.inputs[1];
    const Shape& filters = weights.shape();
    const Window& window = convolution.as<Convolution>()->window;
    if (upsampling_of(*convolution.inputs[0]) != 2 || !weights.is_constant() ||
        !is_float(weights.layout.element) || filters.size() != 4 || filters[2] != 3 || filters[3] != 3 ||
        window.strides != Integers{1, 1} || window.dilations != Integers{1, 1} ||
        window.pads_begin != Shape{1, 1} || window.pads_end != Shape{1, 1})
        return false;
    const auto is_wide = [](const Dimension& size) {
        return size.value() >= many_channels && is_multiple(size, 16);
    };
    return is_wide(filters[0]) && is_wide(filters[1]) &&
           typical(element_count(convolution.output().shape())) >= many_pixels * typical(filters[0]);
}

/// Along each axis, two of the three taps meet the same pixel, so the sum of their weights takes one product.
void convolve_by_phases(Graph& graph, Node& convolution) {
    Rewriter rewriter(graph, convolution);
    Result* weights = convolution.inputs[1];
    const Shape filters = weights->shape();
    for (const std::int64_t axis : {2, 3}) {
        const auto taps = map(Integers{0, 1, 2}, [&](std::int64_t tap) {
            return &rewriter.add(Slice{axis, tap, 1}, {weights});
        });
        weights = &rewriter.add(Concat{axis}, {taps[0], &rewriter.apply(Function::add, {taps[1], taps[2]}),
                                               &rewriter.apply(Function::add, {taps[0], taps[1]}), taps[2]});
    }
    Result& by_phase = rewriter.add(Permute{{2, 4, 0, 1, 3, 5}},
                                    {&rewriter.reshape(*weights, {filters[0], filters[1], 2, 2, 2, 2})});
    const Node& upsampling = *convolution.inputs[0]->producer;
    convolution.absorb_name(upsampling);
    convolution.operation.has_phases = true;
    graph.set_inputs(convolution,
                     {upsampling.inputs[0], &rewriter.reshape(by_phase, {4 * filters[0], filters[1], 2, 2})});
}

void fold_into(Graph& graph, Node& convolution) {
    const Node* concat = sole_producer<Concat>(*convolution.inputs[0]);
    if (concat && concat->as<Concat>()->axis != 1) return;
    std::vector<Result*> sources = concat ? concat->inputs : std::vector{convolution.inputs[0]};
    const Integers factors = map(sources, [](const Result* source) { return upsampling_of(*source); });
    // A concat alone costs nothing, since its producers write into it.
    if (std::ranges::max(factors) == 1 || !std::ranges::all_of(sources, has_constant_channels)) return;

    if (concat) convolution.absorb_name(*concat);
    for (std::size_t index = 0; index < sources.size(); ++index) {
        if (factors[index] == 1) continue;
        convolution.absorb_name(*sources[index]->producer);
        sources[index] = sources[index]->producer->inputs[0];
    }
    sources.push_back(convolution.inputs[1]);
    convolution.operation.upsampling = factors;
    convolution.operation.arity = sources.size();
    graph.set_inputs(convolution, sources);
}

/// Adds zeros after the channels, and before and after the last axis.
Result& pad(Rewriter& rewriter, Result& tensor, std::int64_t channels, const Dimension& before = 0,
            const Dimension& after = 0) {
    Pad padding{Shape(tensor.rank(), 0), Shape(tensor.rank(), 0)};
    padding.pads_end[1] = channels - tensor.shape()[1];
    padding.pads_begin.back() = before;
    padding.pads_end.back() = after;
    // Further channels meet weights of zero, and bytes are finite. So an earlier pad may fill those too.
    const bool takes_any_fill =
        is_byte(tensor.layout.element) && !tensor.is_constant() && before == 0 && after == 0;
    const Node* earlier = takes_any_fill ? sole_producer<Pad>(tensor) : nullptr;
    if (!earlier) return rewriter.add(padding, {&tensor});
    Pad both = *earlier->as<Pad>();
    both.pads_end[1] = both.pads_end[1] + padding.pads_end[1];
    return rewriter.add(both, {earlier->inputs[0]});
}

/// Sees each `factor` neighbours along the last axis as one pixel with all their channels.
Result& merge_pixels(Rewriter& rewriter, Result& image, std::int64_t factor, const Dimension& pixels) {
    const Integers order = channels_last(image.rank());
    Shape merged = pick(image.shape(), order);
    merged.back() = merged.back() * factor;
    merged[merged.size() - 2] = pixels;
    Result& interleaved = rewriter.add(Permute{order}, {&image});
    return rewriter.add(Permute{inverse_permutation(order)}, {&rewriter.reshape(interleaved, merged)});
}

/// A first layer has few channels and usually a stride. Merging the pixels of one stride needs far fewer
/// zeros than padding each pixel: 7 x 3 becomes 4 x 8, not 7 x 8. Unless the stride divides the window, the
/// last tap then covers pixels beyond it, with weights of zero, which do not stop a NaN.
void align_by_merging(Graph& graph, Node& node) {
    Window& window = std::get<Convolution>(node.operation.primitive).window;
    Result& image = *node.inputs[0];
    Result& weights = *node.inputs[1];
    const std::int64_t stride = window.strides.back();
    const std::int64_t multiple = channel_multiple(node);
    const std::int64_t channels = round_up(weights.shape()[1].value(), multiple / std::gcd(multiple, stride));
    const std::int64_t taps = ceil_divide(weights.shape().back().value(), stride);
    const Dimension pixels = node.output().shape().back() + taps - 1;
    const Dimension before = window.pads_begin.back();

    Rewriter rewriter(graph, node);
    Result& padded_image =
        pad(rewriter, image, channels, before, pixels * stride - before - image.shape().back());
    Result& padded_weights = pad(rewriter, weights, channels, 0, taps * stride - weights.shape().back());
    graph.set_inputs(node, {&merge_pixels(rewriter, padded_image, stride, pixels),
                            &merge_pixels(rewriter, padded_weights, stride, taps)});
    window.strides.back() = 1;
    window.pads_begin.back() = window.pads_end.back() = 0;
}

/// Gives the sources of convolutions more channels, each once.
class SourcePadder {
public:
    explicit SourcePadder(Compilation& compilation)
        : compilation_(compilation), widener_(compilation.graph) {}

    void align(Node& node, std::int64_t multiple) {
        Rewriter rewriter(compilation_.graph, node);
        std::vector<Result*> weights;
        std::int64_t first_channel = 0;
        for (std::size_t source = 0; source + 1 < node.inputs.size(); ++source) {
            const std::int64_t channels = node.inputs[source]->shape()[1].value();
            const std::int64_t aligned = round_up(channels, multiple);
            Result& part = rewriter.add(Slice{.axis = 1, .start = first_channel, .count = channels},
                                        {node.inputs.back()});
            weights.push_back(&pad(rewriter, part, aligned));
            first_channel += channels;
            if (aligned != channels)
                compilation_.graph.set_input(node, source, padded(rewriter, *node.inputs[source], aligned));
        }
        compilation_.graph.set_input(node, node.inputs.size() - 1,
                                     weights.size() == 1 ? *weights[0] : rewriter.add(Concat{1}, weights));
    }

private:
    Result& padded(Rewriter& rewriter, Result& source, std::int64_t channels) {
        if (is_float(source.layout.element) && meets_half_tensor_cores(compilation_, source))
            if (Result* const wide = widener_.widen(source, channels)) return *wide;
        // A node's number, unlike its address, is never used again.
        Result*& known = padded_[{source.producer->id, &source - source.producer->outputs.data(), channels}];
        if (!known) known = &pad(rewriter, source, channels);
        return *known;
    }

    Compilation& compilation_;
    ChannelWidener widener_;
    std::map<std::tuple<std::size_t, std::ptrdiff_t, std::int64_t>, Result*> padded_;
};

}  // namespace

void fold_upsampling(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (!is_dense_convolution(node) || node.operation.has_phases) return;
        if (gains_from_phases(node))
            convolve_by_phases(compilation.graph, node);
        else
            fold_into(compilation.graph, node);
    });
}

void align_channels(Compilation& compilation) {
    // A CPU's own kernel takes floats one by one.
    const bool aligns_floats = !compilation.target.device.is_cpu ||
                               contains(compilation.options.forced_kernels, "contraction_emulated");
    SourcePadder padder(compilation);
    compilation.graph.for_each([&](Node& node) {
        if (!is_dense_convolution(node) || (!aligns_floats && !is_byte(node.inputs[0]->layout.element)))
            return;
        const auto sources = std::span(node.inputs).first(node.inputs.size() - 1);
        const std::int64_t multiple = channel_multiple(node);
        const auto is_aligned = [&](const Result* each) { return is_multiple(each->shape()[1], multiple); };
        if (!std::ranges::all_of(sources, has_constant_channels) || std::ranges::all_of(sources, is_aligned))
            return;

        const Window& window = node.as<Convolution>()->window;
        const std::int64_t stride = window.strides.back();
        const bool has_many_channels = sources[0]->shape()[1].value() > 2 * multiple;
        if (stride == 1 || has_many_channels || window.dilations.back() != 1 ||
            node.operation.upsampling != Integers{1})
            padder.align(node, multiple);
        else if (is_multiple(node.inputs[1]->shape().back(), stride) || is_byte(sources[0]->layout.element) ||
                 meets_half_tensor_cores(compilation, *sources[0]))
            align_by_merging(compilation.graph, node);
        else  // Four floats are 16 bytes too.
            padder.align(node, multiple / 2);
    });
}

}  // namespace clarion
