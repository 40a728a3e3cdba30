#include "core/operation.hpp"

#include "core/element_type.hpp"
#include "core/utility.hpp"

#include <algorithm>
#include <array>

namespace clarion {

namespace {

bool has_vectors(ElementType element) {
    return is_float(element) || is_byte(element) || element == ElementType::i32;
}

bool is_vectorizable(const Expression& expression, const Term& term) {
    // Kernels hold a condition as a mask, which can select among floats but not be stored.
    const bool is_mask = term.element == ElementType::boolean && &term != &expression.back();
    if (term.kind == Term::Kind::operand && is_mask) return true;
    if (term.kind != Term::Kind::apply)
        return has_vectors(term.element) &&
               (term.kind != Term::Kind::convert || has_vectors(expression[term.arguments[0]].element));
    if (is_integer(expression[term.arguments.back()].element))
        return term.element == ElementType::i32 &&
               contains(std::array{Function::add, Function::subtract, Function::multiply}, term.function);
    return is_float(term.element) || is_mask;
}

}  // namespace

bool is_vectorizable(const Expression& expression) {
    return std::ranges::all_of(expression,
                               [&](const Term& term) { return is_vectorizable(expression, term); });
}

Operation copy_of(ElementType element) {
    return {.primitive = Pointwise{}, .epilogue = {Term{.kind = Term::Kind::operand, .element = element}}};
}

}  // namespace clarion
