#include "core/binding.hpp"

#include "core/errors.hpp"
#include "core/topology.hpp"

#include <algorithm>

namespace clarion {

void bind_symbols(const Shape& declared, const Shape& given, Bindings& bindings) {
    for (std::size_t axis = 0; axis < std::min(declared.size(), given.size()); ++axis)
        if (const auto symbol = declared[axis].symbol_name()) bindings.emplace(*symbol, given[axis]);
}

void check_shape(const Port& input, const Shape& given, const Bindings& bindings) {
    const auto agrees = [](const Dimension& wanted, const Dimension& size) {
        return !wanted.is_constant() || wanted == size;
    };
    if (!std::ranges::equal(input.type.shape, given, agrees))
        fail(ErrorCode::invalid_argument, "the input '{}' takes the shape {}, not {}", input.name,
             input.type.shape, given);
    const Shape expected = substitute(input.type.shape, bindings);
    if (!std::ranges::equal(expected, given, agrees))
        fail(ErrorCode::invalid_argument,
             "the input '{}' has the shape {}, but the sizes given so far make {} {}", input.name, given,
             input.type.shape, expected);
}

Bindings pin_symbols(const std::vector<Port>& inputs, const std::map<std::string, Shape>& shapes) {
    Bindings bindings;
    for (const auto& [name, shape] : shapes) {
        const auto input = std::ranges::find(inputs, name, &Port::name);
        require(input != inputs.end(), "a shape is given for '{}', which is no input", name);
        const auto is_size = [](const Dimension& size) { return size.is_constant() && size.value() >= 0; };
        require(std::ranges::all_of(shape, is_size), "{} is no constant shape for the input '{}'", shape,
                name);
        bind_symbols(input->type.shape, shape, bindings);
    }
    for (const Port& input : inputs) {
        const auto given = shapes.find(input.name);
        if (given != shapes.end()) check_shape(input, given->second, bindings);
    }
    return bindings;
}

NamedValues wanted_outputs(const Topology& topology, const std::vector<std::string>& names) {
    if (names.empty()) {
        require(!topology.impl().outputs.empty(), "the topology has no outputs");
        return topology.impl().outputs;
    }
    NamedValues outputs;
    for (const std::string& name : names) {
        require(std::ranges::count(names, name) == 1, "the output '{}' is asked for twice", name);
        const std::optional<Value> value = topology.find(name);
        require(value.has_value(), "no node is named '{}'", name);
        outputs.emplace_back(name, *value);
    }
    return outputs;
}

}  // namespace clarion
