#include "compiler/passes/match_scores.hpp"

#include <cmath>

namespace clarion {
namespace {

/// No score is large enough to change this when it is added.
constexpr float masking_value = -1e30F;
/// Between the product and the softmax.
constexpr int most_steps = 8;

class ScoreMatcher {
public:
    explicit ScoreMatcher(bool takes_selections) : takes_selections_(takes_selections) {}

    std::optional<Scores> match(Result& logits, int steps = 0) const {
        if (auto product = match_product(logits)) return product;
        if (steps == most_steps || (steps > 0 && !logits.sole_user())) return {};
        const Node& node = *logits.producer;
        if (node.is<Reshape>()) return keeps_rows(node) ? match(*node.inputs[0], steps + 1) : std::nullopt;
        for (std::size_t input = 0; input < node.inputs.size(); ++input) {
            const std::optional<float> factor = factor_of(node, input);
            std::optional<Scores> scores = factor ? match(*node.inputs[input], steps + 1) : std::nullopt;
            if (!factor || !scores) continue;
            scores->product.factor *= *factor;
            scores->maskings.push_back({&node, input});
            return scores;
        }
        return {};
    }

private:
    static std::optional<Scores> match_product(Result& logits) {
        Scores scores{without_factors(logits)};
        const auto by_head = match_with_constant(*scores.product.data->producer, Function::multiply);
        if (by_head && scores.product.data->sole_user() && by_head->constant->rank() > 2 &&
            by_head->constant->shape().back() == 1 && by_head->constant->shape().end()[-2] == 1) {
            scores.product.data = by_head->data;
            scores.factors = by_head->constant;
        }
        const bool is_product =
            sole_producer<MatMul>(*scores.product.data) && scores.product.data->shape() == logits.shape();
        return is_product ? std::optional(scores) : std::nullopt;
    }

    /// What the node multiplies the scores in that input by, if it otherwise does no more than a mask.
    std::optional<float> factor_of(const Node& node, std::size_t input) const {
        using enum Function;
        if (casts_floats(node)) return 1;
        if (!node.is<Pointwise>() || node.inputs[input]->shape() != node.output().shape()) return {};
        const bool masks = applies(node, add) || (applies(node, subtract) && input == 0) ||
                           (takes_selections_ && applies(node, select) && input > 0 &&
                            float_of(*node.inputs[3 - input]).value_or(0) <= masking_value);
        if (masks) return 1;
        const std::optional<float> factor = factor_on(node, input);
        return factor && std::isnormal(*factor) && *factor > 0 ? factor : std::nullopt;
    }

    bool takes_selections_;
};

}  // namespace

std::optional<Scores> match_scores(Result& logits, bool takes_selections) {
    return ScoreMatcher(takes_selections).match(logits);
}

bool keeps_rows(const Node& reshape) {
    const Shape& before = reshape.inputs[0]->shape();
    const Shape& after = reshape.output().shape();
    return before.size() >= 2 && after.size() >= 2 &&
           std::equal(before.end() - 2, before.end(), after.end() - 2);
}

}  // namespace clarion
