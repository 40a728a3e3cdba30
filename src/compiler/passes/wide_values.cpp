// Two sweeps. Hazards flow forward from where a value may outgrow a narrow type, until something bounds it.
// Demands flow backward from where a small error would change a result entirely. Both end at contractions,
// which round their factors, since that is what a narrow precision is for.

#include "compiler/passes/wide_values.hpp"

#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

#include <cmath>
#include <ranges>

namespace clarion {
namespace {

struct Hazards {
    /// Made of squares, powers, sums, or numbers such as those that mask scores.
    bool is_large = false;
    /// Made of integers, such as sizes and positions.
    bool is_counted = false;
    /// The model itself has cast it up to f32.
    bool is_cast_up = false;
    /// Made of inputs or constants with no contraction between. That is a hazard only in a mask.
    bool is_given = false;

    bool any() const { return is_large || is_counted || is_cast_up; }
    Hazards bounded() const { return {.is_cast_up = is_cast_up, .is_given = is_given}; }
    Hazards& operator|=(const Hazards& other) {
        return *this = {is_large || other.is_large, is_counted || other.is_counted,
                        is_cast_up || other.is_cast_up, is_given || other.is_given};
    }
};

bool contracts(const Node& node) {
    return node.is<Convolution, MatMul, Attention, PagedAttention, Recurrent>();
}

bool is_one_of(Function function, std::initializer_list<Function> functions) {
    return contains(functions, function);
}

bool is_square(const Expression& terms, const Term& term) {
    if (term.function != Function::multiply) return false;
    const Term& left = terms[term.arguments[0]];
    const Term& right = terms[term.arguments[1]];
    return &left == &right ||
           (left.kind == Term::Kind::operand && right.kind == left.kind && left.input == right.input);
}

/// True if the term takes on a finite number that f16 cannot hold, not just as a bound or a divisor.
bool takes_huge_literal(const Expression& terms, const Term& term) {
    using enum Function;
    constexpr float largest_half = 65504;
    return is_one_of(term.function, {select, add, subtract, multiply}) &&
           std::ranges::any_of(term.arguments, [&](std::size_t argument) {
               const Term& each = terms[argument];
               const float value = each.kind == Term::Kind::literal ? each.literal.to_floats()[0] : 0;
               return std::isfinite(value) && std::abs(value) > largest_half;
           });
}

/// True if the term jumps, or swings, where its arguments change little.
bool is_sensitive(const Term& term) {
    using enum Function;
    if (term.kind == Term::Kind::convert) return is_integer(term.element);
    return term.kind == Term::Kind::apply &&
           is_one_of(term.function, {floor, ceil, round, remainder, sin, cos, tan});
}

/// True for the inputs that a primitive ranks, or takes as coordinates.
bool is_sensitive(const Node& node, std::size_t input) {
    return node.is<TopIndices, Suppress, Sample>() ||
           (node.is<GridSample, RoiAlign, RoiPool>() && input == 1);
}

class Analysis {
public:
    explicit Analysis(const Graph& graph) {
        for (const Node& node : graph.nodes)
            if (!node.is_constant && !node.is<Input, Constant, CustomKernel>())
                hazards_[&node] = hazards_of(node);
        for (const Node& node : std::views::reverse(graph.nodes))
            if (hazards_.contains(&node)) pass_demands_on(node);
        for (const auto& [node, hazards] : hazards_)
            for (const Result& result : node->outputs)
                if (demanded_.contains(&result) ||
                    ((hazards.any() || is_small(result)) && !is_only_a_factor(result)))
                    wide.results.insert(origin_of(&result));
        for (const Node& node : graph.nodes)
            if (node.is<Attention>() && node.operation.arity == 4) protect_mask(node.inputs[3]);
    }

    WideValues wide;

private:
    /// A mask of f32's lowest value would become -inf, which means something else for a whole row.
    void protect_mask(const Result* mask) {
        const Hazards hazards = held_by(mask);
        if (hazards.any() || hazards.is_given) wide.results.insert(origin_of(mask));
    }

    /// Scales, means, the peaks of rows and lists of sizes cost nothing to keep.
    static bool is_small(const Result& result) {
        if (const auto* reduce = result.producer->as<Reduce>()) {
            const bool is_of_rows =
                reduce->keep_axes && reduce->axes == Integers{static_cast<std::int64_t>(result.rank()) - 1};
            if (reduce->reduction == Reduction::mean || (reduce->reduction == Reduction::max && is_of_rows))
                return true;
        }
        return !result.producer->is_view() && (result.rank() <= 1 || element_count(result.shape()) == 1);
    }

    /// True if all nodes that read it would round it anyway.
    bool is_only_a_factor(const Result& result) const {
        return std::ranges::all_of(result.users, [&](const Node* user) {
            if (user->is_view()) return is_only_a_factor(user->output());
            return contracts(*user) && !wide.nodes.contains(user) &&
                   !contains(std::span(user->inputs).subspan(user->operation.arity), &result);
        });
    }

    Hazards held_by(const Result* result) const {
        const auto found = hazards_.find(result->producer);
        const bool is_known = found != hazards_.end() && is_real(result->layout.element);
        return is_known ? found->second : Hazards{.is_given = true};
    }

    Hazards of_primitive_inputs(const Node& node) const {
        Hazards hazards;
        for (const Result* input : std::span(node.inputs).first(node.operation.arity))
            hazards |= held_by(input);
        return hazards;
    }

    Hazards produced_by(const Node& node) const {
        if (contracts(node)) return {};
        Hazards hazards = of_primitive_inputs(node);
        if (node.is<Softmax>() && node.as<Softmax>()->logarithmic) return hazards;
        if (node.is<Softmax, Normalize, RmsNormalize>()) return hazards.bounded();
        hazards.is_given |= node.is<Pad>() && node.as<Pad>()->value != 0;
        const auto* const reduce = node.as<Reduce>();
        hazards.is_large |=
            node.is<Cumulate>() || node.operation.squares ||
            (reduce && (reduce->reduction == Reduction::sum || reduce->reduction == Reduction::product));
        return hazards;
    }

    static Hazards converted(Hazards hazards, ElementType from, ElementType to) {
        if (!is_real(to) || size_of(to) < 4) return {.is_given = true};
        hazards.is_counted |= is_integer(from) && size_of(from) > 1;
        hazards.is_cast_up |= is_real(from) && size_of(from) < 4;
        return hazards;
    }

    static Hazards applied(const Expression& terms, const Term& term, const std::vector<Hazards>& known) {
        using enum Function;
        if (!is_real(term.element)) return {.is_given = true};
        Hazards hazards;
        for (const std::size_t argument : term.arguments) hazards |= known[argument];
        if (is_one_of(term.function, {sqrt, log, sigmoid, tanh, erf, sin, cos, atan, sign}))
            return hazards.bounded();
        if (term.function == divide) return hazards.bounded() |= known[term.arguments[0]];
        hazards.is_large |= is_square(terms, term) || takes_huge_literal(terms, term) ||
                            is_one_of(term.function, {power, exp, expm1, sinh, cosh});
        return hazards;
    }

    Hazards hazards_of(const Node& node) const {
        const Expression& terms = node.operation.epilogue;
        std::vector<Hazards> known;
        for (const Term& term : terms) {
            switch (term.kind) {
                case Term::Kind::produced: known.push_back(produced_by(node)); break;
                case Term::Kind::operand: known.push_back(held_by(node.inputs[term.input])); break;
                case Term::Kind::literal: known.emplace_back(); break;
                case Term::Kind::apply: known.push_back(applied(terms, term, known)); break;
                case Term::Kind::convert:
                    known.push_back(
                        converted(known[term.arguments[0]], terms[term.arguments[0]].element, term.element));
            }
        }
        return known.back();
    }

    void demand(const Result* result) {
        if (is_real(result->layout.element)) demanded_.insert(result);
    }

    void pass_demands_on(const Node& node) {
        const Expression& terms = node.operation.epilogue;
        std::vector<bool> is_demanded(terms.size());
        is_demanded.back() = demanded_.contains(&node.output());
        bool demands_produced = false;
        for (std::size_t index = terms.size(); index-- > 0;) {
            const Term& term = terms[index];
            if (!is_demanded[index] && !is_sensitive(term)) continue;
            for (const std::size_t argument : term.arguments) is_demanded[argument] = true;
            if (term.kind == Term::Kind::operand && !contracts(node)) demand(node.inputs[term.input]);
            demands_produced |= term.kind == Term::Kind::produced;
        }
        // The exception among contractions: positions that are multiplied by rates, say.
        if (demands_produced && node.is<MatMul>() && of_primitive_inputs(node).is_counted)
            wide.nodes.insert(&node);
        const bool passes_on = demands_produced && (!contracts(node) || wide.nodes.contains(&node));
        for (std::size_t input = 0; input < node.operation.arity; ++input)
            if (passes_on || is_sensitive(node, input)) demand(node.inputs[input]);
    }

    std::map<const Node*, Hazards> hazards_;
    std::set<const Result*> demanded_;
};

}  // namespace

WideValues find_wide_values(const Graph& graph) { return Analysis(graph).wide; }

}  // namespace clarion
