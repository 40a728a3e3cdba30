#pragma once

// Tools for the passes that make one expression of several.

#include "compiler/graph.hpp"

#include <algorithm>

namespace clarion {

/// Every device takes this many arguments, and builds an expression of this length quickly.
inline bool can_merge(std::size_t inputs, std::size_t terms) { return inputs <= 16 && terms <= 64; }

/// The number of `result` among `inputs` from `first` on, where it is appended if it is new.
inline std::size_t operand_number(std::vector<Result*>& inputs, std::size_t first, Result* result) {
    const auto found = std::find(inputs.begin() + first, inputs.end(), result);
    if (found != inputs.end()) return found - inputs.begin();
    inputs.push_back(result);
    return inputs.size() - 1;
}

/// Gives the number of the new term.
inline std::size_t append(Expression& expression, const Term& term) {
    expression.push_back(term);
    return expression.size() - 1;
}

/// Gives the number of the result of `terms`. For each of their operands, and for what is produced, `source`
/// gives the term that stands for it.
inline std::size_t append(Expression& expression, const Expression& terms,
                          const std::function<std::size_t(Term)>& source) {
    std::vector<std::size_t> moved;
    for (Term term : terms) {
        for (std::size_t& argument : term.arguments) argument = moved[argument];
        const bool is_source = term.kind == Term::Kind::operand || term.kind == Term::Kind::produced;
        moved.push_back(is_source ? source(term) : append(expression, term));
    }
    return moved.back();
}

}  // namespace clarion
