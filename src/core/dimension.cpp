// A dimension is a constant plus a sorted sum of terms. A term is a coefficient times a sorted product of
// atoms, and an atom is a symbol or an operation that a polynomial cannot absorb.

#include "core/broadcast.hpp"
#include "core/errors.hpp"
#include "core/shape_values.hpp"
#include "core/utility.hpp"

#include <compare>
#include <numeric>

namespace clarion {
namespace {

struct Atom {
    enum class Kind { symbol, quotient, minimum, maximum, broadcast };
    Kind kind = Kind::symbol;
    std::string name;
    Dimension left;
    Dimension right;
};

struct ProductOrder {
    bool operator()(const std::vector<Atom>& left, const std::vector<Atom>& right) const;
};

using Product = std::vector<Atom>;
/// The coefficient of each product. The empty product is the constant.
using Polynomial = std::map<Product, std::int64_t, ProductOrder>;

/// Squaring a sum again and again, or nesting divisions, would let a small model take any time and stack.
struct Complexity {
    /// The atoms, counted as often as they would be written.
    std::int64_t length = 0;
    std::int64_t depth = 0;

    void check() const {
        if (length > 50'000 || depth > 200)
            fail(ErrorCode::unsupported, "the formula of a size is too complex; pin the inputs' shapes");
    }
};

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

}  // namespace

struct Dimension::Terms : Polynomial {
    Complexity complexity;
};

struct DimensionAlgebra {
    static Polynomial expand(const Dimension& dimension) {
        Polynomial polynomial;
        if (dimension.terms_) polynomial = *dimension.terms_;
        if (dimension.constant_ != 0) polynomial[{}] = dimension.constant_;
        return polynomial;
    }

    static Dimension collect(Polynomial polynomial) {
        Dimension dimension = polynomial[{}];
        std::erase_if(polynomial, [](const auto& term) { return term.first.empty() || term.second == 0; });
        if (polynomial.empty()) return dimension;
        const Complexity complexity = measure(polynomial);
        complexity.check();
        dimension.terms_ =
            std::make_shared<Dimension::Terms>(Dimension::Terms{std::move(polynomial), complexity});
        return dimension;
    }

    static Complexity complexity_of(const Dimension& dimension) {
        return dimension.terms_ ? dimension.terms_->complexity : Complexity();
    }

    static Complexity measure(const Polynomial& polynomial) {
        Complexity whole;
        for (const auto& term : polynomial) {
            for (const Atom& atom : term.first) {
                const Complexity left = complexity_of(atom.left);
                const Complexity right = complexity_of(atom.right);
                whole.length += 1 + left.length + right.length;
                whole.depth = std::max(whole.depth, 1 + std::max(left.depth, right.depth));
            }
        }
        return whole;
    }

    static std::strong_ordering compare(const Atom& left, const Atom& right) {
        if (const auto order = std::tie(left.kind, left.name) <=> std::tie(right.kind, right.name);
            order != 0)
            return order;
        const auto order = compare(left.left, right.left);
        return order != 0 ? order : compare(left.right, right.right);
    }

    static std::strong_ordering compare(const Product& left, const Product& right) {
        return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(),
                                                      [](auto& a, auto& b) { return compare(a, b); });
    }

    static std::strong_ordering compare(const Dimension& left, const Dimension& right) {
        if (left.constant_ != right.constant_ || left.terms_ == right.terms_)
            return left.constant_ <=> right.constant_;
        if (!left.terms_ || !right.terms_) return right.is_constant() <=> left.is_constant();
        return std::lexicographical_compare_three_way(
            left.terms_->begin(), left.terms_->end(), right.terms_->begin(), right.terms_->end(),
            [](auto& a, auto& b) {
                return a.second != b.second ? a.second <=> b.second : compare(a.first, b.first);
            });
    }
};

namespace {

using Algebra = DimensionAlgebra;

bool atom_before(const Atom& left, const Atom& right) { return Algebra::compare(left, right) < 0; }

bool ProductOrder::operator()(const Product& left, const Product& right) const {
    return Algebra::compare(left, right) < 0;
}

Dimension from_atom(Atom atom) { return Algebra::collect({{{std::move(atom)}, 1}}); }

std::optional<Atom> as_atom(const Dimension& dimension) {
    const Polynomial terms = Algebra::expand(dimension);
    if (terms.size() != 1 || terms.begin()->second != 1 || terms.begin()->first.size() != 1) return {};
    return terms.begin()->first.front();
}

/// Succeeds if the divisor is one term, which divides each term of the dividend.
std::optional<Dimension> divide_exactly(const Dimension& dividend, const Dimension& divisor) {
    const Polynomial divisor_terms = Algebra::expand(divisor);
    if (divisor_terms.size() != 1) return {};
    const auto& [atoms, factor] = *divisor_terms.begin();
    Polynomial quotient;
    for (const auto& [product, coefficient] : Algebra::expand(dividend)) {
        if (checked_multiply(floor_quotient(coefficient, factor), factor) != coefficient) return {};
        if (!std::ranges::includes(product, atoms, atom_before)) return {};
        Product rest;
        std::ranges::set_difference(product, atoms, std::back_inserter(rest), atom_before);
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
    if ((left - right).is_non_negative()) return larger ? left : right;
    if ((right - left).is_non_negative()) return larger ? right : left;
    for (const auto& [outer, other] : {std::pair(left, right), std::pair(right, left)}) {
        const auto atom = as_atom(outer);
        if (atom && atom->kind == kind && (atom->left == other || atom->right == other)) return outer;
    }
    const bool in_order = Algebra::compare(left, right) < 0;
    return from_atom({.kind = kind, .left = in_order ? left : right, .right = in_order ? right : left});
}

bool is_non_negative_atom(const Atom& atom) {
    if (atom.kind == Atom::Kind::maximum) return atom.left.is_non_negative() || atom.right.is_non_negative();
    return atom.left.is_non_negative() && atom.right.is_non_negative();
}

Dimension substitute_atom(const Atom& atom, const std::map<std::string, Dimension>& values) {
    if (atom.kind == Atom::Kind::symbol) {
        const auto found = values.find(atom.name);
        return found == values.end() ? from_atom(atom) : found->second;
    }
    const Dimension left = atom.left.substitute(values);
    const Dimension right = atom.right.substitute(values);
    if (atom.kind == Atom::Kind::broadcast) return broadcast(left, right);
    return atom.kind == Atom::Kind::quotient ? floor_divide(left, right) : extremum(atom.kind, left, right);
}

std::string atom_text(const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return atom.name;
    if (atom.kind == Atom::Kind::quotient) return fmt::format("floor(({}) / ({}))", atom.left, atom.right);
    if (atom.kind == Atom::Kind::broadcast) return fmt::format("broadcast({}, {})", atom.left, atom.right);
    return fmt::format("{}({}, {})", atom.kind == Atom::Kind::minimum ? "min" : "max", atom.left, atom.right);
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

std::set<std::string> Dimension::symbols() const {
    std::set<std::string> names;
    if (is_constant()) return names;
    for (const auto& term : *terms_) {
        for (const Atom& atom : term.first) {
            if (atom.kind == Atom::Kind::symbol) names.insert(atom.name);
            names.merge(atom.left.symbols());
            names.merge(atom.right.symbols());
        }
    }
    return names;
}

bool Dimension::is_non_negative() const {
    return constant_ >= 0 && (is_constant() || std::ranges::all_of(*terms_, [](const auto& term) {
                                  return term.second > 0 &&
                                         std::ranges::all_of(term.first, is_non_negative_atom);
                              }));
}

Dimension Dimension::substitute(const std::map<std::string, Dimension>& values) const {
    Dimension sum = constant_;
    if (is_constant()) return sum;
    for (const auto& [product, coefficient] : *terms_) {
        Dimension term = coefficient;
        for (const Atom& atom : product) term = term * substitute_atom(atom, values);
        sum = sum + term;
    }
    return sum;
}

std::string Dimension::to_string() const {
    std::vector<std::string> terms;
    if (!is_constant()) {
        for (const auto& [product, coefficient] : *terms_)
            terms.push_back((coefficient == 1 ? "" : fmt::format("{} * ", coefficient)) +
                            join(map(product, atom_text), " * "));
    }
    if (constant_ != 0 || terms.empty()) terms.push_back(std::to_string(constant_));
    return join(terms, " + ");
}

bool operator==(const Dimension& left, const Dimension& right) { return Algebra::compare(left, right) == 0; }

Dimension operator+(const Dimension& left, const Dimension& right) {
    if (left.is_constant() && right.is_constant()) return checked_add(left.constant_, right.constant_);
    Polynomial sum = Algebra::expand(left);
    for (const auto& [product, coefficient] : Algebra::expand(right))
        sum[product] = checked_add(sum[product], coefficient);
    return Algebra::collect(std::move(sum));
}

Dimension operator*(const Dimension& left, const Dimension& right) {
    if (left.is_constant() && right.is_constant()) return checked_multiply(left.constant_, right.constant_);
    Polynomial result;
    const Polynomial left_terms = Algebra::expand(left);
    const Polynomial right_terms = Algebra::expand(right);
    Complexity{Algebra::complexity_of(left).length * std::ssize(right_terms) +
               Algebra::complexity_of(right).length * std::ssize(left_terms)}
        .check();
    for (const auto& [left_product, left_coefficient] : left_terms) {
        for (const auto& [right_product, right_coefficient] : right_terms) {
            Product product;
            std::ranges::merge(left_product, right_product, std::back_inserter(product), atom_before);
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
    std::ranges::sort(operands,
                      [](const auto& one, const auto& other) { return Algebra::compare(one, other) < 0; });
    return std::accumulate(operands.begin() + 1, std::unique(operands.begin(), operands.end()), operands[0],
                           [](const Dimension& chain, const Dimension& operand) {
                               return from_atom(
                                   {.kind = Atom::Kind::broadcast, .left = chain, .right = operand});
                           });
}

Dimension min(const Dimension& left, const Dimension& right) {
    return extremum(Atom::Kind::minimum, left, right);
}

Dimension max(const Dimension& left, const Dimension& right) {
    return extremum(Atom::Kind::maximum, left, right);
}

}  // namespace clarion
