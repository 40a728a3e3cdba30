#pragma once

#include "cli/common/model_options.hpp"

#include <clarion/network.hpp>

namespace clarion::cli {

/// A model with its inputs, read and checked against each other. No device has been touched yet.
struct Job {
    Topology topology;
    /// The shapes are only those of --shape.
    CompileOptions compile_options;
    /// In the types that the model declares.
    std::map<std::string, Tensor> inputs;
};

Job load_job(const ModelOptions& options);

/// A network with the job's inputs uploaded and bound, in the types that the program takes.
Network instantiate(const Engine& engine, const Program& program, const Job& job);

/// Writes the outputs of a finished run as output_0.npy, output_1.npy, ... and gives the files.
std::vector<std::filesystem::path> write_outputs(const Program& program, const Network& network,
                                                 const std::filesystem::path& folder);

}  // namespace clarion::cli
