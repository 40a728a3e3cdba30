#pragma once

#include <clarion/export.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace clarion {

/// A size: a constant, or an expression over symbols that get their values when inputs are bound.
///
/// Symbols stand for integers of at least zero. Expressions are kept in a canonical form, so `==` is a
/// proof of equality for all values, while `!=` only means that no proof was found.
class CLARION_API Dimension {
public:
    Dimension(std::int64_t value = 0) : constant_(value) {}
    static Dimension symbol(std::string name);

    bool is_constant() const { return terms_ == nullptr; }
    /// The value of a constant dimension. Throws for any other.
    std::int64_t value() const;
    /// The name, if this dimension is exactly one symbol.
    std::optional<std::string> symbol_name() const;
    std::set<std::string> symbols() const;
    /// True if the value is at least zero whatever the symbols are. False means unknown.
    bool is_non_negative() const;
    /// Replaces the symbols that `values` names, and keeps the others.
    Dimension substitute(const std::map<std::string, Dimension>& values) const;
    std::string to_string() const;

    friend CLARION_API bool operator==(const Dimension& left, const Dimension& right);
    friend CLARION_API Dimension operator+(const Dimension& left, const Dimension& right);
    friend CLARION_API Dimension operator*(const Dimension& left, const Dimension& right);
    friend Dimension operator-(const Dimension& left, const Dimension& right) { return left + right * -1; }

private:
    friend struct DimensionAlgebra;
    struct Terms;
    std::int64_t constant_;
    std::shared_ptr<const Terms> terms_;
};

CLARION_API Dimension floor_divide(const Dimension& dividend, const Dimension& divisor);
CLARION_API Dimension min(const Dimension& left, const Dimension& right);
CLARION_API Dimension max(const Dimension& left, const Dimension& right);

/// The sizes of a tensor's axes, outermost first. The rank is 0 to 8, and a size may be 0.
using Shape = std::vector<Dimension>;

CLARION_API Dimension element_count(const Shape& shape);
/// For example "[batch, 3, 224, 224]".
CLARION_API std::string to_string(const Shape& shape);

}  // namespace clarion
