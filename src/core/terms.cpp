#include "core/terms.hpp"

#include "core/broadcast.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

#include <unordered_map>
#include <utility>

namespace clarion {

struct Dimension::Terms : Sum {
    using Sum::Sum;
};

namespace {

using Algebra = DimensionAlgebra;

std::strong_ordering compare(const Dimension& left, const Dimension& right);

std::strong_ordering compare(const Atom& left, const Atom& right) {
    if (const auto order = std::tie(left.kind, left.name) <=> std::tie(right.kind, right.name); order != 0)
        return order;
    const auto order = compare(left.left, right.left);
    return order != 0 ? order : compare(left.right, right.right);
}

std::strong_ordering compare(const Product& left, const Product& right) {
    return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(),
                                                  [](auto& a, auto& b) { return compare(a, b); });
}

std::strong_ordering compare(const Polynomial& left, const Polynomial& right) {
    return std::lexicographical_compare_three_way(
        left.begin(), left.end(), right.begin(), right.end(), [](auto& a, auto& b) {
            return a.second != b.second ? a.second <=> b.second : compare(a.first, b.first);
        });
}

std::strong_ordering compare(const Dimension& left, const Dimension& right) {
    const Sum* const first = Algebra::sum_of(left);
    const Sum* const second = Algebra::sum_of(right);
    const auto order = Algebra::constant_of(left) <=> Algebra::constant_of(right);
    if (order != 0 || first == second) return order;
    if (!first || !second) return right.is_constant() <=> left.is_constant();
    if (!first->is_long() && !second->is_long()) return compare(first->terms, second->terms);
    return std::pair(first->is_long(), first->identity) <=> std::pair(second->is_long(), second->identity);
}

void for_each_atom(const Polynomial& terms, const auto& action) {
    for (const auto& term : terms)
        for (const Atom& atom : term.first) action(atom);
}

bool is_non_negative_atom(const Atom& atom) {
    const bool left = is_plainly_non_negative(atom.left);
    const bool right = is_plainly_non_negative(atom.right);
    return atom.kind == Atom::Kind::maximum ? left || right : left && right;
}

std::set<std::string> symbols_in(const Polynomial& terms) {
    std::set<std::string> names;
    for_each_atom(terms, [&](const Atom& atom) {
        if (atom.kind == Atom::Kind::symbol) names.insert(atom.name);
        names.merge(atom.left.symbols());
        names.merge(atom.right.symbols());
    });
    return names;
}

std::uint64_t hash_of(const Polynomial& terms) {
    std::uint64_t hash = terms.size();
    const auto mix = [&](std::uint64_t word) {
        hash = (hash ^ word) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 29;
    };
    for (const auto& term : terms) mix(static_cast<std::uint64_t>(term.second) * 256 + term.first.size());
    for_each_atom(terms, [&](const Atom& atom) {
        mix(std::hash<std::string>{}(atom.name) + static_cast<std::uint64_t>(atom.kind));
        for (const Dimension* operand : {&atom.left, &atom.right}) {
            mix(Algebra::constant_of(*operand));
            if (const Sum* sum = Algebra::sum_of(*operand))
                mix(sum->is_long() ? sum->identity : hash_of(sum->terms));
        }
    });
    return hash;
}

/// The living long sums, by their identities. It is never destroyed, since a static dimension may outlive it.
struct Registry {
    std::recursive_mutex mutex;
    std::unordered_map<std::uint64_t, std::weak_ptr<const Sum>> sums;
    /// The operands of sums that are being destroyed, which would otherwise go by recursion.
    std::vector<Polynomial> dying;
    bool is_destroying = false;

    static Registry& get() {
        static auto* const registry = new Registry;
        return *registry;
    }

    void retire(Sum& sum) {
        const std::scoped_lock lock(mutex);
        if (const auto found = sums.find(sum.identity); found != sums.end() && found->second.expired())
            sums.erase(found);
        dying.push_back(std::move(sum.terms));
        if (std::exchange(is_destroying, true)) return;
        while (!dying.empty()) {
            const Polynomial terms = std::move(dying.back());
            dying.pop_back();
        }
        is_destroying = false;
    }
};

class Substitution {
public:
    explicit Substitution(const Bindings& values) : values_(values) {}

    Dimension of(const Dimension& size) {
        const Sum* const sum = Algebra::sum_of(size);
        if (!sum) return size;
        if (!sum->is_long()) return of(*sum) + Algebra::constant_of(size);
        if (!results_.contains(sum))
            for_each_long_part(
                size, [&](const Dimension& part) { return recall(part); },
                [&](const Dimension& part) { evaluate(*Algebra::sum_of(part)); });
        return results_.at(sum) + Algebra::constant_of(size);
    }

private:
    Dimension of(const Sum& sum) {
        Dimension total = 0;
        for (const auto& [product, coefficient] : sum.terms) {
            Dimension term = coefficient;
            for (const Atom& atom : product) term = term * of(atom);
            total = total + term;
        }
        return total;
    }

    Dimension of(const Atom& atom) {
        switch (atom.kind) {
            case Atom::Kind::quotient: return floor_divide(of(atom.left), of(atom.right));
            case Atom::Kind::minimum: return min(of(atom.left), of(atom.right));
            case Atom::Kind::maximum: return max(of(atom.left), of(atom.right));
            case Atom::Kind::broadcast: return broadcast(of(atom.left), of(atom.right));
            case Atom::Kind::group: return group(of(atom.left));
            case Atom::Kind::symbol: break;
        }
        const auto found = values_.find(atom.name);
        return found == values_.end() ? from_atom(atom) : found->second;
    }

    /// Empty unless all its symbols become constants.
    std::optional<Integers> arguments_of(const Sum& sum) const {
        Integers arguments;
        for (const std::string& symbol : sum.symbols) {
            const auto found = values_.find(symbol);
            if (found == values_.end() || !found->second.is_constant()) return {};
            arguments.push_back(found->second.value());
        }
        return arguments;
    }

    /// Says whether the result is at hand without a look at the terms.
    bool recall(const Dimension& part) {
        const Sum& sum = *Algebra::sum_of(part);
        if (results_.contains(&sum)) return true;
        if (std::ranges::none_of(sum.symbols, [&](const auto& name) { return values_.contains(name); }))
            results_[&sum] = part - Algebra::constant_of(part);
        const std::scoped_lock lock(sum.evaluation_mutex);
        if (sum.evaluation && sum.evaluation->first == arguments_of(sum))
            results_[&sum] = sum.evaluation->second;
        return results_.contains(&sum);
    }

    void evaluate(const Sum& sum) {
        const Dimension& result = results_[&sum] = of(sum);
        if (auto arguments = arguments_of(sum)) {
            const std::scoped_lock lock(sum.evaluation_mutex);
            sum.evaluation.emplace(std::move(*arguments), result.value());
        }
    }

    const Bindings& values_;
    std::unordered_map<const Sum*, Dimension> results_;
};

std::string text_of(const Atom& atom, const Spelling& spelling) {
    if (atom.kind == Atom::Kind::symbol) return spelling.symbol(atom.name);
    const auto operand = [&](const Dimension& size) {
        if (!is_long(size)) return text_of(size, spelling);
        const std::int64_t constant = Algebra::constant_of(size);
        return spelling.long_sum(*Algebra::sum_of(size)) +
               (constant == 0 ? "" : fmt::format(" + {}", constant));
    };
    const std::string left = operand(atom.left);
    const std::string right = operand(atom.right);
    if (atom.kind == Atom::Kind::group) return fmt::format("group({})", left);
    if (atom.kind == Atom::Kind::quotient) return fmt::format("floor(({}) / ({}))", left, right);
    if (atom.kind == Atom::Kind::broadcast) return fmt::format("broadcast({}, {})", left, right);
    return fmt::format("{}({}, {})", atom.kind == Atom::Kind::minimum ? "min" : "max", left, right);
}

}  // namespace

bool CanonicalOrder::operator()(const Atom& left, const Atom& right) const {
    return compare(left, right) < 0;
}

bool CanonicalOrder::operator()(const Product& left, const Product& right) const {
    return compare(left, right) < 0;
}

bool CanonicalOrder::operator()(const Dimension& left, const Dimension& right) const {
    return compare(left, right) < 0;
}

bool operator==(const Dimension& left, const Dimension& right) { return compare(left, right) == 0; }

Sum::Sum(Polynomial nonzero) : terms(std::move(nonzero)) {
    for (const auto& term : terms) is_plainly_non_negative &= term.second > 0;
    for_each_atom(terms, [&](const Atom& atom) {
        is_plainly_non_negative &= is_non_negative_atom(atom);
        ++length;
        for (const Sum* operand : {Algebra::sum_of(atom.left), Algebra::sum_of(atom.right)}) {
            if (!operand) continue;
            length += std::min(operand->length, longest_short);
            depth = std::max(depth, operand->depth + 1);
        }
    });
}

const Sum* DimensionAlgebra::sum_of(const Dimension& dimension) { return dimension.terms_.get(); }

Polynomial DimensionAlgebra::expand(const Dimension& dimension) {
    Polynomial polynomial;
    if (dimension.terms_) polynomial = dimension.terms_->terms;
    if (dimension.constant_ != 0) polynomial[{}] = dimension.constant_;
    return polynomial;
}

Dimension DimensionAlgebra::collect(Polynomial polynomial) {
    Dimension dimension = polynomial[{}];
    std::erase_if(polynomial, [](const auto& term) { return term.first.empty() || term.second == 0; });
    if (polynomial.empty()) return dimension;
    const auto sum = std::make_shared<Dimension::Terms>(std::move(polynomial));
    dimension.terms_ = sum->is_long() ? share(std::move(sum->terms)) : sum;
    return dimension;
}

std::shared_ptr<const Dimension::Terms> DimensionAlgebra::share(Polynomial terms) {
    Registry& registry = Registry::get();
    std::uint64_t identity = hash_of(terms);
    const std::scoped_lock lock(registry.mutex);
    for (; const auto known = registry.sums[identity].lock(); ++identity)
        if (compare(known->terms, terms) == 0) return std::static_pointer_cast<const Dimension::Terms>(known);

    const std::shared_ptr<Dimension::Terms> sum(new Dimension::Terms(std::move(terms)), [](auto* unused) {
        Registry::get().retire(*unused);
        delete unused;
    });
    sum->identity = identity;
    sum->symbols = symbols_in(sum->terms);
    registry.sums[identity] = sum;
    return sum;
}

bool is_long(const Dimension& dimension) {
    return !dimension.is_constant() && Algebra::sum_of(dimension)->is_long();
}

bool is_plainly_non_negative(const Dimension& dimension) {
    return Algebra::constant_of(dimension) >= 0 &&
           (dimension.is_constant() || Algebra::sum_of(dimension)->is_plainly_non_negative);
}

void for_each_long_part(const Dimension& whole, const std::function<bool(const Dimension&)>& is_done,
                        const std::function<void(const Dimension&)>& finish) {
    // A part is opened when it is first on top, and finished the second time.
    std::vector<std::pair<const Dimension*, bool>> stack{{&whole, false}};
    while (!stack.empty()) {
        const auto [part, is_open] = stack.back();
        stack.pop_back();
        if (is_open) {
            finish(*part);
        } else if (is_long(*part) && !is_done(*part)) {
            stack.emplace_back(part, true);
            for_each_atom(Algebra::sum_of(*part)->terms, [&](const Atom& atom) {
                stack.insert(stack.end(), {{&atom.right, false}, {&atom.left, false}});
            });
        }
    }
}

std::string text_of(const Dimension& dimension, const Spelling& spelling) {
    std::vector<std::string> terms;
    if (const Sum* const sum = Algebra::sum_of(dimension)) {
        const auto factor = [&](const Atom& atom) { return text_of(atom, spelling); };
        for (const auto& [product, coefficient] : sum->terms)
            terms.push_back((coefficient == 1 ? "" : fmt::format("{} * ", coefficient)) +
                            join(map(product, factor), " * "));
    }
    if (const std::int64_t constant = Algebra::constant_of(dimension); constant != 0 || terms.empty())
        terms.push_back(std::to_string(constant));
    return join(terms, " + ");
}

std::string Dimension::to_string() const {
    return text_of(*this, {[](const std::string& name) { return name; },
                           [](const Sum& sum) { return fmt::format("size#{:016x}", sum.identity); }});
}

std::set<std::string> Dimension::symbols() const {
    if (is_constant()) return {};
    return terms_->is_long() ? terms_->symbols : symbols_in(terms_->terms);
}

Dimension Dimension::substitute(const std::map<std::string, Dimension>& values) const {
    return is_constant() ? *this : Substitution(values).of(*this);
}

Dimension from_atom(Atom atom) { return Algebra::collect({{{std::move(atom)}, 1}}); }

}  // namespace clarion
