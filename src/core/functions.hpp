#pragma once

#include <clarion/primitives.hpp>

namespace clarion {

/// All that Clarion knows of one pointwise function.
struct FunctionInfo {
    enum class Domain { floats, integers, numbers, booleans, any };
    /// One or two instructions, or a dozen and more.
    enum class Cost { simple, costly };

    Function function;
    std::string_view name;
    std::size_t arity;
    Domain domain;
    Cost cost;
    /// OpenCL C over the arguments {0}, {1} and {2}, which have the scalar or vector type {type}.
    std::string_view formula;
    /// For integers, where the formula above does not serve.
    std::string_view integer_formula = {};
    bool gives_boolean = false;
};

const FunctionInfo& info_of(Function function);
bool in_domain(ElementType element, FunctionInfo::Domain domain);

/// The sizes of a recurrent cell, in multiples of its hidden size, and its usual activations.
struct CellInfo {
    std::int64_t gates;
    std::int64_t states;
    /// Of the optional last input.
    std::int64_t extras;
    std::vector<Function> activations;
};

CellInfo info_of(Cell cell);

}  // namespace clarion
