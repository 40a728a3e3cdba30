#include "onnx/einsum.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "onnx/idioms.hpp"

namespace clarion::onnx {
namespace {

/// One character for each axis. The axes of an ellipsis are digits, which end at 9 so that they broadcast.
using Labels = std::string;

constexpr std::string_view ellipsis = "...";
constexpr std::string_view digits = "0123456789";

struct Factor {
    Operand values;
    Labels labels;

    Integers axes(const Labels& wanted) const {
        return map(wanted, [&](char label) { return static_cast<std::int64_t>(labels.find(label)); });
    }
    Shape sizes(const Labels& wanted) const { return pick(values.shape(), axes(wanted)); }
    Operand arranged(const Labels& order) const {
        return order == labels ? values : values.then(Permute{axes(order)});
    }
};

Labels within(Labels labels, const Labels& others) {
    std::erase_if(labels, [&](char label) { return !contains(others, label); });
    return labels;
}

Labels without(Labels labels, const Labels& others) {
    std::erase_if(labels, [&](char label) { return contains(others, label); });
    return labels;
}

Labels read_labels(std::string term, std::size_t ellipsis_rank) {
    const std::size_t place = term.find(ellipsis);
    if (place != std::string::npos) term.erase(place, ellipsis.size());
    for (const char label : term)
        require((label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'),
                "the equation is malformed");
    return place == std::string::npos ? term
                                      : term.insert(place, digits.substr(digits.size() - ellipsis_rank));
}

Factor read_factor(const std::string& term, const Operand& values) {
    const std::size_t named = read_labels(term, 0).size();
    const Labels labels = read_labels(term, std::max(named, values.shape().size()) - named);
    require(labels.size() == values.shape().size(), "'{}' does not describe {}", term, values.shape());
    return {values, labels};
}

/// Takes the diagonal wherever a label is repeated.
Factor distinct(const Factor& factor) {
    for (const char label : factor.labels) {
        const Integers pair{static_cast<std::int64_t>(factor.labels.find(label)),
                            static_cast<std::int64_t>(factor.labels.rfind(label))};
        if (pair[0] == pair[1]) continue;
        const std::int64_t rank = factor.values.rank();
        const Dimension& size = factor.values.shape()[pair[0]];
        require(size == factor.values.shape()[pair[1]], "the axes '{}' differ in size", label);
        Integers order = other_axes(pair, rank);
        order.insert(order.end(), pair.begin(), pair.end());
        const Operand squares = merge_axes(factor.values.then(Permute{order}), rank - 2, rank);
        const Operand places = squares.builder().add(Range{.count = size}) * squares.builder().size(size + 1);
        Labels rest = factor.labels;
        return distinct(
            {squares.then(Gather{-1}, {places}), rest.erase(pair[1], 1).erase(pair[0], 1) + label});
    }
    return factor;
}

Factor sum_all_but(const Factor& factor, const Labels& kept) {
    const Labels summed = without(factor.labels, kept);
    if (summed.empty()) return factor;
    return {factor.values.then(Reduce{Reduction::sum, factor.axes(summed), false}),
            within(factor.labels, kept)};
}

Factor contract(Factor left, Factor right, const Labels& kept) {
    left = sum_all_but(left, kept + right.labels);
    right = sum_all_but(right, kept + left.labels);
    const Labels shared = within(left.labels, right.labels);
    const Labels batch = within(shared, kept);
    const Labels depth = without(shared, kept);
    const Labels rows = without(left.labels, shared);
    const Labels columns = without(right.labels, shared);
    const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
        const Shape sides{element_count(factor.sizes(down)), element_count(factor.sizes(across))};
        return factor.arranged(batch + down + across).reshape(joined(factor.sizes(batch), sides));
    };
    const Operand first = matrices(left, rows, depth);
    const Operand second = matrices(right, depth, columns);
    const Operand product = depth.empty() ? first * second : matrix_product(first, second);
    const Shape leading = axes_of(product.shape(), 0, std::ssize(batch));
    return {product.reshape(joined(joined(leading, left.sizes(rows)), right.sizes(columns))),
            batch + rows + columns};
}

/// With no arrow, the result has the ellipsis and then the letters that occur once, in alphabetical order.
Labels result_labels(const std::optional<std::string>& stated, Labels all) {
    std::ranges::sort(all);
    Labels implicit;
    for (const char label : all)
        if (contains(digits, label) ? !contains(implicit, label) : std::ranges::count(all, label) == 1)
            implicit += label;
    if (!stated) return implicit;
    const Labels labels = read_labels(*stated, within(implicit, Labels(digits)).size());
    for (const char label : labels)
        require(contains(all, label) && std::ranges::count(labels, label) == 1,
                "the result cannot have the axis '{}'", label);
    return labels;
}

}  // namespace

Operand einsum(std::string equation, const std::vector<Operand>& operands) {
    std::erase(equation, ' ');
    std::optional<std::string> stated;
    if (const std::size_t arrow = equation.find("->"); arrow != std::string::npos) {
        stated = equation.substr(arrow + 2);
        equation.resize(arrow);
    }
    require(std::ranges::count(equation, ',') + 1 == std::ssize(operands),
            "the equation does not have {} terms", operands.size());
    std::vector<Factor> factors;
    Labels all;
    for (std::size_t start = 0; const Operand& operand : operands) {
        const std::size_t end = equation.find(',', start);
        const Factor factor = read_factor(equation.substr(start, end - start), operand);
        all += factor.labels;
        factors.push_back(distinct(factor));
        start = end + 1;
    }

    const Labels result = result_labels(stated, all);
    Factor product = factors[0];
    for (std::size_t index = 1; index < factors.size(); ++index) {
        Labels kept = result;
        for (const Factor& later : std::span(factors).subspan(index + 1)) kept += later.labels;
        product = contract(product, factors[index], kept);
    }
    return sum_all_but(product, result).arranged(result);
}

}  // namespace clarion::onnx
