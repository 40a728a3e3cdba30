#include "core/functions.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"

#include <algorithm>
#include <array>

namespace clarion {
namespace {

using enum FunctionInfo::Cost;
using enum FunctionInfo::Domain;
using F = Function;

// Comparisons stand where fmin and fmax would swallow a NaN. Capitals are macros of kernels/common.cl.
// clang-format off
constexpr auto functions = std::to_array<FunctionInfo>({
    {F::identity,      "identity",      1, any,      simple, "{0}"},
    {F::negate,        "negate",        1, numbers,  simple, "-{0}"},
    {F::abs,           "abs",           1, numbers,  simple, "fabs({0})", "abs({0})"},
    {F::sign,          "sign",          1, numbers,  simple, "isnan({0}) ? {0} : sign({0})", "({0} > 0) - ({0} < 0)"},
    {F::floor,         "floor",         1, floats,   simple, "floor({0})"},
    {F::ceil,          "ceil",          1, floats,   simple, "ceil({0})"},
    {F::round,         "round",         1, floats,   simple, "rint({0})"},
    {F::reciprocal,    "reciprocal",    1, floats,   costly, "1.0f / {0}"},
    {F::sqrt,          "sqrt",          1, floats,   costly, "sqrt({0})"},
    {F::exp,           "exp",           1, floats,   costly, "exp({0})"},
    {F::log,           "log",           1, floats,   costly, "log({0})"},
    {F::sin,           "sin",           1, floats,   costly, "SIN({0})"},
    {F::cos,           "cos",           1, floats,   costly, "COS({0})"},
    {F::tanh,          "tanh",          1, floats,   costly, "tanh({0})"},
    {F::erf,           "erf",           1, floats,   costly, "erf({0})"},
    {F::relu,          "relu",          1, numbers,  simple, "RELU({type}, {0})", "max({0}, ({type})0)"},
    {F::sigmoid,       "sigmoid",       1, floats,   costly, "SIGMOID({0})"},
    {F::swish,         "swish",         1, floats,   costly, "{0} * SIGMOID({0})"},
    {F::softplus,      "softplus",      1, floats,   costly, "fmax({0}, ({type})0) + log1p(exp(-fabs({0})))"},
    {F::gelu,          "gelu",          1, floats,   costly, "GELU({0})"},
    {F::gelu_tanh,     "gelu_tanh",     1, floats,   costly, "{0} * SIGMOID({0} * (1.5957691f + 0.071354816f * {0} * {0}))"},
    {F::hard_swish,    "hard_swish",    1, floats,   simple, "{0} * clamp({0} * (({type})1 / 6) + 0.5f, ({type})0, ({type})1)"},
    {F::is_nan,        "is_nan",        1, floats,   simple, "isnan({0})", {}, true},
    {F::logical_not,   "logical_not",   1, booleans, simple, "!{0}"},
    {F::tan,           "tan",           1, floats,   costly, "tan({0})"},
    {F::asin,          "asin",          1, floats,   costly, "asin({0})"},
    {F::acos,          "acos",          1, floats,   costly, "acos({0})"},
    {F::atan,          "atan",          1, floats,   costly, "atan({0})"},
    {F::sinh,          "sinh",          1, floats,   costly, "sinh({0})"},
    {F::cosh,          "cosh",          1, floats,   costly, "cosh({0})"},
    {F::asinh,         "asinh",         1, floats,   costly, "asinh({0})"},
    {F::acosh,         "acosh",         1, floats,   costly, "acosh({0})"},
    {F::atanh,         "atanh",         1, floats,   costly, "atanh({0})"},
    {F::expm1,         "expm1",         1, floats,   costly, "expm1({0})"},
    {F::bitwise_not,   "bitwise_not",   1, integers, simple, "~{0}"},
    {F::add,           "add",           2, numbers,  simple, "{0} + {1}"},
    {F::subtract,      "subtract",      2, numbers,  simple, "{0} - {1}"},
    {F::multiply,      "multiply",      2, numbers,  simple, "{0} * {1}"},
    {F::divide,        "divide",        2, numbers,  simple, "DIVIDE({0}, {1})", "DIVIDE_INTEGERS({type}, {0}, {1})"},
    {F::power,         "power",         2, numbers,  costly, "pow({0}, {1})", "integer_power({0}, {1})"},
    {F::minimum,       "minimum",       2, numbers,  simple, "{0} < {1} || isnan({0}) ? {0} : {1}", "min({0}, {1})"},
    {F::maximum,       "maximum",       2, numbers,  simple, "{0} > {1} || isnan({0}) ? {0} : {1}", "max({0}, {1})"},
    {F::leaky_relu,    "leaky_relu",    2, floats,   simple, "{0} < 0.0f ? {0} * {1} : {0}"},
    {F::equal,         "equal",         2, any,      simple, "{0} == {1}", {}, true},
    {F::less,          "less",          2, numbers,  simple, "{0} < {1}",  {}, true},
    {F::less_equal,    "less_equal",    2, numbers,  simple, "{0} <= {1}", {}, true},
    {F::greater,       "greater",       2, numbers,  simple, "{0} > {1}",  {}, true},
    {F::greater_equal, "greater_equal", 2, numbers,  simple, "{0} >= {1}", {}, true},
    {F::logical_and,   "logical_and",   2, booleans, simple, "{0} && {1}"},
    {F::logical_or,    "logical_or",    2, booleans, simple, "{0} || {1}"},
    {F::logical_xor,   "logical_xor",   2, booleans, simple, "{0} != {1}"},
    {F::remainder,     "remainder",     2, numbers,  costly, "fmod({0}, {1})", "{0} - DIVIDE_INTEGERS({type}, {0}, {1}) * {1}"},
    {F::bitwise_and,   "bitwise_and",   2, integers, simple, "{0} & {1}"},
    {F::bitwise_or,    "bitwise_or",    2, integers, simple, "{0} | {1}"},
    {F::bitwise_xor,   "bitwise_xor",   2, integers, simple, "{0} ^ {1}"},
    {F::shift_left,    "shift_left",    2, integers, simple, "(ulong){1} < 8 * sizeof({type}) ? {0} << {1} : 0"},
    {F::shift_right,   "shift_right",   2, integers, simple, "(ulong){1} < 8 * sizeof({type}) ? {0} >> {1} : 0"},
    {F::clamp,         "clamp",         3, numbers,  simple, "CLAMP_FLOATS({0}, {1}, {2})", "CLAMP({0}, {1}, {2})"},
    {F::select,        "select",        3, any,      simple, "{0} ? {1} : {2}"},
    {F::softsign,      "softsign",      1, floats,   costly, "{0} / (1.0f + fabs({0}))"},
    {F::elu,           "elu",           2, floats,   costly, "{0} > 0.0f ? {0} : {1} * expm1({0})"},
    {F::thresholded_relu, "thresholded_relu", 2, floats, simple, "{0} > {1} ? {0} : ({type})0"},
    {F::affine,        "affine",        3, floats,   simple, "{1} * {0} + {2}"},
    {F::scaled_tanh,   "scaled_tanh",   3, floats,   costly, "{1} * tanh({2} * {0})"},
    {F::hard_sigmoid,  "hard_sigmoid",  3, floats,   simple, "CLAMP(({1} * {0} + {2}), ({type})0, ({type})1)"},
});
// clang-format on

}  // namespace

const FunctionInfo& info_of(Function function) {
    const auto* const found = std::ranges::find(functions, function, &FunctionInfo::function);
    require(found != functions.end(), "{} is no pointwise function", static_cast<int>(function));
    return *found;
}

bool in_domain(ElementType element, FunctionInfo::Domain domain) {
    switch (domain) {
        case FunctionInfo::Domain::floats: return is_real(element);
        case FunctionInfo::Domain::integers: return is_integer(element);
        case FunctionInfo::Domain::numbers: return element != ElementType::boolean;
        case FunctionInfo::Domain::booleans: return element == ElementType::boolean;
        default: return true;
    }
}

CellInfo info_of(Cell cell) {
    switch (cell) {
        case Cell::rnn: return {1, 1, 0, {F::tanh}};
        case Cell::gru: return {3, 1, 0, {F::sigmoid, F::tanh}};
        case Cell::gru_reset_after: return {3, 1, 1, {F::sigmoid, F::tanh}};
        case Cell::lstm: return {4, 2, 3, {F::sigmoid, F::tanh, F::tanh}};
    }
    fail(ErrorCode::invalid_argument, "{} is no recurrent cell", static_cast<int>(cell));
}

}  // namespace clarion
