#pragma once

#include <clarion/topology.hpp>

namespace clarion {

struct Topology::Impl {
    struct Node {
        /// As given, or made up from the primitive and the node's number.
        std::string name;
        Primitive primitive;
        std::vector<Value> inputs;
        std::vector<TensorType> outputs;
    };

    /// Each node comes after those that it uses.
    std::vector<Node> nodes;
    std::map<std::string, Value> names;
    std::vector<std::pair<std::string, Value>> outputs;
    /// What an importer had to say. It has no engine to tell, so each program that is compiled passes it on.
    mutable std::vector<std::string> warnings;
};

}  // namespace clarion
