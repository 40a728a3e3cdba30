#include "bench/batch_file.hpp"
#include "bench/comparison.hpp"
#include "bench/perf_template.hpp"
#include "cli/commands.hpp"
#include "cli/common/failure.hpp"
#include "cli/common/job.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/text.hpp"

#include <cstdio>

namespace clarion::cli {
namespace {

using namespace bench;

/// One benchmark in one state, ready for any device.
struct Task {
    std::string benchmark;
    State state;
    std::function<Result(Runner&)> run;
};

/// Calls `action`, whose errors come from the arguments.
auto from_arguments(auto&& action) {
    try {
        return action();
    } catch (const Error& error) {
        throw WrongCall(error.what());
    }
}

std::vector<Task> primitive_tasks(const ModelOptions& options, const BenchArguments& arguments,
                                  std::vector<Axis> axes) {
    if (!options.inputs.empty() || !options.shapes.empty() || !options.outputs.empty())
        throw WrongCall("--input, --shape and --output are for models");
    if (!arguments.driver && !arguments.subjects.empty())
        throw WrongCall("a descriptor needs one of --" + join(driver_names, ", --"));
    if (options.precision == "f16" && std::ranges::count(axes, "dt", &Axis::name) == 0)
        axes.push_back(parse_axis("dt=f16"));

    std::vector<Case> cases;
    for (const std::string& descriptor : arguments.subjects)
        cases.push_back({*arguments.driver, descriptor, axes});
    for (const std::string& file : arguments.batch_files)
        std::ranges::move(read_batch_file(file, {arguments.driver, axes}), std::back_inserter(cases));
    for (const Axis& axis : axes)
        if (arguments.batch_files.empty() &&
            std::ranges::none_of(cases, [&](const Case& each) { return uses(each, axis.name); }))
            throw WrongCall(fmt::format(
                "no descriptor uses the axis '{0}'; write {{{0}}} where its value belongs", axis.name));

    CompileOptions compile_options = compile_options_of(options);
    if (compile_options.precision == Precision::f16)
        compile_options.precision = Precision::model;  // It is dt now.
    std::vector<Task> tasks;
    for (const Case& source : cases) {
        for (const bench::Problem& problem : from_arguments([&] { return expand(source); }))
            tasks.push_back({fmt::format("{} {}", name_of(source.driver), source.descriptor), problem.state,
                             [=](Runner& runner) { return runner.run(problem, compile_options); }});
    }
    return tasks;
}

/// The axes dt, kernel and zeros mean what they do for a primitive. Any other is a symbol of the inputs.
Task model_task(const std::string& file, const std::shared_ptr<const Job>& model, const State& state) {
    std::set<std::string> known;
    for (const Port& port : model->topology.inputs()) known.merge(element_count(port.type.shape).symbols());
    std::map<std::string, Dimension> symbols;
    for (const auto& [axis, value] : state.values) {
        if (axis == "dt" || axis == "kernel" || axis == "zeros") continue;
        require(known.contains(axis),
                "the axis '{}' is neither dt, kernel, zeros nor a symbol of the inputs of {} ({})", axis,
                file, known.empty() ? "there is none" : join(known));
        require(state.integer(axis, 0) >= 0, "the axis '{}' is a size, and cannot be negative", axis);
        symbols[axis] = state.integer(axis, 0);
    }

    CompileOptions options = model->compile_options;
    if (const std::string precision = state.text("dt", ""); !precision.empty()) {
        require(precisions().contains(precision), "dt is a value of --precision, not '{}'", precision);
        options.precision = precisions().at(precision);
    }
    if (const std::string kernel = state.text("kernel", "auto"); kernel != "auto")
        options.forced_kernels = {kernel};
    return {file, state, [=, zeros = zeros_of(state)](Runner& runner) {
                Job job = *model;
                job.compile_options = options;
                make_up_inputs(job, symbols, zeros);
                return runner.run(job.topology, job.compile_options, job.inputs);
            }};
}

std::vector<Task> model_tasks(ModelOptions options, const std::vector<std::string>& files,
                              const std::vector<Axis>& axes) {
    std::vector<Task> tasks;
    for (const std::string& file : files) {
        options.model = file;
        const auto model = std::make_shared<const Job>(load_job(options));
        from_arguments([&] {
            for (const State& state : product(axes)) tasks.push_back(model_task(file, model, state));
        });
    }
    return tasks;
}

std::vector<Engine> open_engines(ModelOptions options) {
    std::vector<std::string> devices = split(options.device, ',');
    if (options.device == "all") {
        devices.resize(std::max<std::size_t>(list_devices().size(), 1));
        for (std::size_t index = 0; index < devices.size(); ++index) devices[index] = std::to_string(index);
    }
    return map(devices, [&](const std::string& device) {
        options.device = device;
        return open_engine(options);
    });
}

void write_reports(const BenchArguments& arguments, const std::vector<Result>& results) {
    if (arguments.perf_template.empty()) fmt::print("{}", markdown_report(results));
    if (!arguments.markdown_file.empty()) write_text(arguments.markdown_file, markdown_report(results));
    if (!arguments.csv_file.empty()) write_text(arguments.csv_file, csv_report(results));
    if (!arguments.json_file.empty()) write_text(arguments.json_file, json_report(results));
}

}  // namespace

void run_benchmarks(const ModelOptions& options, const BenchArguments& arguments) {
    if (arguments.subjects.empty() && arguments.batch_files.empty())
        throw WrongCall("give a model, a descriptor or a --batch file");
    const PerfTemplate line = from_arguments([&] { return PerfTemplate(arguments.perf_template); });
    std::vector<Axis> axes;
    for (const std::string& axis : arguments.axes)
        set_axis(axes, from_arguments([&] { return parse_axis(axis); }));
    const bool are_primitives = arguments.driver || !arguments.batch_files.empty();
    const std::vector<Task> tasks = are_primitives ? primitive_tasks(options, arguments, axes)
                                                   : model_tasks(options, arguments.subjects, axes);
    for (const std::filesystem::path file :
         {arguments.markdown_file, arguments.csv_file, arguments.json_file})
        if (file.has_parent_path()) make_folder(file.parent_path());

    // One state that fails must not cost the measurements of the others.
    std::exception_ptr first_failure;
    std::vector<Result> results;
    for (const Engine& engine : open_engines(options)) {
        Runner runner(engine, arguments.method);
        for (const Task& task : tasks) {
            Result& result = results.emplace_back();
            try {
                result = task.run(runner);
            } catch (const Error& error) {
                if (!first_failure) first_failure = std::current_exception();
                result.skipped = error.what();
            }
            result.benchmark = task.benchmark;
            result.state = task.state;
            result.device = engine.device().name;
            if (line.text().empty()) continue;
            if (result.skipped.empty())
                fmt::print("{}\n", line.fill(result, results.size() - 1));
            else
                fmt::print(stderr, "Skipped {} {}: {}\n", task.benchmark, task.state.label(), result.skipped);
            std::fflush(stdout);
        }
    }
    write_reports(arguments, results);
    if (first_failure) std::rethrow_exception(first_failure);
}

void compare_benchmarks(const std::string& before, const std::string& after) {
    const std::vector<SavedResult> earlier = read_json_report(before);
    fmt::print("{}", markdown_report(compare(earlier, read_json_report(after))));
}

}  // namespace clarion::cli
