#pragma once

#include "compiler/graph.hpp"

namespace clarion {

struct CompiledProgram;

/// What a program keeps to make further schedules from: its graph when the weights have been decided and no
/// layout has, without the values of its constants.
struct Outline {
    /// The graph for these values of `symbols`.
    Graph pin(Bindings bindings) const;

    Graph graph;
    /// Those that matter to some node.
    std::set<std::string> symbols;
};

/// Null if no symbol matters.
std::shared_ptr<const Outline> outline_of(const Graph& graph);

/// What the general schedule is fitted to, where the stand-in of `typical` would be far off: a few large
/// images for an input of four axes, two of which besides the first are symbols.
Bindings usual_sizes(const Graph& graph);

/// Binds the batch to 1, if it is the program's only symbol and may be 1.
std::optional<Bindings> single_item_of(const CompiledProgram& program);

}  // namespace clarion
