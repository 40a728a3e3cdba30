#include "bench/problem.hpp"

#include "bench/descriptors.hpp"
#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"
#include "formats/text.hpp"

namespace clarion::bench {
namespace {

using Extent = WindowDescriptor::Extent;

bool is_own_axis(Driver driver, std::string_view axis) {
    if (axis == "mb") return driver == Driver::conv || driver == Driver::pool;
    if (axis == "dir") return driver == Driver::conv;
    if (axis == "alg") return driver == Driver::pool;
    return axis == "dt" || axis == "kernel" || axis == "zeros";
}

std::string fill_placeholders(std::string text, const State& state) {
    for (const auto& [axis, value] : state.values) {
        const std::string placeholder = '{' + axis + '}';
        const std::string replacement = text_of(value);
        for (std::size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos;
             at += replacement.size())
            text.replace(at, placeholder.size(), replacement);
    }
    return text;
}

std::string spell(const Integers& numbers, std::string_view separator) {
    return join(map(numbers, [](std::int64_t number) { return std::to_string(number); }), separator);
}

Shape shape_of(Integers leading, const Integers& trailing = {}) {
    leading.insert(leading.end(), trailing.begin(), trailing.end());
    return {leading.begin(), leading.end()};
}

double count_of(const Shape& shape) { return static_cast<double>(element_count(shape).value()); }

/// Checks the operands, and counts the work from the operations that each element of the output takes.
Shape count_work(Problem& problem, double operations_per_element) {
    const auto types = map(problem.operands,
                           [&](const auto& operand) { return TensorType{problem.element, operand.shape}; });
    Guards guards;
    const Shape output = infer_types(problem.primitive, types, guards)[0].shape;
    Work& work = problem.work;
    work.elements = count_of(output);
    work.operations = work.elements * operations_per_element;
    work.output_bytes = work.elements * size_of(problem.element);
    for (const TensorType& type : types) work.input_bytes += count_of(type.shape) * size_of(problem.element);
    return output;
}

WindowDescriptor read_window(Problem& problem, std::string_view text) {
    auto descriptor = WindowDescriptor::parse(text, problem.driver == Driver::pool);
    const std::int64_t batch = problem.state.integer("mb", 0);
    require(batch >= 0, "mb is negative");
    if (batch > 0) descriptor.batch = batch;
    problem.descriptor = descriptor.text();
    problem.fields = spell(descriptor.fields(), ",");
    problem.operands = {
        {shape_of({descriptor.batch, descriptor.input_channels}, descriptor.sizes(&Extent::input))}};
    return descriptor;
}

void read_convolution(Problem& problem, std::string_view text) {
    const WindowDescriptor descriptor = read_window(problem, text);
    const Shape weights =
        shape_of({descriptor.output_channels, descriptor.input_channels / descriptor.groups},
                 descriptor.sizes(&Extent::kernel));
    problem.primitive = Convolution{.window = descriptor.window(), .groups = descriptor.groups};
    problem.operands.push_back({weights, true});

    const std::string direction = problem.state.text("dir", "FWD_B");
    require(direction == "FWD_B" || direction == "FWD_D" || direction == "FWD_I",
            "dir is FWD_B (with a bias), FWD_D or FWD_I, not '{}'", direction);
    if (direction == "FWD_B") problem.operands.push_back({{descriptor.output_channels}, true});
    count_work(problem, 2 * count_of(weights) / descriptor.output_channels);
}

void read_pooling(Problem& problem, std::string_view text) {
    const WindowDescriptor descriptor = read_window(problem, text);
    const std::map<std::string, PoolingMode> modes{{"max", PoolingMode::max},
                                                   {"avg_np", PoolingMode::average},
                                                   {"avg_p", PoolingMode::average_with_padding}};
    const std::string algorithm = problem.state.text("alg", "max");
    require(modes.contains(algorithm), "alg is max, avg_np or avg_p, not '{}'", algorithm);
    const Integers kernel = descriptor.sizes(&Extent::kernel);
    problem.primitive = Pooling{.mode = modes.at(algorithm), .kernel = kernel, .window = descriptor.window()};
    count_work(problem, count_of(shape_of(kernel)));
}

void read_matmul(Problem& problem, std::string_view text) {
    const std::vector<Integers> sizes = map(split(text, ':'), parse_sizes);
    require((sizes.size() == 2 || sizes.size() == 3) && sizes[0].size() >= 2 &&
                sizes[0].size() == sizes[1].size(),
            "a product is like 8x64x32:1x32x16, with operands of one rank");
    const bool is_one_matrix =
        std::all_of(sizes[1].begin(), sizes[1].end() - 2, [](auto size) { return size == 1; });
    problem.descriptor = problem.fields = spell(sizes[0], "x") + ':' + spell(sizes[1], "x");
    problem.primitive = MatMul{};
    problem.operands = {{shape_of(sizes[0])}, {shape_of(sizes[1]), is_one_matrix}};
    const Shape output = count_work(problem, 2.0 * sizes[0].back());
    require(sizes.size() == 2 || shape_of(sizes[2]) == output, "the product has the shape {}", output);
}

void read_copy(Problem& problem, std::string_view text) {
    const Integers sizes = parse_sizes(text);
    problem.descriptor = problem.fields = spell(sizes, "x");
    problem.primitive = Reorder{.element = problem.element};
    problem.operands = {{shape_of(sizes)}};
    count_work(problem, 0);
}

Problem read_problem(const Case& source, const State& state) try {
    const std::string filled = fill_placeholders(source.descriptor, state);
    const auto [text, name] = split_name(filled);
    require(!contains(text, '{'), "a placeholder in it names no axis");
    Problem problem{
        .driver = source.driver, .state = state, .name = name, .element = state.type("dt", ElementType::f32)};
    require(source.driver == Driver::copy || problem.element == ElementType::f32 ||
                problem.element == ElementType::f16,
            "dt is f32 or f16, not {}", problem.element);
    zeros_of(state);
    switch (source.driver) {
        case Driver::conv: read_convolution(problem, text); break;
        case Driver::pool: read_pooling(problem, text); break;
        case Driver::matmul: read_matmul(problem, text); break;
        case Driver::copy: read_copy(problem, text); break;
    }
    return problem;
} catch (const Error& error) {
    fail(error.code(), "the descriptor '{}': {}", source.descriptor, error.what());
}

}  // namespace

std::vector<Problem> expand(const Case& source) {
    std::vector<Axis> axes = source.axes;
    std::erase_if(axes, [&](const Axis& axis) { return !uses(source, axis.name); });
    return map(product(axes), [&](const State& state) { return read_problem(source, state); });
}

bool uses(const Case& source, const std::string& axis) {
    return is_own_axis(source.driver, axis) || source.descriptor.find('{' + axis + '}') != std::string::npos;
}

double zeros_of(const State& state) {
    const double zeros = state.number("zeros", 0);
    require(zeros >= 0 && zeros <= 1, "zeros is a share from 0 to 1, not {}", zeros);
    return zeros;
}

std::string command_of(const Problem& problem) {
    std::string command = fmt::format("--{} ", name_of(problem.driver));
    for (const auto& [axis, value] : problem.state.values)
        if (is_own_axis(problem.driver, axis) && axis != "mb")
            command += fmt::format("--{}={} ", axis, text_of(value));
    return command + problem.descriptor + (problem.name.empty() ? "" : "_n\"" + problem.name + '"');
}

}  // namespace clarion::bench
