// Densely connected layers join all results so far, again and again, and a result can be written into only
// one buffer. Once each concat is a part of the next, they all share that buffer.

#include "compiler/passes/passes.hpp"

#include <algorithm>

namespace clarion {
namespace {

struct Joined {
    /// As the model lists them.
    std::vector<Result*> parts;
    Node* concat;
};

/// The concats so far, by their axis and their first part.
using Concats = std::multimap<std::pair<std::int64_t, const Result*>, Joined>;

/// The concat that holds the most of these parts, from the first on.
const Joined* longest_match(const Concats& earlier, std::int64_t axis, std::span<Result* const> parts) {
    const Joined* longest = nullptr;
    for (auto [each, end] = earlier.equal_range({axis, parts[0]}); each != end; ++each) {
        const std::vector<Result*>& held = each->second.parts;
        if (held.size() <= parts.size() && (!longest || held.size() > longest->parts.size()) &&
            std::ranges::equal(held, parts.first(held.size())))
            longest = &each->second;
    }
    return longest;
}

}  // namespace

void nest_concats(Compilation& compilation) {
    Concats earlier;
    for (Node& node : compilation.graph.nodes) {
        if (!node.is<Concat>() || node.is_constant) continue;
        const std::int64_t axis = node.as<Concat>()->axis;
        const std::vector<Result*> parts = node.inputs;
        std::vector<Result*> nested;
        for (std::span rest(parts); !rest.empty();) {
            const Joined* const match = longest_match(earlier, axis, rest);
            nested.push_back(match ? &match->concat->output() : rest[0]);
            rest = rest.subspan(match ? match->parts.size() : 1);
        }
        node.operation.arity = nested.size();
        compilation.graph.set_inputs(node, nested);
        earlier.emplace(std::pair(axis, parts[0]), Joined{parts, &node});
    }
}

}  // namespace clarion
