#include "formats/conversion.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

#include <cmath>

namespace clarion {

Tensor convert_input(const Tensor& tensor, ElementType element) {
    Tensor converted = tensor.convert(element);
    if (is_float(element) && is_integer(tensor.type().element)) {
        const std::vector<std::int64_t> before = tensor.to_integers();
        const std::vector<float> after = converted.to_floats();
        for (std::size_t index = 0; index < before.size(); ++index)
            require(static_cast<long double>(before[index]) == after[index], "the value {} does not fit {}",
                    before[index], element);
    }
    return converted;
}

Tensor convert_input(const Shape& shape, const std::vector<double>& values, ElementType element) {
    if (is_float(element))
        return Tensor(shape, map(values, [](double value) { return static_cast<float>(value); }))
            .convert(element);
    const auto to_integer = [&](double value) {
        require(value == std::trunc(value) && value >= -0x1p63 && value < 0x1p63,
                "the value {} does not fit {}", value, element);
        return static_cast<std::int64_t>(value);
    };
    return Tensor::of_integers(shape, map(values, to_integer)).convert(element);
}

}  // namespace clarion
