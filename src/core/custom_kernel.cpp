#include "core/custom_kernel.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

#include <charconv>
#include <cstring>

namespace clarion {
namespace {

constexpr std::string_view axis_letters = "BFYX";

CustomArgument parse_argument(const std::string& text) {
    CustomArgument argument{.is_output = text.starts_with("output")};
    std::string_view rest = text;
    const bool has_role = argument.is_output || text.starts_with("input");
    if (has_role) rest.remove_prefix(std::strlen(argument.is_output ? "output" : "input"));
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), argument.port);
    rest.remove_prefix(end - rest.data());
    if (!rest.empty()) argument.format = rest.substr(1);
    require(has_role && error == std::errc() && (rest.empty() || rest[0] == ' ') &&
                std::ranges::is_permutation(argument.format, axis_letters),
            "the argument '{}' is not like 'input0' or 'output0 BYXF'", text);
    return argument;
}

void check_arguments(const CustomKernel& kernel, const std::vector<TensorType>& inputs) {
    std::set<std::size_t> written;
    std::set<std::size_t> read;
    for (const CustomArgument& argument : parse_arguments(kernel)) {
        const std::vector<TensorType>& types = argument.is_output ? kernel.outputs : inputs;
        require(argument.port < types.size(), "the argument '{}' is beyond its {} {}s", to_string(argument),
                types.size(), argument.is_output ? "output" : "input");
        require((argument.is_output ? written : read).insert(argument.port).second,
                "the tensor of the argument '{}' is passed twice", to_string(argument));
        require(types[argument.port].shape.size() <= axis_letters.size() || argument.format == axis_letters,
                "the argument '{}' has more than 4 axes, so its format must be BFYX", to_string(argument));
    }
    require(written.size() == kernel.outputs.size(), "an output is none of its arguments");
}

void check_work_sizes(const CustomKernel& kernel) {
    const auto& [global, local] = std::tie(kernel.global_size, kernel.local_size);
    require(global.size() <= 3, "the global size {} has more than 3 axes", global);
    if (local.empty()) return;
    const auto is_size = [](const Dimension& size) { return size.is_constant() && size.value() > 0; };
    require(local.size() == global.size() && std::ranges::all_of(local, is_size),
            "the local size {} is not one positive constant for each axis of the global size {}", local,
            global);
    for (std::size_t axis = 0; axis < global.size(); ++axis)
        require(!global[axis].is_constant() || is_multiple(global[axis], local[axis].value()),
                "the global size {} is no multiple of the local size {}", global, local);
}

}  // namespace

std::string to_string(const CustomArgument& argument) {
    return fmt::format("{}{} {}", argument.is_output ? "output" : "input", argument.port, argument.format);
}

std::vector<CustomArgument> parse_arguments(const CustomKernel& kernel) {
    return map(kernel.arguments, parse_argument);
}

Layout custom_layout(const TensorType& type, const std::string& format) {
    if (format == axis_letters) return Layout::row_major(type);
    Integers order;
    for (const char letter : format)
        if (const std::size_t axis = axis_letters.find(letter); axis < type.shape.size())
            order.push_back(static_cast<std::int64_t>(axis));
    return Layout::dense(type, order);
}

Layout output_layout(const CustomKernel& kernel, std::size_t output) {
    const std::vector<CustomArgument> arguments = parse_arguments(kernel);
    const auto is_it = [&](const CustomArgument& argument) {
        return argument.is_output && argument.port == output;
    };
    return custom_layout(kernel.outputs[output], std::ranges::find_if(arguments, is_it)->format);
}

std::vector<TensorType> check_custom_kernel(CustomKernel& kernel, const std::vector<TensorType>& inputs) {
    require(!kernel.entry_point.empty(), "it needs an entry point");
    require(!kernel.outputs.empty(), "it needs the type of at least one output");
    if (kernel.arguments.empty()) {
        for (std::size_t port = 0; port < inputs.size(); ++port)
            kernel.arguments.push_back(to_string(CustomArgument{false, port}));
        for (std::size_t port = 0; port < kernel.outputs.size(); ++port)
            kernel.arguments.push_back(to_string(CustomArgument{true, port}));
    }
    if (kernel.global_size.empty()) kernel.global_size = {element_count(kernel.outputs[0].shape)};
    check_arguments(kernel, inputs);
    check_work_sizes(kernel);
    return kernel.outputs;
}

}  // namespace clarion
