// A quantised model spells each layer as floats: it dequantises the operands, computes, and quantises the
// result. Sums are linear, so the scales and the zero point can move behind them, into the epilogue.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

#include <cmath>
#include <utility>

namespace clarion {
namespace {

constexpr ElementType real = ElementType::f32;

/// (levels - zero) * scale, and then permuted. The scale may be missing.
struct Dequantized {
    Result* levels;
    double zero = 0;
    Result* scale = nullptr;
    Integers order;

    bool has_one_scale() const { return !scale || element_count(scale->shape()) == 1; }
    bool scales_only_along(std::int64_t axis) const {
        return !scale || varies_only_along(*scale, order[axis], order.size());
    }
};

/// The whole number that a node takes off its first input.
std::optional<double> zero_point_of(const Node& node) {
    const auto zero = applies(node, Function::subtract) ? float_of(*node.inputs[1]) : std::nullopt;
    return zero && *zero == std::round(*zero) ? zero : std::nullopt;
}

std::optional<Dequantized> match_dequantized(Result& values) {
    if (values.layout.element != real) return {};
    Dequantized found{.levels = &values, .order = axis_range(0, values.rank())};
    const auto producer = [&]() -> const Node& { return *found.levels->producer; };
    const auto step_back = [&] { found.levels = producer().inputs[0]; };
    if (const auto* permute = producer().as<Permute>()) {
        found.order = permute->order;
        step_back();
    }
    const Shape shape = found.levels->shape();
    if (applies(producer(), Function::multiply) && producer().inputs[1]->is_constant()) {
        found.scale = producer().inputs[1];
        step_back();
    }
    if (const auto zero = zero_point_of(producer())) {
        found.zero = *zero;
        step_back();
    }
    if (!producer().is<Reorder>()) return {};
    step_back();
    const ElementType element = found.levels->layout.element;
    const double lowest = element == ElementType::i8 ? -128 : 0;
    if (!is_byte(element) || found.levels->shape() != shape || found.zero < lowest ||
        found.zero > lowest + 255)
        return {};
    return found;
}

Result& levels_of(Rewriter& rewriter, const Dequantized& operand) {
    return std::ranges::is_sorted(operand.order) ? *operand.levels
                                                 : rewriter.add(Permute{operand.order}, {operand.levels});
}

bool is_whole(const Result& values) {
    const Node& node = *values.producer;
    if (const auto value = float_of(values)) return *value == std::round(*value);
    const auto* pooling = node.as<Pooling>();
    if (pooling && pooling->mode == PoolingMode::max) return is_byte(node.inputs[0]->layout.element);
    return applies(node, Function::round) ||
           ((applies(node, Function::add) || applies(node, Function::subtract) ||
             applies(node, Function::clamp)) &&
            std::ranges::all_of(node.inputs, [](const Result* input) { return is_whole(*input); }));
}

/// A maximum of levels is quantised with the scale that they had.
void cancel_scale(Graph& graph, Node& division) {
    const Node& product = *division.inputs[0]->producer;
    const auto scale = float_of(*division.inputs[1]);
    if (scale && std::isnormal(*scale) && applies(product, Function::multiply) &&
        float_of(*product.inputs[1]) == scale && product.inputs[0]->type() == division.output().type() &&
        is_whole(*product.inputs[0]))
        Rewriter(graph, division).finish(*product.inputs[0]);
}

/// Stores signed levels 128 higher, as unsigned ones. After a ReLU the zero point is then 0, which needs no
/// correction and is what a window's padding holds.
void make_unsigned(Graph& graph, Node& node) {
    const auto zero = zero_point_of(node);
    const Node* widening = zero ? sole_producer<Reorder>(*node.inputs[0]) : nullptr;
    const Node* narrowing = widening ? sole_producer<Reorder>(*widening->inputs[0]) : nullptr;
    if (!narrowing || narrowing->output().layout.element != ElementType::i8 ||
        narrowing->inputs[0]->layout.element != real || node.output().layout.element != real ||
        node.output().shape() != narrowing->output().shape() || !is_whole(*narrowing->inputs[0]))
        return;
    Rewriter rewriter(graph, node);
    Result& levels = rewriter.cast(
        rewriter.apply(Function::add, {narrowing->inputs[0], &rewriter.scalar(128)}), ElementType::u8);
    levels.producer->name = narrowing->name;
    Result& steps = rewriter.cast(levels, real);
    rewriter.finish(
        *zero == -128 ? steps : rewriter.apply(Function::subtract, {&steps, &rewriter.scalar(*zero + 128)}));
}

/// Turns sums of levels into those of values. `filters` has the weights of each output in a row, and `shape`
/// lays the outputs along their axis of the result.
Result& dequantize_sums(Rewriter& rewriter, Result* sums, const Dequantized& data, const Dequantized& weights,
                        const std::function<Result&()>& filters, const Shape& shape) {
    if (data.zero != 0) {
        Result& rows = filters();
        Result& zeros = rewriter.add(Broadcast{{rows.shape()[1], 1}},
                                     {&rewriter.scalar(data.zero, data.levels->layout.element)});
        Result& excess = rewriter.reshape(rewriter.add(WideMatMul{}, {&rows, &zeros}), shape);
        sums = &rewriter.apply(Function::subtract, {sums, &excess});
    }
    Result* scale = data.scale ? &rewriter.reshape(*data.scale, {}) : &rewriter.scalar(1);
    if (weights.scale)
        scale = &rewriter.apply(
            Function::multiply,
            {scale, &rewriter.reshape(*weights.scale, weights.has_one_scale() ? Shape{} : shape)});
    return rewriter.apply(Function::multiply, {&rewriter.cast(*sums, real), scale});
}

/// A window's padding stands for 0, so it must hold the zero point.
Result& pad_with_zero_point(Rewriter& rewriter, Result& levels, double zero, Window& window) {
    const Shape none(window.pads_begin.size(), 0);
    if (zero == 0 || (window.pads_begin == none && window.pads_end == none)) return levels;
    Pad padding{std::exchange(window.pads_begin, none), std::exchange(window.pads_end, none),
                static_cast<float>(zero)};
    for (Shape* pads : {&padding.pads_begin, &padding.pads_end}) pads->insert(pads->begin(), 2, 0);
    return rewriter.add(padding, {&levels});
}

void fold_into_convolution(Graph& graph, Node& node, const Dequantized& image, const Dequantized& weights) {
    Convolution convolution = *node.as<Convolution>();
    const Shape filters = node.inputs[1]->shape();
    // Tensor cores would take narrower groups only as floats.
    const bool is_depthwise = filters[1] == 1 && filters[0] == convolution.groups;
    if (!weights.scales_only_along(0) ||
        (convolution.groups > 1 && !is_depthwise && !is_multiple(filters[1], 16)))
        return;

    Rewriter rewriter(graph, node);
    Result& padded =
        pad_with_zero_point(rewriter, levels_of(rewriter, image), image.zero, convolution.window);
    Result& levels = levels_of(rewriter, weights);
    Shape by_channel(filters.size() - 1, 1);
    by_channel[0] = filters[0];
    const auto rows = [&]() -> Result& { return rewriter.reshape(levels, {filters[0], -1}); };
    rewriter.finish(dequantize_sums(rewriter, &rewriter.add(convolution, {&padded, &levels}), image, weights,
                                    rows, by_channel));
}

void fold_into_matmul(Graph& graph, Node& node, const Dequantized& data, const Dequantized& weights) {
    if (data.levels->rank() < 2 || weights.levels->rank() != 2 || !weights.scales_only_along(1)) return;
    Rewriter rewriter(graph, node);
    Result& levels = levels_of(rewriter, weights);
    const auto rows = [&]() -> Result& { return rewriter.transpose(levels); };
    rewriter.finish(dequantize_sums(rewriter,
                                    &rewriter.add(WideMatMul{}, {&levels_of(rewriter, data), &levels}), data,
                                    weights, rows, {levels.shape()[1]}));
}

void fold_into_product(Graph& graph, Node& node) {
    const auto data = match_dequantized(*node.inputs[0]);
    const auto weights = match_dequantized(*node.inputs[1]);
    if (!data || !weights || !data->has_one_scale() || !weights->levels->is_constant() || weights->zero != 0)
        return;
    (node.is<Convolution>() ? fold_into_convolution : fold_into_matmul)(graph, node, *data, *weights);
}

/// The node that reads bytes goes beyond the shape rules, and keeps its output's type.
void fold_into_pooling(Graph& graph, Node& node) {
    const auto image = match_dequantized(*node.inputs[0]);
    if (!image || (image->scale && !(float_of(*image->scale).value_or(0) > 0))) return;
    if (image->zero != 0 && node.as<Pooling>()->mode == PoolingMode::average_with_padding) return;
    Rewriter rewriter(graph, node);
    Result* values = &graph
                          .add(&node, node.name + "/levels", node.operation, {&levels_of(rewriter, *image)},
                               {node.output().type()})
                          .output();
    if (image->zero != 0)
        values = &rewriter.apply(Function::subtract, {values, &rewriter.scalar(image->zero)});
    if (image->scale) values = &rewriter.apply(Function::multiply, {values, image->scale});
    rewriter.finish(*values);
}

}  // namespace

void fold_quantization(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (node.is_constant) return;
        if (node.is<Convolution, MatMul>())
            fold_into_product(graph, node);
        else if (node.is<Pooling>())
            fold_into_pooling(graph, node);
        else if (applies(node, Function::divide))
            cancel_scale(graph, node);
        else
            make_unsigned(graph, node);
    });
}

}  // namespace clarion
