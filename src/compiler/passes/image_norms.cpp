// Group and instance normalisation of images. As exporters write it, it needs each group's pixels side by
// side, which the convolutions around it do not have. Either rewrite here works in their layout, and fuses
// with what follows: one node for short groups, and statistics and a pointwise node for those that would keep
// one work-group too long.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// For fewer loads of a group, the further launches cost more than they spare.
constexpr double many_loads = 1 << 12;
constexpr double channels_per_load = 4;
/// More channels of a group would take longer to each work out its mean than a copy takes.
constexpr double most_repeats = 64;

struct ImageNorm {
    Dimension members() const { return floor_divide(image->shape()[1], groups); }
    bool is_long() const {
        const double pixels = typical(element_count(pick(image->shape(), axis_range(2, image->rank()))));
        return pixels * std::max(typical(members()) / channels_per_load, 1.0) >= many_loads;
    }

    const Node* normalize;
    Result* image;
    std::int64_t groups;
    /// Exporters scale and shift each group before they give the image its shape back.
    std::vector<Node*> by_group;
    /// The node whose result has the image's shape again.
    Node* last;
};

/// The constant of a sum or product, if it varies along the second axis at most.
Result* factor_or_shift(const Node& node) {
    for (const Function function : {Function::multiply, Function::add})
        if (const auto operands = match_with_constant(node, function);
            operands && varies_only_along(*operands->constant, 1, node.output().rank()))
            return operands->constant;
    return nullptr;
}

/// The nodes of that kind which follow one another from `node` on.
std::vector<Node*> factors_and_shifts_after(const Node& node) {
    std::vector<Node*> found;
    for (Node* next = node.output().sole_user(); next && factor_or_shift(*next);
         next = next->output().sole_user())
        found.push_back(next);
    return found;
}

/// With three axes, only this tells a signal's channels from the tokens of a layer norm.
bool follows_convolution(const Result& result, int steps = 4) {
    const Node& node = *result.producer;
    if (node.is<Convolution>()) return true;
    return steps > 0 && node.is<Pointwise, Reshape, Slice, Pad, Concat>() &&
           std::ranges::any_of(node.inputs, [&](const Result* input) {
               return input->rank() == result.rank() && follows_convolution(*input, steps - 1);
           });
}

std::optional<ImageNorm> match_groups(const Node& node) {
    const Result& rows = *node.inputs[0];
    if (rows.rank() != 3 || !rows.producer->is<Reshape>()) return {};
    ImageNorm norm{&node, rows.producer->inputs[0], rows.shape()[1].value(), factors_and_shifts_after(node)};
    norm.last = (norm.by_group.empty() ? node : *norm.by_group.back()).output().sole_user();
    const Shape& image = norm.image->shape();
    if (image.size() < 3 || image.size() == max_rank || image[0] != rows.shape()[0] ||
        !image[1].is_constant() || !is_multiple(image[1], norm.groups) || !norm.last ||
        !norm.last->is<Reshape>() || norm.last->output().shape() != image)
        return {};
    return norm;
}

std::optional<ImageNorm> match_image_norm(Node& node) {
    Result& rows = *node.inputs[0];
    if (rows.rank() < 3 || node.as<Normalize>()->axes != axis_range(2, rows.rank()) ||
        !rows.shape()[1].is_constant() || rows.shape()[1] == 0 || !is_float(rows.layout.element))
        return {};
    if (auto groups = match_groups(node)) return groups;
    const ImageNorm instances{&node, &rows, rows.shape()[1].value(), {}, &node};
    if (!instances.is_long() || (rows.rank() == 3 && !follows_convolution(rows))) return {};
    return instances;
}

/// Splits the channels alone, which is a view in any layout.
void normalize_in_place(Graph& graph, const ImageNorm& norm) {
    Rewriter rewriter(graph, *norm.last);
    const std::int64_t rank = norm.image->rank() + 1;
    Shape split = norm.image->shape();
    split[1] = norm.members();
    split.insert(split.begin() + 1, norm.groups);
    Result* result = &rewriter.add(Normalize{axis_range(2, rank), norm.normalize->as<Normalize>()->epsilon},
                                   {&rewriter.reshape(*norm.image, split)});
    result->producer->absorb_name(*norm.normalize);
    for (const Node* node : norm.by_group) {
        Result& operand = *factor_or_shift(*node);
        Shape shape(rank - 1, 1);
        shape[0] = element_count(operand.shape());
        result = &rewriter.add(node->operation.primitive, {result, &rewriter.reshape(operand, shape)});
        result->producer->absorb_name(*node);
    }
    rewriter.finish(rewriter.reshape(*result, norm.image->shape()));
}

/// Writes (image - means) * factors + shifts, with all three for each channel.
class Statistics {
public:
    Statistics(Graph& graph, const ImageNorm& norm)
        : norm_(norm),
          by_channel_(factors_and_shifts_after(*norm.last)),
          rewriter_(graph, by_channel_.empty() ? *norm.last : *by_channel_.back()) {}

    void write() {
        // The deviations are computed twice, which is cheaper than storing them.
        Result& means = group_means(*norm_.image);
        const auto deviations = [&] { return apply(Function::subtract, widened(*norm_.image), &means); };
        Result* const deviation = deviations();
        Result& variances = group_means(*apply(Function::multiply, deviation, deviation));
        Result& epsilon = rewriter_.scalar(norm_.normalize->as<Normalize>()->epsilon);
        Result& spreads = rewriter_.apply(Function::sqrt, {apply(Function::add, &variances, &epsilon)});

        Result* scales = &rewriter_.scalar(1);
        Result* shifts = nullptr;
        const auto fold = [&](const Node& node, Result* operand) {
            if (applies(node, Function::multiply)) scales = apply(Function::multiply, scales, operand);
            if (shifts)
                shifts = &rewriter_.add(node.operation.primitive, {shifts, operand});
            else if (applies(node, Function::add))
                shifts = operand;
        };
        for (const Node* node : norm_.by_group) {
            Result& repeated = rewriter_.add(Broadcast{{1, norm_.groups, norm_.members()}},
                                             {widened(*factor_or_shift(*node))});
            fold(*node, &rewriter_.reshape(repeated, channels_of(1)));
        }
        for (const Node* node : by_channel_) fold(*node, widened(*factor_or_shift(*node)));

        // Only what has the shape of the variances can be the epilogue of their kernel.
        const bool scales_late = norm_.groups == 1;
        Result* result =
            apply(Function::multiply, deviations(),
                  apply(Function::divide, scales_late ? &rewriter_.scalar(1) : scales, &spreads));
        if (scales_late) result = apply(Function::multiply, result, scales);
        if (shifts) result = apply(Function::add, result, shifts);
        result = &rewriter_.cast(*result, norm_.image->layout.element);
        result->producer->absorb_name(*norm_.normalize);
        for (const auto* nodes : {&norm_.by_group, &by_channel_})
            for (const Node* node : *nodes) result->producer->absorb_name(*node);
        rewriter_.finish(*result);
    }

private:
    Result* apply(Function function, Result* left, Result* right) {
        return &rewriter_.apply(function, {left, right});
    }
    Result* widened(Result& result) { return &rewriter_.cast(result, ElementType::f32); }

    Shape channels_of(const Dimension& images) const {
        Shape shape(norm_.image->rank(), 1);
        shape[0] = images;
        shape[1] = norm_.image->shape()[1];
        return shape;
    }

    /// First of each line, and then of each group. They come for each channel, unless all are one group.
    Result& group_means(Result& values) {
        const Shape& shape = values.shape();
        Result& of_lines = *widened(rewriter_.add(Reduce{Reduction::mean, {values.rank() - 1}}, {&values}));
        const Dimension lines = element_count(pick(shape, axis_range(2, values.rank() - 1)));
        if (norm_.members() * lines == 1) return of_lines;
        if (norm_.groups == 1)
            return rewriter_.add(Reduce{Reduction::mean, axis_range(1, values.rank())}, {&of_lines});

        const Dimension repeats = typical(norm_.members()) <= most_repeats ? norm_.members() : 1;
        Result& once = rewriter_.reshape(of_lines, {shape[0], norm_.groups, 1, norm_.members(), lines});
        Result* means = &rewriter_.add(
            Reduce{Reduction::mean, {3, 4}, false},
            {&rewriter_.add(Broadcast{{shape[0], norm_.groups, repeats, norm_.members(), lines}}, {&once})});
        if (repeats != norm_.members())
            means = &rewriter_.add(Broadcast{{shape[0], norm_.groups, norm_.members()}}, {means});
        return rewriter_.reshape(*means, channels_of(shape[0]));
    }

    const ImageNorm& norm_;
    const std::vector<Node*> by_channel_;
    Rewriter rewriter_;
};

}  // namespace

void spread_image_norms(Compilation& compilation) {
    // A rewrite removes later nodes and can replace the next one's image, so each is matched in its turn.
    std::vector<Node*> norms;
    for (Node& node : compilation.graph.nodes)
        if (node.is<Normalize>() && !node.is_constant) norms.push_back(&node);
    for (Node* node : norms) {
        const std::optional<ImageNorm> norm = match_image_norm(*node);
        if (norm && norm->is_long())
            Statistics(compilation.graph, *norm).write();
        else if (norm)
            normalize_in_place(compilation.graph, *norm);
    }
}

}  // namespace clarion
