#include "core/binding.hpp"

#include "core/errors.hpp"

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

}  // namespace clarion
