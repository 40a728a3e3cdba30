#include "inspect/difference.hpp"

#include "core/element_type.hpp"
#include "inspect/values.hpp"

#include <algorithm>
#include <cmath>

namespace clarion {
namespace {

double error_of_item(std::span<const double> values, std::span<const double> references) {
    double squared_error = 0;
    double squared_reference = 0;
    for (std::size_t index = 0; index < values.size(); ++index) {
        const double value = values[index];
        const double reference = references[index];
        if (std::isfinite(value) && std::isfinite(reference)) {
            squared_error += (value - reference) * (value - reference);
            squared_reference += reference * reference;
        } else if (value != reference && !(std::isnan(value) && std::isnan(reference))) {
            return INFINITY;
        }
    }
    return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_reference);
}

}  // namespace

double relative_error(const Tensor& result, const Tensor& reference) {
    const Shape& shape = result.type().shape;
    if (shape != reference.type().shape) return INFINITY;
    if (!is_real(result.type().element))
        return std::ranges::equal(result.bytes(), reference.convert(result.type().element).bytes())
                   ? 0
                   : INFINITY;

    const auto values = values_as<double>(result.convert(ElementType::f64));
    const auto references = values_as<double>(reference.convert(ElementType::f64));
    const std::size_t item =
        values.empty() || shape.size() < 2 ? values.size() : values.size() / shape[0].value();
    double worst = 0;
    for (std::size_t first = 0; first < values.size(); first += item)
        worst = std::max(worst, error_of_item({&values[first], item}, {&references[first], item}));
    return worst;
}

}  // namespace clarion
