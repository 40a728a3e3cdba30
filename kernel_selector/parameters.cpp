#include "kernel_selector/parameters.hpp"

#include "core/errors.hpp"

#include <cmath>

namespace clarion {

std::string float_literal(float value) {
    if (std::isnan(value)) return "NAN";
    if (std::isinf(value)) return value < 0 ? "(-INFINITY)" : "INFINITY";
    return fmt::format("({:#.9g}f)", value);
}

std::string definition(std::string_view name, std::string_view text) {
    return fmt::format("#define {} {}\n", name, text);
}

void ParameterWriter::operator()(std::string_view name, const Literal& literal) {
    text += definition(name, std::to_string(literal.value));
}

void ParameterWriter::operator()(std::string_view name, const Number& number) {
    text += definition(name, float_literal(number.value));
}

void ParameterWriter::operator()(std::string_view name, const Size& size) {
    text += definition(name, size_code(size.value));
}

void ParameterWriter::operator()(std::string_view name, const Sizes& sizes) {
    std::string list;
    for (const Dimension& size : sizes.value) list += size_code(size) + ", ";
    text += definition(name, "{" + list + "0}");
}

void ParameterWriter::operator()(std::string_view name, const PerAxis& axes) {
    for (std::size_t axis = 0; const Dimension& size : axes.value)
        text += definition(fmt::format("{}_{}", name, "ZYX"[axis++]),
                           size.is_constant() ? size.to_string() : size_code(size));
}

void ParameterWriter::operator()(std::string_view name, const SizePerAxis& axes) {
    for (std::size_t axis = 0; const Dimension& size : axes.value)
        (*this)(fmt::format("{}_{}", name, "ZYX"[axis++]), Size(size));
}

void ParameterWriter::operator()(std::string_view name, const Code& code) {
    text += definition(name, code.value);
}

}  // namespace clarion
