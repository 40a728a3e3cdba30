#pragma once

// A topology in which the host must read values, as ordinary topologies and a script that runs them.
//
// Segments pass tensors by name: an output of one is the input of the same name of later ones. A symbol
// travels as the shape of an empty tensor.

#include "core/shape.hpp"

#include <clarion/program.hpp>

namespace clarion {

struct Segment {
    Topology topology;
    CompileOptions options;
};

struct Command;
using Script = std::vector<Command>;

struct Command {
    struct Run {
        std::size_t segment = 0;
    };
    /// Gives the symbols the values of a tensor's elements.
    struct Read {
        std::string tensor;
        std::vector<std::string> symbols;
    };
    /// Gives a tensor another name. Its sizes become the values of `symbols`, and must then make `shape`.
    struct Assign {
        std::string from;
        std::string to;
        Shape shape;
        std::set<std::string> symbols;
    };
    /// Adds rows to a tensor, along its first axis, without copying those that it has each time. It is then
    /// assigned to its own name.
    struct Append {
        Assign assign;
    };
    /// Gives an output the rank that a tensor holds.
    struct SetRank {
        std::string tensor;
        std::string output;
    };
    struct Branch {
        std::string condition;
        Script if_true;
        Script if_false;
    };
    struct Repeat {
        std::string condition;
        Script body;
    };

    /// The name of the topology's node, for messages.
    std::string node;
    std::variant<Run, Read, Assign, Append, SetRank, Branch, Repeat> action;
};

struct Segmentation {
    /// Those of the whole topology, as declared.
    std::vector<Port> inputs;
    /// What `CompileOptions::shapes` decides.
    Bindings pinned;
    std::vector<Segment> earlier;
    Script script;
    /// Runs after the script. It has the program's outputs, and its inputs begin with the program's.
    Segment last;
};

/// Empty if the host reads nothing.
std::optional<Segmentation> cut_into_segments(const Topology& topology, const CompileOptions& options);

/// The name and type of the empty tensor that carries a symbol's value.
Port carrier_of(const std::string& symbol, const Dimension& value);

}  // namespace clarion
