// Writes kernels for a named device profile, for scripts/compile_kernels.py. It needs no device.

#include "cli/common/arguments.hpp"
#include "cli/common/job.hpp"
#include "compiler/compiler.hpp"
#include "compiler/segments.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/ptx.hpp"
#include "formats/text.hpp"
#include "kernel_selector/program_source.hpp"
#include "kernel_selector/selector.hpp"
#include "kernel_selector/tool_kernels.hpp"
#include "profiles.hpp"
#include "survey.hpp"

#include <fmt/core.h>

#include <cmath>

namespace clarion::testing {
namespace {

/// Gives each distinct kernel a file, with the prelude, and prints a line of tab-separated fields for it.
class SourceWriter {
public:
    SourceWriter(const DeviceProfile& device, std::filesystem::path folder)
        : prelude_(program_prelude(device, IndexWidth::narrow)), folder_(std::move(folder)) {
        make_folder(folder_);
    }

    void write(const KernelCode& kernel, const std::string& label) {
        if (!written_.insert(kernel.text).second) return;
        const std::filesystem::path file = folder_ / fmt::format("{}.cl", written_.size());
        write_text(file, kernel.stands_alone ? kernel.text : prelude_ + kernel.text);
        fmt::print("{}\t{}\t{}\t{:d}\t{}\n", file.filename().string(), kernel.entry_point,
                   kernel.resident_groups, kernel.needs_sm_90a, label);
    }

private:
    std::string prelude_;
    std::filesystem::path folder_;
    std::set<std::string> written_;
};

struct Options : cli::ModelOptions {
    /// Values of symbols, for the schedule that is fitted to them instead of the general one.
    std::map<std::string, std::int64_t> near;
    std::int64_t pinned_shapes = 0;
};

CompiledProgram compile_near(const Segment& segment, const DeviceProfile& device, const Bindings& near) {
    CompiledProgram general = compile(segment.topology, {device}, segment.options);
    if (near.empty() || !general.outline) return general;
    const WeightIndex weights{general.weights};
    return compile_fitted(*general.outline, near, {device, {}, &weights}, segment.options);
}

std::vector<CompiledProgram> compile_segments(const DeviceProfile& device, const cli::Job& job,
                                              const Bindings& near) {
    std::vector<Segment> segments{{job.topology, job.compile_options}};
    if (const auto cut = cut_into_segments(job.topology, job.compile_options)) {
        segments = cut->earlier;
        segments.push_back(cut->last);
    }
    return map(segments, [&](const Segment& segment) { return compile_near(segment, device, near); });
}

std::vector<CompiledProgram> compile_model(DeviceProfile& device, const Options& options) {
    cli::Job job = cli::load_job(options);
    cli::pin_input_shapes(job);
    job.compile_options.pinned_shapes = options.pinned_shapes;
    if (!job.compile_options.vendor_kernels) device.drop_vendor_features();
    return compile_segments(device, job, {options.near.begin(), options.near.end()});
}

void write_model(DeviceProfile device, const Options& options) {
    const std::vector<CompiledProgram> programs = compile_model(device, options);
    SourceWriter writer(device, options.output_folder);
    for (const CompiledProgram& program : programs) {
        for (const Step& step : program.steps)
            writer.write(program.kernels[step.kernel],
                         step.selected.info.kernel + " " + step.selected.info.parameters);
        for (const KernelCode& kernel : program.kernels) writer.write(kernel, "other");
    }
}

void print_launches(DeviceProfile device, const Options& options) {
    const auto describe = [](const Layout& layout) {
        return fmt::format("{}/{}", layout.type(),
                           join(map(layout.order(), [](auto axis) { return std::to_string(axis); }), ""));
    };
    fmt::print("estimated us\tprimitive\tkernel\tinputs\toutput\tnode\n");
    for (const CompiledProgram& program : compile_model(device, options))
        for (const Step& step : program.steps) {
            const auto& [problem, plan, info] = step.selected;
            const bool is_chain = info.kernel == "chain";
            const double seconds = is_chain ? NAN : select_kernel(*problem, {}).offers.front().offer.seconds;
            fmt::print("{:.1f}\t{}\t{} {}\t{}\t{}\t{}\n", seconds * 1e6, info.primitive, info.kernel,
                       info.parameters, is_chain ? "" : join(map(problem->inputs, describe), " "),
                       describe(problem->output), info.name);
        }
}

void write_survey(const DeviceProfile& device, const std::filesystem::path& folder) {
    SourceWriter writer(device, folder);
    for (const auto& [origin, plan] : survey_plans(device)) writer.write(kernel_code(plan.source), origin);
    writer.write(tuning_kernels(64).front(), "tuning");
    writer.write(rates_kernel(64), "rates");
    writer.write(local_memory_kernel(64, 1000), "local memory");
    for (const bool to_image : {false, true})
        for (const PixelFormat format : {PixelFormat::rgba, PixelFormat::nv12})
            for (const bool is_buffer : {false, true})
                writer.write(
                    image_kernel(
                        {to_image, format, is_buffer, ElementType::f16, 3, {.channels_last = is_buffer}}),
                    "image");
}

void edit_standard_input(const KernelCode& kernel) {
    const KernelCode* const batch = &kernel;
    std::cout << edit_ptx({std::istreambuf_iterator(std::cin), {}}, {&batch, 1});
}

}  // namespace
}  // namespace clarion::testing

int main(int count, char** arguments) {
    using namespace clarion::testing;
    CLI::App application("Writes kernels for a device that need not be here.", "clarion_write_sources");
    application.require_subcommand(1);
    Options options;
    std::string profile;
    const auto add_command = [&](const std::string& name, const std::string& help) -> CLI::App& {
        CLI::App& command = *application.add_subcommand(name, help);
        command.add_option("--profile", profile)->required()->check(CLI::IsMember(named_profiles()));
        command.add_option("--near", options.near, "A symbol and a value to fit the schedule to");
        command.add_option("--pinned-shapes", options.pinned_shapes, "Above 0, a GPU starts provisionally");
        return command;
    };
    CLI::App& launches = add_command("launches", "Lists a model's launches, with the selector's estimates");
    add_model_options(launches, options);
    launches.callback([&] { print_launches(named_profiles().at(profile), options); });

    const auto add_writer = [&](const std::string& name, const std::string& help) -> CLI::App& {
        CLI::App& command = add_command(name, help);
        add_output_folder(command, options, "Where the files go")->required();
        return command;
    };
    CLI::App& model = add_writer("model", "The kernels of a model");
    add_model_options(model, options);
    model.callback([&] { write_model(named_profiles().at(profile), options); });
    add_writer("survey", "The kernels that are offered for the graph tests").callback([&] {
        write_survey(named_profiles().at(profile), options.output_folder);
    });

    clarion::KernelCode kernel;
    CLI::App& edit =
        *application.add_subcommand("edit-ptx", "Edits standard input as a build for NVIDIA does");
    edit.add_option("ENTRY_POINT", kernel.entry_point)->required();
    edit.add_option("RESIDENT_GROUPS", kernel.resident_groups)->required();
    edit.add_option("NEEDS_SM_90A", kernel.needs_sm_90a)->required();
    edit.callback([&] { edit_standard_input(kernel); });
    return clarion::cli::run_application(application, count, arguments);
}
