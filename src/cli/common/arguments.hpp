#pragma once

// CLI11 is slow to compile, so only the file that holds an executable's `main` includes this.

#include "cli/common/failure.hpp"
#include "cli/common/model_options.hpp"

#include <CLI/CLI.hpp>

#include <iostream>

namespace clarion::cli {

constexpr int status_failure = 1;
constexpr int status_wrong_call = 2;

/// An option that may be given many times, with one value each time.
inline CLI::Option* add_list(CLI::App& command, const std::string& name, const std::string& value_name,
                             std::vector<std::string>& values, const std::string& help) {
    return command.add_option(name, values, help)->allow_extra_args(false)->option_text(value_name);
}

inline void add_model_options(CLI::App& command, ModelOptions& options) {
    command.add_option("MODEL", options.model, "An ONNX file")->required();
    add_list(command, "--input", "NAME=FILE", options.inputs,
             "A .npy, .pb, PNG or JPEG file; NAME= is optional if there is one input");
    command.add_option("--output-dir", options.output_folder, "Where output_N.npy goes; by default, here")
        ->option_text("DIR");
    add_list(command, "--output", "NODE", options.outputs,
             "A node or tensor to give instead of the model's outputs");
    command
        .add_option("--device", options.device, "gpu, cpu, an index or part of a name; by default, the best")
        ->option_text("DEVICE");
    command.add_option("--precision", options.precision, "model (the default), f32 or f16")
        ->check(CLI::IsMember(precisions()))
        ->option_text("PRECISION");
    add_list(command, "--shape", "NAME=1x3x224x224", options.shapes, "Pins the shape of an input")
        ->check([](const std::string& argument) {
            return parse_shape(argument) ? "" : "'" + argument + "' is not like NAME=1x3x224x224";
        });
}

/// Parses the arguments, which calls the command's callback, and gives the exit status.
inline int run_application(CLI::App& application, int count, char** arguments) {
    try {
        application.parse(count, arguments);
        return 0;
    } catch (const CLI::ParseError& error) {
        return application.exit(error) == 0 ? 0 : status_wrong_call;
    } catch (const std::exception& error) {
        std::cerr << application.get_name() << ": " << describe(error) << '\n';
        return status_failure;
    }
}

}  // namespace clarion::cli
