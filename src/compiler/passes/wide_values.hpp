#pragma once

// Which values f16 or bf16 would spoil although a model's inputs and outputs fit them, as far as that follows
// from the graph alone. Within a node all arithmetic is f32, so only what nodes store is in question.

#include "compiler/graph.hpp"

namespace clarion {

struct WideValues {
    /// Results that are stored in f32. None is a view.
    std::set<const Result*> results;
    /// Contractions that read their factors in f32, and multiply them exactly.
    std::set<const Node*> nodes;
};

WideValues find_wide_values(const Graph& graph);

}  // namespace clarion
