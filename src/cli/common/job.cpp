#include "cli/common/job.hpp"

#include "cli/common/input_file.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/npy.hpp"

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

}  // namespace

Job load_job(const ModelOptions& options) {
    Job job{.topology = load_onnx(options.model),
            .compile_options = {.precision = precisions().at(options.precision), .outputs = options.outputs}};
    std::vector<Port> ports = job.topology.inputs();
    // Whether the outputs need one particular input is the network's to say.
    require(ports.empty() || !options.inputs.empty(), "no --input is given; {}", list(ports));
    for (const std::string& argument : options.shapes) {
        const auto [port, sizes] = split_argument(argument, ports);
        const auto shape = parse_shape(sizes);
        if (!shape || !fits(*shape, port.type.shape))
            fail(ErrorCode::invalid_argument, "--shape {} does not fit the input '{}' ({})", sizes, port.name,
                 port.type);
        port.type.shape = job.compile_options.shapes[port.name] = *shape;
    }
    for (const std::string& argument : options.inputs) {
        const auto [port, file] = split_argument(argument, ports);
        require(job.inputs.emplace(port.name, read_input(file, port)).second, "the input '{}' is given twice",
                port.name);
    }
    return job;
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
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error)
        fail(ErrorCode::invalid_file, "{}: cannot make the folder: {}", folder.string(), error.message());
    std::vector<std::filesystem::path> files;
    for (const Port& port : program.outputs()) {
        files.push_back(folder / fmt::format("output_{}.npy", files.size()));
        write_npy(files.back(), network.output(port.name).read());
    }
    return files;
}

}  // namespace clarion::cli
