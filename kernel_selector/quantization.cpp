#include "kernel_selector/quantization.hpp"

#include "core/element_type.hpp"

#include <cmath>

namespace clarion {
namespace {

/// Walks back through f32 terms whose further arguments are literals.
class Walk {
public:
    Walk(const Expression& expression, std::size_t start) : term(start), expression_(expression) {}

    /// The literals, if the term applies this function. It then moves on to the first argument.
    std::optional<std::vector<float>> undo(Function function) {
        const Term& current = expression_[term];
        if (current.kind != Term::Kind::apply || current.function != function ||
            current.element != ElementType::f32)
            return {};
        std::vector<float> literals;
        for (const std::size_t argument : std::span(current.arguments).subspan(1)) {
            if (expression_[argument].kind != Term::Kind::literal) return {};
            literals.push_back(expression_[argument].literal.to_floats()[0]);
        }
        term = current.arguments[0];
        return literals;
    }

    float undo_shift() {
        const auto shift = undo(Function::add);
        return shift ? shift->front() : 0;
    }

    std::size_t term;

private:
    const Expression& expression_;
};

bool is_level_count(float shift) { return shift == std::round(shift) && std::abs(shift) <= 256; }

}  // namespace

std::optional<Quantization> match_quantization(const Expression& expression, const Term& term) {
    if (term.kind != Term::Kind::convert || !is_byte(term.element)) return {};
    Walk walk(expression, term.arguments[0]);
    const float to_unsigned = walk.undo_shift();
    const auto bounds = walk.undo(Function::clamp);
    const float zero = walk.undo_shift();
    const float lowest = (term.element == ElementType::i8 ? -128.0F : 0) - to_unsigned;
    if (bounds != std::vector{lowest, lowest + 255} || !is_level_count(to_unsigned) ||
        !is_level_count(zero) || !walk.undo(Function::round))
        return {};

    const Quantization rounding{.values = walk.term, .zero = zero + to_unsigned};
    // A driver could fuse a product with the sum that rounds it, and so decide ties otherwise.
    if (expression.front().kind != Term::Kind::produced || expression.front().element != ElementType::i32)
        return expression[walk.term].function == Function::divide ? std::optional(rounding) : std::nullopt;
    const auto scale = walk.undo(Function::divide);
    if (!scale || !std::isnormal(1 / scale->front())) return rounding;
    return Quantization{walk.term, scale->front(), rounding.zero};
}

}  // namespace clarion
