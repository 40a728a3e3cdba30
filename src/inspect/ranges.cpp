#include "inspect/ranges.hpp"

#include "compiler/dependencies.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// Half of f16's largest value, since other inputs may come closer.
constexpr float largest_peak = 32768;
/// Below f16's smallest normal value, even a tensor's largest element loses bits.
constexpr float smallest_peak = 6.1e-5F;
/// A mask of f32's lowest value does its work as an infinity too.
constexpr float mask_peak = 1e30F;

bool is_beyond_f16(float peak) {
    return (peak > largest_peak && peak < mask_peak) || (peak > 0 && peak < smallest_peak);
}

bool contracts(const Primitive& primitive) {
    return std::holds_alternative<MatMul>(primitive) || std::holds_alternative<FullyConnected>(primitive) ||
           std::holds_alternative<Convolution>(primitive) || std::holds_alternative<Attention>(primitive);
}

}  // namespace

std::vector<std::string> nodes_beyond_f16(const Topology& topology, const Evaluate& evaluate) {
    const auto& nodes = topology.impl().nodes;
    // What runs only in a branch or a loop cannot be an output.
    const Nodes roots = roots_of(topology, {});
    const Nodes running = Dependencies(topology, roots).certain(roots, {}, {});

    Topology probed = topology;
    std::vector<std::size_t> watched;
    std::vector<std::string> names;
    for (const std::size_t node : running) {
        const TensorType& type = nodes[node].outputs.front();
        if (type.element != ElementType::f32 || std::holds_alternative<Constant>(nodes[node].primitive))
            continue;
        Value peak = probed.add("", Pointwise{Function::abs}, {Value{node}});
        if (!type.shape.empty())
            peak = probed.add("", Reduce{Reduction::max, axis_range(0, type.shape.size())}, {peak});
        watched.push_back(node);
        names.push_back("(the peak of node " + std::to_string(node) + ")");
        probed.add_name(names.back(), peak);
    }
    if (names.empty()) return {};

    const std::vector<Tensor> peaks = evaluate(probed, names);
    Nodes beyond;
    std::vector<std::string> kept;
    for (std::size_t index = 0; index < watched.size(); ++index) {
        const auto& node = nodes[watched[index]];
        if (is_beyond_f16(peaks[index].to_floats().at(0))) beyond.insert(watched[index]);
        const bool rounds_one =
            contracts(node.primitive) &&
            std::ranges::any_of(node.inputs, [&](Value input) { return beyond.contains(input.node); });
        if (rounds_one || (beyond.contains(watched[index]) && !std::holds_alternative<Input>(node.primitive)))
            kept.push_back(node.name);
    }
    return kept;
}

}  // namespace clarion
