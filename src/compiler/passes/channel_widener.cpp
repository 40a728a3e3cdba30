#include "compiler/passes/channel_widener.hpp"

#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

#include <array>

namespace clarion {
namespace {

/// The nodes that are looked at for one image.
constexpr int most_nodes = 64;

bool keeps_finite(Function function) {
    using enum Function;
    return contains(std::array{add, subtract, multiply, minimum, maximum, clamp, relu, leaky_relu, sigmoid,
                               tanh, swish, gelu, gelu_tanh, hard_swish, hard_sigmoid},
                    function);
}

/// True if each channel of the result comes from the same one of its images.
bool works_by_channel(const Node& node) {
    // A symbolic size might be all channels, or one that is repeated.
    const auto has_known_channels = [&](const Result* input) {
        return at_rank(input->shape(), node.output().rank())[1].is_constant();
    };
    if (const auto* pointwise = node.as<Pointwise>())
        return keeps_finite(pointwise->function) && std::ranges::all_of(node.inputs, has_known_channels);
    if (const auto* resample = node.as<Resample>())
        return resample->shape[1] == node.inputs[0]->shape()[1] &&
               (resample->scales.empty() || resample->scales[1] == 1);
    if (const auto* convolution = node.as<Convolution>())
        return node.inputs[1]->shape()[1] == 1 && node.output().shape()[1] == convolution->groups;
    return node.is<Pooling>();
}

bool mixes_channels(const Node& node) {
    return node.is<Convolution>() && node.as<Convolution>()->groups == 1;
}

/// The axis of an input along which the result's channels run, if it has one.
std::optional<std::int64_t> channel_axis(const Node& node, std::size_t input) {
    if (node.is<Convolution>() && input + 1 == node.inputs.size()) return 0;
    const std::int64_t axis = node.inputs[input]->rank() - node.output().rank() + 1;
    if (mixes_channels(node) || axis < 0 || node.inputs[input]->shape()[axis] != node.output().shape()[1])
        return {};
    return axis;
}

}  // namespace

Result* ChannelWidener::widen(Result& image, std::int64_t channels) {
    int budget = most_nodes;
    return image.shape()[1] != 1 && can_widen(image, channels, budget) ? &rebuild(image, channels) : nullptr;
}

bool ChannelWidener::can_widen(const Result& image, std::int64_t channels, int& budget) const {
    if (whole_of(image, channels)) return true;
    const Node& node = *image.producer;
    // A slice would have to be copied to where it is now written.
    const bool is_placed = image.output_uses > 0 || std::ranges::any_of(image.users, &Node::is<Concat>);
    if (--budget < 0 || is_placed || node.is_constant || !(mixes_channels(node) || works_by_channel(node)))
        return false;
    return std::ranges::all_of(axis_range(0, node.inputs.size()), [&](std::size_t index) {
        const Result& input = *node.inputs[index];
        const auto axis = channel_axis(node, index);
        return !axis || input.is_constant() || (axis == 1 && can_widen(input, channels, budget));
    });
}

Result* ChannelWidener::whole_of(const Result& image, std::int64_t channels) const {
    const Node& node = *image.producer;
    return slices_.contains(node.id) && node.inputs[0]->shape()[1] == channels ? node.inputs[0] : nullptr;
}

Result& ChannelWidener::rebuild(Result& image, std::int64_t channels) {
    if (Result* const whole = whole_of(image, channels)) return *whole;
    Node& node = *image.producer;
    const Dimension true_channels = image.shape()[1];
    Rewriter rewriter(graph_, node);
    std::vector<Result*> inputs;
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
        Result* input = node.inputs[index];
        const auto axis = channel_axis(node, index);
        if (axis && input->is_constant()) {
            input = &rewriter.extend(*input, *axis, channels);
        } else if (axis) {
            input = &rebuild(*input, channels);
        }
        inputs.push_back(input);
    }

    Operation operation = node.operation;
    if (auto* resample = std::get_if<Resample>(&operation.primitive)) resample->shape[1] = channels;
    if (auto* convolution = std::get_if<Convolution>(&operation.primitive);
        convolution && convolution->groups > 1)
        convolution->groups = channels;
    TensorType type = image.type();
    type.shape[1] = channels;
    Node& wide = graph_.add(&node, node.name + "/wide", operation, inputs, {type});
    wide.absorbed = node.absorbed;
    Result& slice = rewriter.add(Slice{.axis = 1, .count = true_channels}, {&wide.output()});
    slices_.insert(slice.producer->id);
    rewriter.finish(slice);
    return wide.output();
}

}  // namespace clarion
