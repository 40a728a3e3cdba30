#include "compiler/weights.hpp"

#include "core/checksum.hpp"
#include "core/errors.hpp"
#include "kernel_selector/problem_key.hpp"

namespace clarion {
namespace {

/// The importer makes small constants anew each time, so they go by their values.
constexpr std::size_t largest_compared_constant = 1024;

std::string describe(const Node& node) {
    const auto* constant = node.as<Constant>();
    if (constant && constant->value.bytes().size() > largest_compared_constant)
        return fmt::format("tensor {}", constant->value.identity());
    std::string text = problem_key({.operation = node.operation, .output = node.output().layout});
    for (const Result* input : node.inputs) text += " " + input->recipe;
    return text;
}

}  // namespace

std::optional<WeightIndex::Place> WeightIndex::find(const std::string& recipe, const Layout& layout) const {
    for (auto [entry, end] = entries.equal_range(recipe); entry != end; ++entry)
        if (entry->second.layout == layout) return entry->second.place;
    return {};
}

void write_recipes(Graph& graph) {
    for (Node& node : graph.nodes) {
        if (!node.is_constant) continue;
        const std::string text = describe(node);
        for (std::size_t index = 0; index < node.outputs.size(); ++index)
            node.outputs[index].recipe = fingerprint(fmt::format("{} of {}", index, text));
    }
}

std::vector<const Result*> constant_owners(const Graph& graph) {
    // A concat comes after the parts that lie in it.
    std::vector<const Result*> owners(graph.storage.size());
    for (const Node& node : graph.nodes)
        if (node.is_constant && !node.is_view())
            for (const Result& result : node.outputs) owners[*result.storage] = &result;
    return owners;
}

}  // namespace clarion
