#pragma once

#include "core/topology.hpp"

#include <clarion/program.hpp>

namespace clarion {

/// Numbers of a topology's nodes. Their order is one in which they can run.
using Nodes = std::set<std::size_t>;

/// The symbols in a primitive's fields.
std::set<std::string> symbols_of(const Primitive& primitive);

/// True for the primitives that the host carries out.
bool is_control(const Primitive& primitive);

bool has_controls(const Topology& topology);

/// The nodes whose results a program's caller gets: its outputs, and the ranks of those that have none fixed.
Nodes roots_of(const Topology& topology, const CompileOptions& options);

/// That a boolean has a certain value. A loop's body runs on the premise that its first variable is true.
struct Premise {
    std::size_t node = 0;
    std::size_t output = 0;
    bool truth = true;

    auto operator<=>(const Premise&) const = default;
};
using Premises = std::set<Premise>;

/// What each node of a topology needs: its inputs, and the nodes that introduce the symbols that it uses.
class Dependencies {
public:
    Dependencies(const Topology& topology, const Nodes& roots);

    /// By the roots, in any run.
    const Nodes& needed() const { return needed_; }
    /// The nodes and all that they may need, short of those that are `done`.
    Nodes possible(const Nodes& wanted, const Nodes& done = {}) const;
    /// Those of them that run where the premises hold. A node runs on the premises that all its uses share,
    /// so one that several branches need runs once, ahead of them.
    Nodes certain(const Nodes& wanted, const Nodes& done, const Premises& premises) const;
    /// Those of the nodes, which are closed under their needs, that need one of `sources`, at any remove.
    Nodes following(const Nodes& sources, const Nodes& nodes) const;
    /// A node and its inputs at any remove, without the sources of their symbols.
    Nodes makings_of(std::size_t node) const;

    const std::set<std::string>& introduced_by(std::size_t node) const { return introduced_[node]; }
    /// True if the node is made of constants and sizes alone, so that each segment can have its own copy.
    bool is_free(std::size_t node) const { return is_free_[node]; }

private:
    void find_premises(const Nodes& roots);

    const std::vector<Topology::Impl::Node>& nodes_;
    std::vector<Nodes> needs_;
    std::vector<Nodes> symbol_sources_;
    std::vector<std::set<std::string>> introduced_;
    std::vector<bool> is_free_;
    Nodes needed_;
    std::vector<std::optional<Premises>> premises_;
};

}  // namespace clarion
