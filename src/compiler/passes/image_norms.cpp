// Group and instance normalisation of images. As exporters write it, it needs each group's pixels side by
// side, which the convolutions around it do not have. Either rewrite here works in their layout, and fuses
// with what follows: one node for short groups, and statistics and a pointwise node for those that would keep
// one work-group too long.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

#include <cmath>

namespace clarion {
namespace {

/// For fewer loads of a group, the further launches cost more than they spare.
constexpr double many_loads = 1 << 12;
/// Groups of a number in this range each get a large work-group, which takes twice as many.
constexpr double few_groups = 16, some_groups = 64;
constexpr double channels_per_load = 4;
/// More channels of a group would take longer to each work out its mean than a copy takes.
constexpr double most_repeats = 64;
/// Of a channel; of all, which fill any device; and of a group, which one work-group combines.
constexpr double most_pieces = 256;
constexpr double enough_pieces = 1 << 16;
constexpr double most_group_pieces = 1 << 13;

struct ImageNorm {
    Dimension members() const { return floor_divide(image->shape()[1], groups); }
    double pixels() const {
        return typical(element_count(pick(image->shape(), axis_range(2, image->rank()))));
    }
    bool is_long() const {
        const double count = typical(image->shape()[0] * groups);
        const double loads = pixels() * std::max(typical(members()) / channels_per_load, 1.0);
        return loads >= many_loads * (count >= few_groups && count <= some_groups ? 2 : 1);
    }
    /// Of each channel. They share the work between the two steps of the statistics.
    std::int64_t pieces() const {
        const double channels = typical(image->shape()[0] * image->shape()[1]);
        const double most =
            std::min({most_pieces, enough_pieces / channels, most_group_pieces / typical(members())});
        return std::llround(std::max(std::min(std::sqrt(pixels()), most), 1.0));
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
        : graph_(graph),
          norm_(norm),
          by_channel_(factors_and_shifts_after(*norm.last)),
          last_(by_channel_.empty() ? *norm.last : *by_channel_.back()),
          rewriter_(graph, last_) {}

    void write() {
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

        // Only what has the shape of the moments can be the epilogue of their kernel.
        const bool scales_late = repeats() != norm_.members();
        Result* factors = &rewriter_.scalar(1);
        if (!scales_late)
            factors = &rewriter_.reshape(rewriter_.add(Broadcast{channels_of(1)}, {scales}),
                                         {norm_.groups, repeats(), 1, 1});
        Result& moments = group_moments();
        Result& epsilon = rewriter_.scalar(norm_.normalize->as<Normalize>()->epsilon);
        factors = apply(Function::divide, factors,
                        &rewriter_.apply(Function::sqrt, {apply(Function::add, &moments, &epsilon)}));
        const Tensor is_mean = Tensor::of_integers({2, 1}, {1, 0}).convert(ElementType::boolean);
        Result& both =
            rewriter_.apply(Function::select, {&rewriter_.add(Constant{is_mean}, {}), &moments, factors});

        Result* result =
            apply(Function::multiply, apply(Function::subtract, widened(*norm_.image), by_channel(both, 0)),
                  by_channel(both, 1));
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

    /// How often a group's moments are worked out: for each of its channels, or once.
    Dimension repeats() const {
        return norm_.groups > 1 && typical(norm_.members()) <= most_repeats ? norm_.members() : 1;
    }

    /// See `Operation::moment_pieces`.
    Result& take_moments(const std::vector<Result*>& inputs, const Integers& axes, std::int64_t pieces) {
        Shape shape = inputs[0]->shape();
        for (const std::int64_t axis : axes) shape[axis] = axis == axes[0] ? 2 * pieces : 1;
        const Operation operation{.primitive = Reduce{Reduction::mean, axes},
                                  .arity = inputs.size(),
                                  .epilogue = {Term{}},
                                  .moment_pieces = pieces};
        return graph_.add(&last_, last_.name + "/moments", operation, inputs, {{ElementType::f32, shape}})
            .output();
    }

    /// First those of pieces of each channel, and from them [images, groups, repeats, 2, 1].
    Result& group_moments() {
        const Shape& image = norm_.image->shape();
        const std::int64_t pieces = norm_.pieces();
        Result& of_pieces = take_moments({norm_.image}, axis_range(2, image.size()), pieces);
        const auto part = [&](std::int64_t first) {
            Result& once = rewriter_.reshape(rewriter_.add(Slice{2, first, pieces}, {&of_pieces}),
                                             {image[0], norm_.groups, 1, norm_.members(), pieces});
            return &rewriter_.add(Broadcast{{image[0], norm_.groups, repeats(), norm_.members(), pieces}},
                                  {&once});
        };
        return take_moments({part(0), part(pieces)}, {3, 4}, 1);
    }

    /// One of the two values of each group, in a shape that suits the image.
    Result* by_channel(Result& pairs, std::int64_t which) {
        const Dimension& images = pairs.shape()[0];
        Result& values = rewriter_.add(Broadcast{{images, norm_.groups, norm_.members(), 1, 1}},
                                       {&rewriter_.add(Slice{3, which, 1}, {&pairs})});
        return &rewriter_.reshape(values, channels_of(images));
    }

    Graph& graph_;
    const ImageNorm& norm_;
    const std::vector<Node*> by_channel_;
    Node& last_;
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
