#pragma once

// CLI11 is slow to compile, so only the file that holds an executable's `main` includes this.

#include "cli/common/failure.hpp"
#include "cli/common/model_options.hpp"
#include "core/utility.hpp"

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

/// What decides the program, apart from the model.
inline void add_program_options(CLI::App& command, ModelOptions& options) {
    add_list(command, "--output", "NODE", options.outputs,
             "A node or tensor to give instead of the model's outputs");
    command
        .add_option("--device", options.device, "gpu, cpu, an index or part of a name; by default, the best")
        ->option_text("DEVICE");
    const auto add_choice = [&](const std::string& name, std::string& value, const auto& choices,
                                const std::string& help) {
        const auto names = map(choices, [](const auto& choice) { return choice.first; });
        command.add_option(name, value, help)->check(CLI::IsMember(names))->option_text(join(names, "|"));
    };
    add_choice("--precision", options.precision, precisions(), "The type of floats; by default, the model's");
    add_choice("--memory", options.memory, memory_kinds(), "What holds the tensors");
    add_choice("--queue", options.queue, queue_modes(), "How launches reach the device");
    add_list(command, "--keep-f32", "NODE", options.kept_in_f32,
             "Keep this node, or those that match a pattern, in f32");
    add_list(command, "--shape", "NAME=1x3x224x224", options.shapes, "Pins the shape of an input")
        ->check([](const std::string& argument) {
            return parse_shape(argument) ? "" : "'" + argument + "' is not like NAME=1x3x224x224";
        });
    add_list(command, "--custom-layers", "FILE", options.custom_layers,
             "An XML file that describes kernels of your own");
    add_list(command, "--disable", "OPTIMIZATION", options.disabled_optimizations,
             "Switch off an optimization");
    add_list(command, "--force", "KERNEL", options.forced_kernels, "Use this kernel wherever it applies");
    command.add_flag("--no-vendor-kernels", options.no_vendor_kernels, "Use only portable kernels");
}

inline void add_input_option(CLI::App& command, ModelOptions& options) {
    add_list(command, "--input", "NAME=FILE", options.inputs,
             "A .npy, .pb, PNG or JPEG file; NAME= is optional if there is one input");
}

inline void add_model_options(CLI::App& command, ModelOptions& options) {
    command.add_option("MODEL", options.model, "An ONNX file or a saved program")->required();
    add_input_option(command, options);
    add_program_options(command, options);
}

inline CLI::Option* add_output_folder(CLI::App& command, ModelOptions& options,
                                      const std::string& help = "Where output_N.npy goes; by default, here") {
    return command.add_option("--output-dir", options.output_folder, help)->option_text("DIR");
}

/// Parses the arguments, which calls the command's callback, and gives the exit status.
inline int run_application(CLI::App& application, int count, char** arguments) {
    try {
        application.parse(count, arguments);
        return 0;
    } catch (const CLI::ParseError& error) {
        return application.exit(error) == 0 ? 0 : status_wrong_call;
    } catch (const WrongCall& error) {
        application.exit(CLI::ValidationError(error.what()));
        return status_wrong_call;
    } catch (const std::exception& error) {
        std::cerr << application.get_name() << ": " << describe(error) << '\n';
        return status_failure;
    }
}

}  // namespace clarion::cli
