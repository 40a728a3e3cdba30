#pragma once

// How values cross from C++ into a kernel file: as the members of one struct, which names the file and
// lists its fields once, under the names of their macros.
//
//     struct PackParameters {
//         Size elements, columns;
//
//         static constexpr std::string_view file = "pack.cl";
//         static void fields(auto& self, auto&& field) { ... }
//     };
//
// tests/kernels/test_sources.py holds each struct and its file to each other.

#include "core/shape.hpp"

#include <array>
#include <functional>

namespace clarion {

/// It has no default, so leaving a parameter out is a compile error.
template <typename Value>
struct Parameter {
    template <std::convertible_to<Value> Given>
    Parameter(Given given) : value(std::move(given)) {}

    Value value;
};

/// An integer or a flag, which the preprocessor may test.
using Literal = Parameter<std::int64_t>;
using Number = Parameter<float>;
/// An integer that may become an argument of the kernel.
using Size = Parameter<Dimension>;
/// The initializer of an array of sizes, with a spare last entry since C has no empty arrays.
using Sizes = Parameter<Shape>;
/// NAME_Z, NAME_Y and NAME_X. Those that are constant are literals.
using PerAxis = Parameter<std::array<Dimension, 3>>;
/// The same, but each may become an argument.
struct SizePerAxis : PerAxis {};
/// OpenCL C.
using Code = Parameter<std::string>;

/// A float as OpenCL C, exactly and whatever the locale.
std::string float_literal(float value);

/// Turns a size into code: a number, or the name of an argument.
using SizeCode = std::function<std::string(const Dimension&)>;

std::string definition(std::string_view name, std::string_view text);

/// Writes the macros of each kind of parameter.
struct ParameterWriter {
    void operator()(std::string_view name, const Literal& literal);
    void operator()(std::string_view name, const Number& number);
    void operator()(std::string_view name, const Size& size);
    void operator()(std::string_view name, const Sizes& sizes);
    void operator()(std::string_view name, const PerAxis& axes);
    void operator()(std::string_view name, const SizePerAxis& axes);
    void operator()(std::string_view name, const Code& code);

    SizeCode size_code;
    std::string text;
};

template <typename Parameters>
std::string definitions_of(const Parameters& parameters, SizeCode size_code = &Dimension::to_string) {
    ParameterWriter writer{std::move(size_code)};
    Parameters::fields(parameters, writer);
    return "// Parameters of kernels/" + std::string(Parameters::file) + "\n" + writer.text + "\n";
}

}  // namespace clarion
