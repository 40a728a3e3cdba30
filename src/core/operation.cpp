#include "core/operation.hpp"

#include "core/element_type.hpp"

#include <algorithm>

namespace clarion {

bool is_all_float(const Expression& expression) {
    return std::ranges::all_of(expression, [](const Term& term) { return is_float(term.element); });
}

Operation copy_of(ElementType element) {
    return {.primitive = Pointwise{}, .epilogue = {Term{.kind = Term::Kind::operand, .element = element}}};
}

}  // namespace clarion
