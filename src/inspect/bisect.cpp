#include "inspect/bisect.hpp"

#include "core/topology.hpp"

namespace clarion {
namespace {

using Nodes = std::vector<Topology::Impl::Node>;
/// A node and one of its outputs. Their order is the topology's.
using Values = std::set<std::pair<std::size_t, std::size_t>>;

bool is_given(const Topology::Impl::Node& node) {
    return std::holds_alternative<Input>(node.primitive) || std::holds_alternative<Constant>(node.primitive);
}

/// The computed values that reach `value` without passing through a right one.
Values suspects_of(const Nodes& nodes, Value value, const Values& right) {
    Values suspects;
    for (std::vector<std::size_t> open{value.node}; !open.empty();) {
        const std::size_t node = open.back();
        open.pop_back();
        for (const Value input : nodes[node].inputs) {
            const std::pair key{input.node, input.output};
            if (!is_given(nodes[input.node]) && !right.contains(key) && suspects.insert(key).second)
                open.push_back(input.node);
        }
    }
    return suspects;
}

}  // namespace

Value first_wrong_value(const Topology& topology, Value wrong, const std::function<bool(Value)>& is_wrong) {
    const Nodes& nodes = topology.impl().nodes;
    Values right;
    // What a right value depends on is probably right too, so it is asked about only if nothing else is left.
    Values cleared;
    while (true) {
        Values suspects = suspects_of(nodes, wrong, cleared);
        if (suspects.empty()) {
            for (const Value input : nodes[wrong.node].inputs)
                if (!is_given(nodes[input.node]) && !right.contains({input.node, input.output}))
                    suspects.emplace(input.node, input.output);
        }
        if (suspects.empty()) return wrong;

        const auto middle = *std::next(suspects.begin(), suspects.size() / 2);
        const Value probe{middle.first, middle.second};
        if (is_wrong(probe)) {
            wrong = probe;
            continue;
        }
        right.insert(middle);
        cleared.merge(suspects_of(nodes, probe, cleared));
        cleared.insert(middle);
    }
}

}  // namespace clarion
