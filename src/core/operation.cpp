#include "core/operation.hpp"

#include "core/element_type.hpp"

#include <algorithm>

namespace clarion {

/// Conditions that are made of floats and only select among floats count too, since kernels hold them as
/// masks.
bool is_all_float(const Expression& expression) {
    return std::ranges::all_of(expression, [&](const Term& term) {
        if (term.kind == Term::Kind::convert && !is_float(expression[term.arguments[0]].element))
            return false;
        const bool is_condition = term.element == ElementType::boolean && term.kind == Term::Kind::apply &&
                                  &term != &expression.back();
        return is_float(term.element) || is_condition;
    });
}

Operation copy_of(ElementType element) {
    return {.primitive = Pointwise{}, .epilogue = {Term{.kind = Term::Kind::operand, .element = element}}};
}

}  // namespace clarion
