#pragma once

#include <clarion/clarion.hpp>

namespace clarion::testing {

/// y = [sum(x), max(x), min(x)]: three launches that do not depend on each other, and one that needs them
/// all.
inline Topology branches() {
    Topology topology;
    const Value x = topology.add("x", Input{ElementType::f32, {4}});
    std::vector<Value> parts;
    for (const Reduction reduction : {Reduction::sum, Reduction::max, Reduction::min})
        parts.push_back(topology.add("", Reduce{reduction, {0}}, {x}));
    topology.add_output(
        "y", topology.add("", Reduce{Reduction::sum, {0}, false},
                          {topology.add("", Reshape{{1, 3}}, {topology.add("", Concat{}, parts)})}));
    return topology;
}

inline const std::vector<float> branches_input{1, 2, 3, -4};
inline const std::vector<float> branches_output{2, 3, -4};

}  // namespace clarion::testing
