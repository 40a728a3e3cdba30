#pragma once

#include <clarion/primitives.hpp>

namespace clarion {

/// The recipe for a custom kernel that runs every node of one operator.
struct CustomLayer {
    struct Define {
        /// May hold the value too, after a space.
        std::string name;
        /// The node's attribute that gives the value, or empty.
        std::string attribute;
        /// "int[]" or "float[]" for an array, otherwise empty.
        std::string array_type;
        std::optional<std::string> default_value;
    };

    struct Argument {
        enum class Role { input, output, data };
        Role role = Role::input;
        std::size_t port = 0;
        /// For data, the node's tensor attribute.
        std::string attribute;
        std::string format = "BFYX";
    };

    std::string source;
    std::string entry_point;
    std::string options;
    std::vector<Define> defines;
    /// In the order of the entry point's parameters.
    std::vector<Argument> arguments;

    /// Over the symbols B, F, Y and X.
    Shape global_size;
    Shape local_size;
    /// The input whose sizes those symbols stand for, instead of the first output's.
    std::optional<std::size_t> measured_input;
};

/// By the name of the operator.
using CustomLayers = std::map<std::string, CustomLayer>;

}  // namespace clarion
