// Operators that write elements at indices.

#include "onnx/assignment.hpp"
#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

ScatterMode mode_of(Call& call) {
    return call.choose<ScatterMode>("reduction", {{"none", ScatterMode::replace},
                                                  {"add", ScatterMode::add},
                                                  {"mul", ScatterMode::multiply},
                                                  {"max", ScatterMode::max},
                                                  {"min", ScatterMode::min}});
}

/// Types that do not agree are left to the scatter's own error.
bool replaces(Call& call) {
    return mode_of(call) == ScatterMode::replace && call.input(2).element() == call.input(0).element();
}

/// The inverse of `gather_at`.
Operand scatter_at(Call& call, const std::vector<Operand>& coordinates) {
    const Operand rows = merge_axes(call.input(0), 0, std::ssize(coordinates));
    const Operand position = flat_position(coordinates, call.input(0).shape());
    const Dimension count = element_count(position.shape());
    const Operand updates = call.input(2).reshape(joined({count}, axes_of(rows.shape(), 1)));
    return rows.then(Scatter{0, mode_of(call)}, {along_axis(position, 0, rows.rank()), updates})
        .reshape(call.input(0).shape());
}

Results lower_scatter_elements(Call& call) {
    const Operand data = call.input(0);
    const Operand indices = call.input(1);
    const std::int64_t axis = resolve_axis(call.integer("axis", 0), data.rank());
    const Integers others = other_axes({axis}, data.rank());
    if (indices.rank() != data.rank() || pick(indices.shape(), others) != pick(data.shape(), others))
        return scatter_at(call, coordinates_along(indices, axis, data.shape()));
    if (replaces(call) && call.input(2).shape() == indices.shape())
        if (const auto region = region_along(indices, axis, data.shape()))
            return assign(data, *region, call.input(2));
    return data.then(Scatter{axis, mode_of(call)}, {indices, call.input(2)});
}

Results lower_scatter_nd(Call& call) {
    const Operand data = call.input(0);
    if (const auto region = replaces(call) ? region_of_lists(call.input(1), data.shape()) : std::nullopt)
        return assign(data, *region, call.input(2));
    return scatter_at(call, listed_coordinates(call.input(1), data.shape()));
}

Results lower_tensor_scatter(Call& call) {
    const Operand cache = call.input(0);
    const Operand updates = call.input(1);
    const std::int64_t axis = resolve_axis(call.integer("axis", -2), std::min(cache.rank(), updates.rank()));
    Operand places = call.builder().coordinates(updates.shape(), axis);
    if (const auto starts = call.optional_input(2)) places = places + along_axis(*starts, 0, updates.rank());
    if (call.choose<bool>("mode", {{"linear", false}, {"circular", true}}))
        places = places.then(Function::remainder, {call.builder().size(cache.shape()[axis])});
    return cache.then(Scatter{axis}, {places, updates});
}

}  // namespace

OperatorTable scatter_operators() {
    return {
        {"Scatter", lower_scatter_elements},
        {"ScatterElements", lower_scatter_elements},
        {"ScatterND", lower_scatter_nd},
        {"TensorScatter", lower_tensor_scatter},
    };
}

}  // namespace clarion::onnx
