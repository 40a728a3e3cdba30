// Arithmetic on dimensions, which keeps them in their canonical form, and proofs about them.

#include "core/broadcast.hpp"
#include "core/errors.hpp"
#include "core/shape_values.hpp"
#include "core/terms.hpp"
#include "core/utility.hpp"

#include <numeric>

namespace clarion {
namespace {

using Algebra = DimensionAlgebra;
constexpr CanonicalOrder is_before;

std::int64_t checked_add(std::int64_t left, std::int64_t right) {
    std::int64_t sum = 0;
    require(!__builtin_add_overflow(left, right, &sum), "a size overflows 64 bits");
    return sum;
}

std::int64_t checked_multiply(std::int64_t left, std::int64_t right) {
    std::int64_t product = 0;
    require(!__builtin_mul_overflow(left, right, &product), "a size overflows 64 bits");
    return product;
}

std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor) {
    if (divisor == -1) return checked_multiply(dividend, -1);
    const bool rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
    return dividend / divisor - (rounded_up ? 1 : 0);
}

/// The atoms that stand outside of any other.
std::int64_t width_of(const Polynomial& polynomial) {
    std::int64_t width = 0;
    for (const auto& term : polynomial) width += std::ssize(term.first);
    return width;
}

std::optional<Atom> as_atom(const Dimension& dimension) {
    const Sum* const sum = Algebra::sum_of(dimension);
    if (!sum || Algebra::constant_of(dimension) != 0 || sum->terms.size() != 1) return {};
    const auto& [product, coefficient] = *sum->terms.begin();
    return coefficient == 1 && product.size() == 1 ? std::optional(product.front()) : std::nullopt;
}

/// Succeeds if the divisor is one term, which divides each term of the dividend.
std::optional<Dimension> divide_exactly(const Dimension& dividend, const Dimension& divisor) {
    const Polynomial divisor_terms = Algebra::expand(divisor);
    if (divisor_terms.size() != 1) return {};
    const auto& [atoms, factor] = *divisor_terms.begin();
    Polynomial quotient;
    for (const auto& [product, coefficient] : Algebra::expand(dividend)) {
        if (checked_multiply(floor_quotient(coefficient, factor), factor) != coefficient) return {};
        if (!std::ranges::includes(product, atoms, is_before)) return {};
        Product rest;
        std::ranges::set_difference(product, atoms, std::back_inserter(rest), is_before);
        quotient[rest] = coefficient / factor;
    }
    return Algebra::collect(quotient);
}

/// Takes whole multiples out, so that only coefficients below the divisor stay under the division.
Dimension divide_by_positive(const Dimension& dividend, std::int64_t divisor) {
    Polynomial whole;
    Polynomial rest;
    std::int64_t common = divisor;
    for (const auto& [product, coefficient] : Algebra::expand(dividend)) {
        whole[product] = floor_quotient(coefficient, divisor);
        rest[product] = coefficient - checked_multiply(whole[product], divisor);
        if (!product.empty()) common = std::gcd(common, rest[product]);
    }
    for (auto& term : rest) term.second /= common;
    divisor /= common;

    const Dimension outside = Algebra::collect(whole);
    const Dimension inside = Algebra::collect(rest);
    if (inside.is_constant()) return outside;
    const std::int64_t offset = rest[{}];
    const auto inner = as_atom(inside - offset);
    if (inner && inner->kind == Atom::Kind::quotient && inner->right.is_constant())
        return outside + floor_divide(inner->left + inner->right * offset, inner->right * divisor);
    return outside + from_atom({.kind = Atom::Kind::quotient, .left = inside, .right = divisor});
}

Dimension extremum(Atom::Kind kind, const Dimension& left, const Dimension& right) {
    const bool larger = kind == Atom::Kind::maximum;
    if (left.is_constant() && right.is_constant())
        return (left.value() > right.value()) == larger ? left : right;
    if (is_before(right, left)) return extremum(kind, right, left);
    if ((left - right).is_non_negative()) return larger ? left : right;
    if ((right - left).is_non_negative()) return larger ? right : left;
    for (const auto& [outer, other] : {std::pair(left, right), std::pair(right, left)}) {
        const auto atom = as_atom(outer);
        if (atom && atom->kind == kind && (atom->left == other || atom->right == other)) return outer;
    }
    return from_atom({.kind = kind, .left = left, .right = right});
}

std::int64_t depth_of(const Atom& atom) {
    const auto below = [](const Dimension& size) {
        return size.is_constant() ? 0 : Algebra::sum_of(size)->depth + 1;
    };
    return std::max(below(atom.left), below(atom.right));
}

/// True for an atom that its operands bound from both sides.
bool can_unfold(const Atom& atom) {
    if (atom.kind == Atom::Kind::quotient) return atom.right.is_constant();
    return atom.kind != Atom::Kind::symbol && atom.kind != Atom::Kind::broadcast;
}

/// Puts bounds in the place of the latest atom, as long as there are `steps` left. So it finds that what a
/// slice leaves is no more than there was.
bool prove_non_negative(const Dimension& size, int& steps) {
    if (is_plainly_non_negative(size)) return true;
    if (size.is_constant() || --steps < 0) return false;
    const Atom* latest = nullptr;
    std::int64_t factor = 0;
    for (const auto& [product, coefficient] : Algebra::sum_of(size)->terms) {
        if (product.size() > 1 || !can_unfold(product[0])) continue;
        if (latest && depth_of(*latest) >= depth_of(product[0])) continue;
        latest = product.data();
        factor = coefficient;
    }
    if (!latest) return false;

    const Dimension rest = size - from_atom(*latest) * factor;
    if (latest->kind == Atom::Kind::quotient) {
        // An integer whose multiple is above minus the divisor is not negative.
        const Dimension slack = latest->right - 1;
        const Dimension dividend = factor > 0 ? latest->left - slack : latest->left;
        return prove_non_negative(rest * latest->right + dividend * factor + slack, steps);
    }
    const bool holds_for_left = prove_non_negative(rest + latest->left * factor, steps);
    const bool one_is_enough = (latest->kind == Atom::Kind::maximum) == (factor > 0);
    if (latest->kind == Atom::Kind::group || holds_for_left == one_is_enough) return holds_for_left;
    return prove_non_negative(rest + latest->right * factor, steps);
}

}  // namespace

Dimension Dimension::symbol(std::string name) {
    require(!name.empty(), "a symbol needs a name");
    return from_atom({.name = std::move(name)});
}

std::int64_t Dimension::value() const {
    if (!is_constant()) throw SymbolicSize(fmt::format("the size {} is not a constant", *this));
    return constant_;
}

std::optional<std::string> Dimension::symbol_name() const {
    const auto atom = as_atom(*this);
    if (!atom || atom->kind != Atom::Kind::symbol) return {};
    return atom->name;
}

bool Dimension::is_non_negative() const {
    int steps = 6;
    try {
        return prove_non_negative(*this, steps);
    } catch (const Error&) {
        return false;  // A bound overflows.
    }
}

Dimension operator+(const Dimension& left, const Dimension& right) {
    if (left.is_constant() && right.is_constant()) return checked_add(left.constant_, right.constant_);
    if (left.is_constant()) return right + left;
    if (right.is_constant()) {
        Dimension shifted = left;
        shifted.constant_ = checked_add(left.constant_, right.constant_);
        return shifted;
    }
    Polynomial sum = Algebra::expand(left);
    for (const auto& [product, coefficient] : Algebra::expand(right))
        sum[product] = checked_add(sum[product], coefficient);
    return Algebra::collect(std::move(sum));
}

Dimension operator*(const Dimension& left, const Dimension& right) {
    if (left.is_constant() && right.is_constant()) return checked_multiply(left.constant_, right.constant_);
    if (left == 1 || right == 1) return left == 1 ? right : left;
    Polynomial result;
    const Polynomial left_terms = Algebra::expand(left);
    const Polynomial right_terms = Algebra::expand(right);
    // Squaring a sum again and again would otherwise take any time and memory.
    constexpr std::int64_t widest = 10'000;
    if (!left.is_constant() && !right.is_constant() &&
        width_of(left_terms) * right_terms.size() + width_of(right_terms) * left_terms.size() > widest)
        return group(left) * group(right);
    for (const auto& [left_product, left_coefficient] : left_terms) {
        for (const auto& [right_product, right_coefficient] : right_terms) {
            Product product;
            std::ranges::merge(left_product, right_product, std::back_inserter(product), is_before);
            result[product] =
                checked_add(result[product], checked_multiply(left_coefficient, right_coefficient));
        }
    }
    return Algebra::collect(std::move(result));
}

Dimension floor_divide(const Dimension& dividend, const Dimension& divisor) {
    require(divisor != 0, "a size is divided by zero");
    if (dividend.is_constant() && divisor.is_constant())
        return floor_quotient(dividend.value(), divisor.value());
    if (dividend == divisor) return 1;
    if (const auto exact = divide_exactly(dividend, divisor)) return *exact;
    if (!divisor.is_constant())
        return from_atom({.kind = Atom::Kind::quotient, .left = dividend, .right = divisor});
    if (divisor.value() < 0) return floor_divide(0 - dividend, 0 - divisor);
    return divide_by_positive(dividend, divisor.value());
}

Dimension broadcast(const Dimension& left, const Dimension& right) {
    if (left == 1 || right == 1) return left == 1 ? right : left;
    if (left.is_constant() || right.is_constant()) return left.is_constant() ? left : right;
    // The canonical form is a chain to the left, with its operands in order.
    std::vector<Dimension> operands;
    for (Dimension rest : {left, right}) {
        for (auto atom = as_atom(rest); atom && atom->kind == Atom::Kind::broadcast; atom = as_atom(rest)) {
            operands.push_back(atom->right);
            rest = atom->left;
        }
        operands.push_back(rest);
    }
    std::ranges::sort(operands, is_before);
    return std::accumulate(operands.begin() + 1, std::unique(operands.begin(), operands.end()), operands[0],
                           [](const Dimension& chain, const Dimension& operand) {
                               return from_atom(
                                   {.kind = Atom::Kind::broadcast, .left = chain, .right = operand});
                           });
}

Dimension group(const Dimension& dimension) {
    if (dimension.is_constant() || as_atom(dimension)) return dimension;
    return from_atom({.kind = Atom::Kind::group, .left = dimension});
}

Dimension compact(const Dimension& size) {
    constexpr std::int64_t widest = 96;
    constexpr std::int64_t most_long_atoms = 4;
    if (!is_long(size)) return size;
    const Polynomial& terms = Algebra::sum_of(size)->terms;
    std::int64_t long_atoms = 0;
    for (const auto& term : terms)
        for (const Atom& atom : term.first) long_atoms += is_long(atom.left) || is_long(atom.right) ? 1 : 0;
    return long_atoms > most_long_atoms || width_of(terms) > widest ? group(size) : size;
}

Dimension min(const Dimension& left, const Dimension& right) {
    return extremum(Atom::Kind::minimum, left, right);
}

Dimension max(const Dimension& left, const Dimension& right) {
    return extremum(Atom::Kind::maximum, left, right);
}

}  // namespace clarion
