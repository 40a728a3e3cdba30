#include "onnx/custom.hpp"

#include "core/custom_kernel.hpp"
#include "core/utility.hpp"

#include <cmath>

namespace clarion::onnx {
namespace {

std::string literal(std::int64_t number) { return std::to_string(number); }

std::string literal(float number) {
    if (std::isnan(number)) return "NAN";
    if (std::isinf(number)) return number < 0 ? "(-INFINITY)" : "INFINITY";
    return fmt::format("{:.8e}f", number);
}

/// A model's text goes into a kernel only as one word, which cannot change the code around it.
std::string literal(const std::string& text) {
    constexpr std::string_view allowed =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,+-";
    require(text.find_first_not_of(allowed) == std::string::npos, "the text '{}' cannot stand in a macro",
            text);
    return text;
}

std::string value_of(const std::string& name, const Attribute& attribute) {
    const auto write = [&]<typename Kind>(const Kind& value) -> std::string {
        if constexpr (requires { literal(value); })
            return literal(value);
        else if constexpr (requires { literal(value.front()); })
            return join(map(value, [](const auto& item) { return literal(item); }));
        else
            refuse("the attribute '{}' cannot stand in a macro", name);
    };
    return std::visit(write, attribute);
}

std::string macro_of(const CustomLayer::Define& define, const Node& node) {
    std::string value = define.default_value.value_or("");
    if (const auto given = node.attributes.find(define.attribute); given != node.attributes.end())
        value = value_of(given->first, given->second);
    else
        require(define.attribute.empty() || define.default_value, "the attribute '{}' is missing",
                define.attribute);
    if (!define.array_type.empty()) value = fmt::format("({}){{{}}}", define.array_type, value);
    return fmt::format("#define {} {}\n", define.name, value);
}

/// A declared shape counts only if each of its symbols is a size of some input of the graph.
TensorType output_type(const Model& model, const std::string& name, const std::vector<Operand>& inputs) {
    std::set<std::string> known;
    for (const Source& source : model.graph.sources)
        if (const auto* const input = std::get_if<Input>(&source.content))
            for (const Dimension& size : input->shape) known.merge(size.symbols());
    const auto is_known = [&](const Dimension& size) { return std::ranges::includes(known, size.symbols()); };
    const auto declared = model.declared_types.find(name);
    const bool is_declared = declared != model.declared_types.end();
    if (is_declared && std::ranges::all_of(declared->second.shape, is_known)) return declared->second;

    require(!inputs.empty(), "the model must declare the type of '{}'", name);
    if (!is_declared) return inputs[0].type();
    TensorType type = declared->second;
    require(type.shape.size() == inputs[0].shape().size(), "nothing gives the sizes of '{}', which is {}",
            name, type);
    for (std::size_t axis = 0; axis < type.shape.size(); ++axis)
        if (!is_known(type.shape[axis])) type.shape[axis] = inputs[0].shape()[axis];
    return type;
}

/// As in OpenVINO, B is an output's first axis, but X is an input's last.
Bindings letters_of(Shape shape, bool is_input) {
    if (shape.size() > 4) refuse("the work sizes know four axes, and the tensor is {}", shape);
    shape.insert(is_input ? shape.begin() : shape.end(), 4 - shape.size(), 1);
    return {{"B", shape[0]}, {"F", shape[1]}, {"Y", shape[2]}, {"X", shape[3]}};
}

}  // namespace

const CustomLayer* find_custom_layer(const Model& model, const Node& node) {
    const std::string& name = node.operator_name;
    auto layer = model.custom_layers.find(name);
    if (layer == model.custom_layers.end())
        layer = model.custom_layers.find(name.substr(name.rfind('.') + 1));
    return layer == model.custom_layers.end() ? nullptr : &layer->second;
}

Results lower_custom(const CustomLayer& layer, const Model& model, const Node& node, Builder& builder,
                     const std::vector<std::optional<Operand>>& given) {
    std::vector<Operand> inputs = map(given, [](const std::optional<Operand>& input) {
        if (!input) refuse("a custom kernel cannot have an input that is left out");
        return *input;
    });
    CustomKernel kernel{.entry_point = layer.entry_point, .options = layer.options};
    for (const CustomLayer::Define& define : layer.defines) kernel.source += macro_of(define, node);
    kernel.source += "#line 1\n" + layer.source;
    kernel.outputs =
        map(node.outputs, [&](const std::string& name) { return output_type(model, name, inputs); });

    require(!layer.measured_input || *layer.measured_input < inputs.size(),
            "the work sizes are those of an input that it lacks");
    const Bindings letters = layer.measured_input ? letters_of(inputs[*layer.measured_input].shape(), true)
                                                  : letters_of(kernel.outputs[0].shape, false);
    kernel.global_size = substitute(layer.global_size, letters);
    kernel.local_size = substitute(layer.local_size, letters);

    using Role = CustomLayer::Argument::Role;
    for (const auto& [role, port, attribute, format] : layer.arguments) {
        kernel.arguments.push_back(to_string(
            CustomArgument{role == Role::output, role == Role::data ? inputs.size() : port, format}));
        if (role != Role::data) continue;
        const auto data = node.attributes.find(attribute);
        require(data != node.attributes.end() && std::holds_alternative<Tensor>(data->second),
                "it needs the tensor attribute '{}'", attribute);
        inputs.push_back(builder.add(Constant{std::get<Tensor>(data->second)}));
    }
    const std::vector<Operand> outputs = builder.add_several(std::move(kernel), inputs);
    return {outputs.begin(), outputs.end()};
}

}  // namespace clarion::onnx
