#pragma once

#include <clarion/program.hpp>

namespace clarion::cli {

/// What every command that runs a model is told, as it was typed.
struct ModelOptions {
    std::string model;
    /// Each is NAME=FILE, or only FILE for a model with one input.
    std::vector<std::string> inputs;
    /// Each is NAME=1x3x224x224, with the same shorthand.
    std::vector<std::string> shapes;
    std::vector<std::string> outputs;
    std::string output_folder = ".";
    std::string device;
    std::string precision = "model";
};

/// The values of --precision.
const std::map<std::string, Precision>& precisions();

/// The sizes of an argument of --shape. Empty if they are malformed.
std::optional<Shape> parse_shape(std::string_view argument);

}  // namespace clarion::cli
