#pragma once

#include "core/topology.hpp"

namespace clarion {

/// Numbers of a topology's nodes. Their order is one in which they can run.
using Nodes = std::set<std::size_t>;

/// The symbols in a primitive's fields.
std::set<std::string> symbols_of(const Primitive& primitive);

/// True for the primitives that the host carries out.
bool is_control(const Primitive& primitive);

/// What each node of a topology needs: its inputs, and the nodes that introduce the symbols that it uses.
class Dependencies {
public:
    explicit Dependencies(const Topology& topology);

    /// The nodes and all that they may need, short of those that are `done`.
    Nodes possible(const Nodes& wanted, const Nodes& done = {}) const;
    /// The same without what only a branch needs, or what a loop must compute anew in each iteration.
    Nodes certain(const Nodes& wanted, const Nodes& done) const;

    const std::set<std::string>& introduced_by(std::size_t node) const { return introduced_[node]; }
    /// True if the node is made of constants and sizes alone, so that each segment can have its own copy.
    bool is_free(std::size_t node) const { return is_free_[node]; }

private:
    Nodes needs_ahead_of_loop(std::size_t loop, Nodes done) const;

    const std::vector<Topology::Impl::Node>& nodes_;
    std::vector<Nodes> needs_;
    std::vector<Nodes> symbol_sources_;
    std::vector<std::set<std::string>> introduced_;
    std::vector<bool> is_free_;
};

}  // namespace clarion
