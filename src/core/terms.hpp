#pragma once

// What a dimension is made of: a constant plus a sorted sum of terms. A term is a coefficient times a sorted
// product of atoms, and an atom is a symbol or an operation that a polynomial cannot absorb.
//
// Each slice or pad of an axis mentions its size several times, so the written form of a size can double with
// every node. Long sums therefore exist once, and work on them is done once, and without recursion.

#include "core/shape.hpp"

#include <functional>
#include <mutex>

namespace clarion {

struct Atom {
    /// A group is its left operand, which arithmetic does not multiply out.
    enum class Kind { symbol, quotient, minimum, maximum, broadcast, group };
    Kind kind = Kind::symbol;
    std::string name;
    Dimension left;
    Dimension right;
};

using Product = std::vector<Atom>;

/// Any fixed order will do, for the canonical form.
struct CanonicalOrder {
    bool operator()(const Atom& left, const Atom& right) const;
    bool operator()(const Product& left, const Product& right) const;
    bool operator()(const Dimension& left, const Dimension& right) const;
};

/// The coefficient of each product. The empty product is the constant.
using Polynomial = std::map<Product, std::int64_t, CanonicalOrder>;

/// A polynomial without its constant.
struct Sum {
    /// Keeps the text of a short sum within the nesting that a formula may have.
    static constexpr std::int64_t longest_short = 30;

    explicit Sum(Polynomial nonzero);
    bool is_long() const { return length > longest_short; }

    Polynomial terms;
    /// The atoms, counted as often as they would be written, but not far beyond `longest_short`.
    std::int64_t length = 0;
    std::int64_t depth = 0;
    /// No coefficient and no atom is negative.
    bool is_plainly_non_negative = true;

    // Only a long sum has the rest.
    /// No other living sum has the same, and it hardly ever depends on anything but the terms.
    std::uint64_t identity = 0;
    std::set<std::string> symbols;
    /// Its last value, and those of its symbols. The next size is mostly made of the one before.
    mutable std::optional<std::pair<Integers, std::int64_t>> evaluation;
    mutable std::mutex evaluation_mutex;
};

struct DimensionAlgebra {
    /// Null for a constant.
    static const Sum* sum_of(const Dimension& dimension);
    static std::int64_t constant_of(const Dimension& dimension) { return dimension.constant_; }
    static Polynomial expand(const Dimension& dimension);
    static Dimension collect(Polynomial polynomial);

private:
    /// The one copy of a long sum.
    static std::shared_ptr<const Dimension::Terms> share(Polynomial terms);
};

bool is_long(const Dimension& dimension);
/// True if the signs of its parts show it.
bool is_plainly_non_negative(const Dimension& dimension);

/// Finishes a long dimension and the long operands within it, each after its own, unless they are done.
void for_each_long_part(const Dimension& whole, const std::function<bool(const Dimension&)>& is_done,
                        const std::function<void(const Dimension&)>& finish);

/// How `text_of` writes a symbol, and the sum of a long operand.
struct Spelling {
    std::function<std::string(const std::string&)> symbol;
    std::function<std::string(const Sum&)> long_sum;
};
std::string text_of(const Dimension& dimension, const Spelling& spelling);

Dimension from_atom(Atom atom);
/// The same value as one atom.
Dimension group(const Dimension& dimension);
/// Groups a size that has gathered many terms, which those of all later nodes would repeat.
Dimension compact(const Dimension& size);

}  // namespace clarion
