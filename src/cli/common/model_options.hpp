#pragma once

#include <clarion/program.hpp>

namespace clarion::cli {

/// What every command that runs a model is told, as it was typed. What was not given is empty.
struct ModelOptions {
    std::string model;
    /// Each is NAME=FILE, or only FILE for a model with one input.
    std::vector<std::string> inputs;
    /// Each is NAME=1x3x224x224, with the same shorthand.
    std::vector<std::string> shapes;
    std::vector<std::string> outputs;
    std::vector<std::string> custom_layers;
    std::string output_folder = ".";

    std::string device;
    std::string memory = "auto";
    std::string queue;
    std::string precision;

    std::vector<std::string> kept_in_f32;
    std::vector<std::string> disabled_optimizations;
    std::vector<std::string> forced_kernels;
    bool no_vendor_kernels = false;
};

/// The values of --precision, --queue and --memory.
const std::map<std::string, Precision>& precisions();
const std::map<std::string, QueueMode>& queue_modes();
const std::map<std::string, MemoryKind>& memory_kinds();

/// `usual` with all that was given on top, but for the shapes, which need the model.
CompileOptions compile_options_of(const ModelOptions& options, CompileOptions usual = {});

Engine open_engine(const ModelOptions& options);
/// Also prints the device's name at once, since compiling takes a while.
Engine open_announced_engine(const ModelOptions& options);

/// The sizes of an argument of --shape. Empty if they are malformed.
std::optional<Shape> parse_shape(std::string_view argument);

}  // namespace clarion::cli
