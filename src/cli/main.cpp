#include "bench/batch_file.hpp"
#include "cli/commands.hpp"
#include "cli/common/arguments.hpp"

namespace clarion::cli {
namespace {

/// What the options of all commands are read into.
struct Arguments {
    ModelOptions model;
    bool as_json = false;
    bool tests_device = false;
    RunArguments run;
    std::string saved_file;
    double tuning_seconds = 60;
    VerifyArguments verify;
    BenchArguments bench;
    std::vector<std::string> compared_files;
};

CLI::App& add_model_command(CLI::App& application, const std::string& name, const std::string& help,
                            ModelOptions& options) {
    CLI::App& command = *application.add_subcommand(name, help);
    add_model_options(command, options);
    return command;
}

void add_devices(CLI::App& application, Arguments& given) {
    CLI::App& command = *application.add_subcommand("devices", "List the OpenCL devices");
    CLI::Option* const json = command.add_flag("--json", given.as_json, "Print JSON");
    CLI::Option* const test = command.add_flag(
        "--test", given.tests_device, "Check and measure every kernel on one device, and print a report");
    test->excludes(json);
    command
        .add_option("--device", given.model.device, "The one to test: gpu, cpu, an index or part of a name")
        ->needs(test);
    command.callback(
        [&] { given.tests_device ? test_device(given.model.device) : show_devices(given.as_json); });
}

void add_run(CLI::App& application, Arguments& given) {
    CLI::App& command =
        add_model_command(application, "run", "Run a model and write its outputs", given.model);
    add_output_folder(command, given.model);
    command
        .add_option("--trace", given.run.trace.level,
                    "Report each launch: 1 its times, 2 also its values, 3 also as .npy")
        ->check(CLI::Range(0, 3))
        ->option_text("LEVEL");
    command.add_flag("--stop-at-non-finite", given.run.trace.stop_at_non_finite,
                     "Fail at the first node to produce inf or NaN");
    command
        .add_option("--repeat", given.run.trace.repeats,
                    "Launch each node N more times, and fail if a result varies")
        ->check(CLI::Range(0, 1'000'000))
        ->option_text("N");
    command.add_flag("--png", given.run.writes_png, "Also write the outputs that are images as output_N.png");
    CLI::Option* const limit =
        command
            .add_option("--memory-limit", given.run.memory_limit,
                        "Run in tiles, within so much memory on a device, such as 1GiB")
            ->transform(CLI::AsSizeValue(true))
            ->excludes("--trace", "--stop-at-non-finite", "--repeat")
            ->option_text("SIZE");
    add_list(command, "--also-device", "DEVICE", given.run.further_devices,
             "A further device to share the tiles with")
        ->needs(limit);
    command.callback([&] { run_model(given.model, given.run); });
}

void add_compile(CLI::App& application, Arguments& given) {
    CLI::App& command = add_model_command(
        application, "compile", "Save a model with its built kernels, for a quick start", given.model);
    command.add_option("-o", given.saved_file, "The file to write")->required()->option_text("FILE");
    command.callback([&] { compile_model(given.model, given.saved_file); });
}

void add_tune(CLI::App& application, Arguments& given) {
    CLI::App& command = add_model_command(
        application, "tune", "Find a model's fastest kernels, for later programs to use", given.model);
    command
        .add_option("--seconds", given.tuning_seconds,
                    "The time to spend; one round of trials runs in any case")
        ->check(CLI::Range(0.0, 1e9).description(""))
        ->capture_default_str();
    command.callback([&] { tune_model(given.model, given.tuning_seconds); });
}

void add_dump(CLI::App& application, Arguments& given) {
    CLI::App& command = add_model_command(
        application, "dump", "Write the graph after each pass, the kernels and a report", given.model);
    add_output_folder(command, given.model, "Where the files go")->required();
    command.callback([&] { dump_model(given.model); });
}

void add_verify(CLI::App& application, Arguments& given) {
    CLI::App& command = add_model_command(
        application, "verify", "Check a model's results, and find the first wrong node", given.model);
    add_list(command, "--expected", "FILE", given.verify.expected_files,
             "A .npy or .pb file for each output, in order");
    command.add_option("--reference-device", given.verify.reference_device, "Where the plain build runs")
        ->option_text("DEVICE");
    command
        .add_option("--tolerance", given.verify.tolerance,
                    "The largest relative error; 1e-4, or 1e-2 in f16 and tf32, or 5e-2 in bf16")
        ->check(CLI::NonNegativeNumber)
        ->option_text("ERROR");
    command.callback([&] { verify_model(given.model, given.verify); });
}

void add_profile(CLI::App& application, Arguments& given) {
    CLI::App& command =
        add_model_command(application, "profile", "Time each node of a model on the device", given.model);
    const CLI::Option* folder =
        add_output_folder(command, given.model, "Also write a dump, a CSV file and a Chrome trace");
    command.callback([&given, folder] { profile_model(given.model, folder->count() > 0); });
}

void add_sampling_options(CLI::App& command, bench::Method& method) {
    const std::string group = "Sampling";
    const auto add_number = [&](const std::string& name, auto& value, const std::string& help) {
        return command.add_option(name, value, help)
            ->check(CLI::Range(0.0, 1e9).description(""))
            ->capture_default_str()
            ->group(group);
    };
    StoppingRules& rules = method.rules;
    add_number("--min-samples", rules.min_samples, "Take at least this many samples");
    add_number("--min-time", rules.min_seconds, "Measure at least this many seconds");
    command
        .add_option_function<double>(
            "--max-noise", [&](double percent) { rules.max_noise = percent / 100; },
            "Go on until the deviation is below this percentage of the mean")
        ->check(CLI::Range(0.0, 1e9).description(""))
        ->default_val(rules.max_noise * 100)
        ->group(group);
    add_number("--timeout", rules.timeout_seconds, "End each measurement after this many seconds");
    add_number("--skip-time", rules.skip_seconds, "Skip what runs in fewer seconds than this");
    command
        .add_option("--networks", method.networks_in_flight,
                    "The networks in flight for a model's throughput")
        ->check(CLI::Range(1, 256).description(""))
        ->capture_default_str()
        ->group(group);
    command.add_flag("--run-once", rules.run_once, "Run each state once, for an outside profiler")
        ->group(group);
    const auto add_off_switch = [&](const std::string& name, bool& value, const std::string& help) {
        return command.add_flag_callback(name, [&] { value = false; }, help)->group(group);
    };
    add_off_switch("--no-cold", method.takes_cold_samples, "Take no cold samples");
    add_off_switch("--no-batch", method.takes_batches, "Take no batched samples")->excludes("--no-cold");
    add_off_switch("--no-gate", method.is_gated, "Do not queue launches behind a user event");
}

void add_bench(CLI::App& application, Arguments& given) {
    CLI::App& command = *application.add_subcommand("bench", "Time models or single primitives");
    BenchArguments& arguments = given.bench;
    command.add_option("SUBJECT", arguments.subjects,
                       "Models, or descriptors such as mb1ic3ih224oc64kh7sh2ph3");
    add_input_option(command, given.model);
    add_program_options(command, given.model);

    const std::string group = "Primitives and axes";
    for (std::size_t index = 0; index < bench::driver_names.size(); ++index) {
        const std::string name(bench::driver_names[index]);
        const auto choose = [&arguments, index] {
            if (arguments.driver)
                throw WrongCall("one call takes one kind of descriptor; a --batch file takes several");
            arguments.driver = static_cast<bench::Driver>(index);
        };
        command.add_flag_callback("--" + name, choose, "The subjects are descriptors of " + name)
            ->group(group);
    }
    add_list(command, "--batch", "FILE", arguments.batch_files, "A file of descriptors and options")
        ->group(group);
    add_list(command, "-a,--axis", "NAME=VALUES", arguments.axes,
             "Such as n=1,2,4, n=0:1:0.25 or n[pow2]=10:20")
        ->group(group);
    for (const std::string_view axis : bench::axis_options) {
        const std::string name(axis);
        const auto add_axis = [&arguments, name](const std::string& values) {
            arguments.axes.push_back(name + '=' + values);
        };
        command
            .add_option_function<std::string>("--" + name, add_axis, "Short for --axis " + name + "=VALUES")
            ->option_text("VALUES")
            ->group(group);
    }
    add_sampling_options(command, arguments.method);

    const auto add_report = [&](const std::string& name, const std::string& value_name, auto& value,
                                const std::string& help) {
        return command.add_option(name, value, help)->option_text(value_name)->group("Reports");
    };
    add_report("--perf-template", "TEXT", arguments.perf_template,
               "Print a line for each result: def, csv, or tokens such as %prb%");
    add_report("--markdown", "FILE", arguments.markdown_file, "Write the table to a file too");
    add_report("--csv", "FILE", arguments.csv_file, "Write every figure as CSV");
    add_report("--json", "FILE", arguments.json_file, "Write every figure as JSON");
    add_report("--compare", "BEFORE AFTER", given.compared_files,
               "Compare two JSON files instead of measuring")
        ->expected(2)
        ->excludes("SUBJECT", "--batch");
    command.callback([&] {
        const std::vector<std::string>& files = given.compared_files;
        files.empty() ? run_benchmarks(given.model, arguments) : compare_benchmarks(files[0], files[1]);
    });
}

}  // namespace
}  // namespace clarion::cli

int main(int count, char** arguments) {
    using namespace clarion::cli;
    CLI::App application("Runs neural networks on any OpenCL device.", "clarion");
    application.set_version_flag("--version", "clarion " CLARION_VERSION);
    application.require_subcommand(1);

    Arguments given;
    for (const auto add :
         {add_devices, add_run, add_compile, add_dump, add_verify, add_profile, add_bench, add_tune})
        add(application, given);
    return run_application(application, count, arguments);
}
