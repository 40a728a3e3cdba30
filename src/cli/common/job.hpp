#pragma once

#include "cli/common/model_options.hpp"

#include <clarion/network.hpp>

namespace clarion::cli {

/// A model with its inputs, read and checked against each other. No device has been touched yet.
struct Job {
    Topology topology;
    /// The shapes are only those of --shape, or of a saved program.
    CompileOptions compile_options;
    /// In the types that the model declares.
    std::map<std::string, Tensor> inputs;
};

Job load_job(const ModelOptions& options);

/// Throws if the model has inputs and none is given. Whether the outputs need one particular input is the
/// network's to say.
void require_inputs(const Job& job);

/// Has the program compiled for the shapes of the job's inputs, unless it is a saved one, whose binaries
/// would then be of no use.
void pin_input_shapes(Job& job);

/// Gives seeded values to the inputs that have none, says so on standard error, and pins all shapes. A symbol
/// that neither `symbols`, a shape nor a file decides is 1.
void make_up_inputs(Job& job, std::map<std::string, Dimension> symbols = {}, double zeros = 0);

/// A network with the job's inputs uploaded and bound, in the types that the program takes.
Network instantiate(const Engine& engine, const Program& program, const Job& job);

/// Writes the outputs of a finished run as output_0.npy, output_1.npy, ... and gives the files.
std::vector<std::filesystem::path> write_outputs(const Program& program, const Network& network,
                                                 const std::filesystem::path& folder);

}  // namespace clarion::cli
