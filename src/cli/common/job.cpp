#include "cli/common/job.hpp"

#include "cli/common/input_file.hpp"
#include "core/binding.hpp"
#include "core/files.hpp"
#include "core/utility.hpp"
#include "formats/custom_layers.hpp"
#include "formats/npy.hpp"
#include "formats/saved_program.hpp"
#include "formats/text.hpp"
#include "inspect/values.hpp"
#include "onnx/lower.hpp"
#include "onnx/reader.hpp"

namespace clarion::cli {
namespace {

std::string list(const std::vector<Port>& ports) {
    if (ports.empty()) return "the model has no inputs";
    const auto describe = [](const Port& port) { return fmt::format("'{}' ({})", port.name, port.type); };
    return "the model takes " + join(map(ports, describe));
}

/// Splits NAME=VALUE. Either part may hold a '=', so the model's own names decide where.
std::pair<Port&, std::string> split_argument(const std::string& argument, std::vector<Port>& ports) {
    for (std::size_t sign = argument.size(); sign-- > 0;) {
        if (argument[sign] != '=') continue;
        const auto port = std::ranges::find(ports, argument.substr(0, sign), &Port::name);
        if (port != ports.end()) return {*port, argument.substr(sign + 1)};
    }
    const bool has_no_name = !contains(argument, '=') || std::filesystem::exists(argument);
    require(ports.size() == 1 && has_no_name, "'{}' does not start with an input's name and '='; {}",
            argument, list(ports));
    return {ports[0], argument};
}

void read_arguments(const ModelOptions& options, std::vector<Port> ports, Job& job) {
    std::map<std::string, Shape>& shapes = job.compile_options.shapes;
    for (const std::string& argument : options.shapes) {
        const auto [port, sizes] = split_argument(argument, ports);
        const auto shape = parse_shape(sizes);
        if (!shape || !fits(*shape, port.type.shape))
            fail(ErrorCode::invalid_argument, "--shape {} does not fit the input '{}' ({})", sizes, port.name,
                 port.type);
        shapes[port.name] = *shape;
    }
    for (Port& port : ports)
        if (shapes.contains(port.name)) port.type.shape = shapes.at(port.name);
    for (const std::string& argument : options.inputs) {
        const auto [port, file] = split_argument(argument, ports);
        require(job.inputs.emplace(port.name, read_input(file, port)).second, "the input '{}' is given twice",
                port.name);
    }
}

Job load_saved_job(const ModelOptions& options) {
    SavedProgram saved = read_saved_program(options.model);
    Job job{std::move(saved.topology), compile_options_of(options, saved.options)};
    read_arguments(options, job.topology.inputs(), job);
    return job;
}

/// A model that needs to know its sizes is imported again with those that are pinned.
Topology import_model(onnx::Model model, const std::vector<Port>& ports, const Job& job) {
    try {
        return onnx::lower(model, {job.inputs});
    } catch (const Error& error) {
        if (error.code() != ErrorCode::needs_samples || job.compile_options.shapes.empty()) throw;
    }
    const Bindings pinned = pin_symbols(ports, job.compile_options.shapes);
    for (onnx::Source& source : model.graph.sources)
        if (auto* const input = std::get_if<Input>(&source.content))
            input->shape = substitute(input->shape, pinned);
    return onnx::lower(std::move(model), {job.inputs});
}

/// The inputs are read first, since some models cannot be imported without their values or sizes.
Job load_onnx_job(const ModelOptions& options) {
    onnx::Model model = in_file(options.model, [&] { return onnx::read_model(options.model); });
    model.custom_layers =
        read_custom_layer_files({options.custom_layers.begin(), options.custom_layers.end()});
    std::vector<Port> ports;
    for (const onnx::Source& source : model.graph.sources)
        if (const auto* const input = std::get_if<Input>(&source.content))
            ports.push_back({source.name, {input->element, input->shape}});

    Job job{.compile_options = compile_options_of(options)};
    read_arguments(options, ports, job);
    job.topology = in_file(options.model, [&] { return import_model(std::move(model), ports, job); });

    ports = job.topology.inputs();
    const auto became_constant = [&](const auto& entry) {
        return std::ranges::count(ports, entry.first, &Port::name) == 0;
    };
    std::erase_if(job.inputs, became_constant);
    std::erase_if(job.compile_options.shapes, became_constant);
    return job;
}

}  // namespace

Job load_job(const ModelOptions& options) {
    return is_saved_program(options.model) ? load_saved_job(options) : load_onnx_job(options);
}

void require_inputs(const Job& job) {
    const std::vector<Port> ports = job.topology.inputs();
    require(ports.empty() || !job.inputs.empty(), "no --input is given; {}", list(ports));
}

void pin_input_shapes(Job& job) {
    if (job.compile_options.binaries) return;
    for (const auto& [name, tensor] : job.inputs) job.compile_options.shapes[name] = tensor.type().shape;
}

void make_up_inputs(Job& job, Bindings symbols, double zeros) {
    std::map<std::string, Shape> shapes = job.compile_options.shapes;
    for (const auto& [name, tensor] : job.inputs) shapes[name] = tensor.type().shape;
    const std::vector<Port> ports = job.topology.inputs();
    for (const Port& port : ports)
        if (shapes.contains(port.name)) bind_symbols(port.type.shape, shapes.at(port.name), symbols);
    for (const Port& port : ports) {
        for (const Dimension& size : port.type.shape)
            for (const std::string& symbol : size.symbols()) symbols.emplace(symbol, 1);
        if (shapes.contains(port.name)) check_shape(port, shapes.at(port.name), symbols);
        if (job.inputs.contains(port.name)) continue;
        const TensorType type{port.type.element, substitute(port.type.shape, symbols)};
        fmt::print(stderr, "The input '{}' is made up: {}\n", port.name, type);
        job.inputs[port.name] = seeded_tensor(type, job.inputs.size(), 1, zeros);
    }
    pin_input_shapes(job);
}

Network instantiate(const Engine& engine, const Program& program, const Job& job) {
    Network network(program);
    for (const Port& port : program.inputs())
        if (const auto given = job.inputs.find(port.name); given != job.inputs.end())
            network.set_input(port.name, engine.upload(given->second.convert(port.type.element)));
    return network;
}

std::vector<std::filesystem::path> write_outputs(const Program& program, const Network& network,
                                                 const std::filesystem::path& folder) {
    make_folder(folder);
    std::vector<std::filesystem::path> files;
    for (const Port& port : program.outputs()) {
        files.push_back(folder / fmt::format("output_{}.npy", files.size()));
        write_npy(files.back(), network.output(port.name).read());
    }
    return files;
}

}  // namespace clarion::cli
