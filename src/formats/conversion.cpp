#include "formats/conversion.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"

namespace clarion {

Tensor convert_input(const Tensor& tensor, ElementType element) {
    Tensor converted = tensor.convert(element);
    if (is_real(element) && is_integer(tensor.type().element)) {
        const std::vector<std::int64_t> before = tensor.to_integers();
        const Tensor wide = converted.convert(ElementType::f64);
        const auto* const after = reinterpret_cast<const double*>(wide.bytes().data());
        for (std::size_t index = 0; index < before.size(); ++index)
            require(static_cast<long double>(before[index]) == after[index], "the value {} does not fit {}",
                    before[index], element);
    }
    return converted;
}

}  // namespace clarion
