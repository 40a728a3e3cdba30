// The commands dump, verify and profile.

#include "cli/commands.hpp"
#include "cli/common/input_file.hpp"
#include "cli/common/job.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/text.hpp"
#include "inspect/profile_reports.hpp"

#include <cstdio>

namespace clarion::cli {
namespace {

void write_dump(const Engine& engine, const Job& job, const ModelOptions& options,
                std::optional<Profile> times = {}) {
    const std::filesystem::path folder = options.output_folder;
    dump(engine, job.topology, job.compile_options, folder,
         {.title = std::filesystem::path(options.model).filename().string(), .profile = std::move(times)});
    fmt::print("Report: {}\n", (folder / "report.html").string());
}

std::string describe(const Verdict::Output& output, double tolerance) {
    if (output.type.shape != output.reference_shape)
        return fmt::format("WRONG, the shape should be {}", output.reference_shape);
    return fmt::format("{}, with an error of {:.3g}", output.error > tolerance ? "WRONG" : "right",
                       output.error);
}

}  // namespace

void dump_model(const ModelOptions& options) {
    Job job = load_job(options);
    pin_input_shapes(job);
    write_dump(open_announced_engine(options), job, options);
}

void verify_model(const ModelOptions& options, const VerifyArguments& arguments) {
    Job job = load_job(options);
    VerifyOptions how{.expected = map(arguments.expected_files, read_expected_output),
                      .tolerance = arguments.tolerance};
    if (how.expected.empty()) {
        make_up_inputs(job);
    } else {
        require_inputs(job);
        pin_input_shapes(job);
    }

    const Engine engine = open_announced_engine(options);
    if (!arguments.reference_device.empty())
        how.reference_engine = open_engine({.device = arguments.reference_device});
    const std::string plain_build =
        "the plain build on " + how.reference_engine.value_or(engine).device().name;
    fmt::print("Reference: {}\n", how.expected.empty() ? plain_build : "the expected files");
    std::fflush(stdout);

    const Verdict verdict = verify(engine, job.topology, job.compile_options, job.inputs, how);
    for (const Verdict::Output& output : verdict.outputs)
        fmt::print("Output '{}' {}: {}\n", output.name, output.type, describe(output, verdict.tolerance));
    if (!verdict.passed)
        throw std::runtime_error(
            fmt::format("the tolerance of {:g} is exceeded. {}", verdict.tolerance, verdict.explanation));
    fmt::print("All outputs are within {:g}\n", verdict.tolerance);
}

void profile_model(const ModelOptions& options, bool writes_files) {
    Job job = load_job(options);
    make_up_inputs(job);
    job.compile_options.disabled_optimizations.insert("chain");
    job.compile_options.queue = QueueMode::in_order;  // Times add up only if launches do not overlap.
    if (writes_files) make_folder(options.output_folder);

    const Engine engine = open_announced_engine(options);
    fmt::print("Profiling with chaining off\n\n");
    Network network = instantiate(engine, Program(engine, job.topology, job.compile_options), job);
    const Profile times = profile(engine, network);
    fmt::print("{}", profile_text(times));
    if (writes_files) write_dump(engine, job, options, times);
}

}  // namespace clarion::cli
