// Group and instance normalisation of large images. As rows, they would need each group's pixels side by
// side, and would give each row to one work-group. As statistics of channels and a pointwise node, they work
// in the convolutions' layout, on the whole device, and fuse with what follows.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// For shorter rows, the further launches cost more than they spare.
constexpr double long_row = 1 << 13;

struct ImageNorm {
    Result* image;
    std::int64_t groups;
    /// Exporters scale and shift each group before they give the image its shape back.
    std::vector<Node*> by_group;
    /// The node whose result has the image's shape again.
    Node* last;
};

/// The other operand of a sum or product with `data`, if that is a constant for each group.
Result* group_operand(const Node& node, const Result& data) {
    for (const Function function : {Function::multiply, Function::add})
        if (const auto operands = match_with_constant(node, function);
            operands && varies_only_along(*operands->constant, 1, data.rank()))
            return operands->constant;
    return nullptr;
}

std::optional<ImageNorm> match_image_norm(Node& node) {
    Result& rows = *node.inputs[0];
    const Shape& shape = rows.shape();
    if (rows.rank() < 3 || node.as<Normalize>()->axes != axis_range(2, rows.rank()) ||
        !shape[1].is_constant() || shape[1] == 0 || !is_float(rows.layout.element) ||
        typical(element_count(pick(shape, axis_range(2, rows.rank())))) < long_row)
        return {};
    if (rows.rank() > 3) return ImageNorm{&rows, shape[1].value(), {}, &node};

    if (!rows.producer->is<Reshape>()) return {};
    ImageNorm norm{rows.producer->inputs[0], shape[1].value(), {}, node.output().sole_user()};
    const Shape& image = norm.image->shape();
    if (image.size() < 4 || image[0] != shape[0] || !is_multiple(image[1], norm.groups) ||
        !image[1].is_constant())
        return {};
    for (; norm.last && group_operand(*norm.last, rows); norm.last = norm.last->output().sole_user())
        norm.by_group.push_back(norm.last);
    if (!norm.last || !norm.last->is<Reshape>() || norm.last->output().shape() != image) return {};
    return norm;
}

void rewrite(Graph& graph, const Node& normalize, const ImageNorm& norm) {
    Rewriter rewriter(graph, *norm.last);
    const Shape shape = norm.image->shape();
    const std::int64_t rank = norm.image->rank();
    const Dimension members = floor_divide(shape[1], norm.groups);
    const auto for_channels = [&](Result& by_group, const Dimension& images) -> Result& {
        Shape result(rank, 1);
        result[0] = images;
        result[1] = shape[1];
        return rewriter.reshape(rewriter.add(Broadcast{{images, norm.groups, members}}, {&by_group}), result);
    };
    const auto group_means = [&](Result& values) -> Result& {
        Result& of_lines =
            rewriter.cast(rewriter.add(Reduce{Reduction::mean, {rank - 1}}, {&values}), ElementType::f32);
        const Shape by_group{shape[0], norm.groups, members,
                             element_count(pick(shape, axis_range(2, rank - 1)))};
        return rewriter.reshape(
            rewriter.add(Reduce{Reduction::mean, {2, 3}}, {&rewriter.reshape(of_lines, by_group)}),
            {shape[0], norm.groups, 1});
    };

    // The deviations are computed twice, which is cheaper than storing them.
    Result& means = for_channels(group_means(*norm.image), shape[0]);
    const auto deviations = [&] {
        return &rewriter.apply(Function::subtract, {&rewriter.cast(*norm.image, ElementType::f32), &means});
    };
    Result* const deviation = deviations();
    Result& variances = group_means(rewriter.apply(Function::multiply, {deviation, deviation}));
    Result& spreads = rewriter.apply(
        Function::sqrt,
        {&rewriter.apply(Function::add, {&variances, &rewriter.scalar(normalize.as<Normalize>()->epsilon)})});
    Result* result = &rewriter.apply(Function::divide, {deviations(), &for_channels(spreads, shape[0])});

    for (const Node* node : norm.by_group) {
        Result& operand = rewriter.cast(*group_operand(*node, normalize.output()), ElementType::f32);
        result = &rewriter.add(node->operation.primitive, {result, &for_channels(operand, 1)});
        result->producer->absorb_name(*node);
    }
    result = &rewriter.cast(*result, norm.image->layout.element);
    result->producer->absorb_name(normalize);
    rewriter.finish(*result);
}

}  // namespace

void spread_image_norms(Compilation& compilation) {
    // A rewrite removes later nodes and can replace the next one's image, so each is matched in its turn.
    std::vector<Node*> norms;
    for (Node& node : compilation.graph.nodes)
        if (node.is<Normalize>() && !node.is_constant) norms.push_back(&node);
    for (Node* node : norms)
        if (const std::optional<ImageNorm> norm = match_image_norm(*node))
            rewrite(compilation.graph, *node, *norm);
}

}  // namespace clarion
