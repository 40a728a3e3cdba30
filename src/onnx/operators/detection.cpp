// The heads of object detectors. Boxes are rows of x1, y1, x2, y2.

#include "core/utility.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"

#include <array>
#include <cmath>
#include <limits>

namespace clarion::onnx {
namespace {

using enum Function;
using Floats = std::vector<float>;

constexpr double infinity = std::numeric_limits<double>::infinity();

Operand pairs(const Operand& boxes, std::int64_t first) { return boxes.slice(-1, first, 2); }

Operand corners(const Operand& centers, const Operand& sides) {
    return concatenate({centers - sides * 0.5, centers + sides * 0.5}, -1);
}

Operand constant(Call& call, const Shape& shape, const Floats& values) {
    return call.builder().add(Constant{Tensor(shape, values)}).cast(call.input(0).element());
}

/// The boxes that survive in each list of scores.
struct Survivors {
    /// [batch, lists, candidates]: the numbers of the boxes that were considered, best first.
    Operand order;
    Operand is_kept;
};

struct Suppression {
    /// Only boxes that score above it are candidates, and of those only the best.
    Operand lowest_score;
    std::optional<std::int64_t> most_candidates;
    Operand largest_overlap;
    Operand most_kept;
};

/// `boxes` is [batch, count, 4] and `scores` [batch, lists, count].
Survivors suppress(const Operand& boxes, const Operand& scores, const Suppression& rules) {
    require(boxes.rank() == 3 && scores.rank() == 3, "the boxes {} and the scores {} do not have 3 axes each",
            boxes.shape(), scores.shape());
    const Operand passes = scores.then(greater, {rules.lowest_score});
    // Sorting is the costly part, so the host first learns how many need it.
    const Operand passing = passes.cast(ElementType::i64).then(Reduce{Reduction::sum, {2}});
    const Dimension count = rules.most_candidates
                                ? min(scores.shape()[2], std::max<std::int64_t>(*rules.most_candidates, 0))
                                : only(read_sizes(passing.then(Reduce{Reduction::max, {0, 1}}).then(relu)));
    const Operand order = passes.then(select, {scores, scores.scalar(-infinity)}).then(TopIndices{2, count});
    const Operand sorted = gather_at(boxes, {boxes.builder().coordinates(order.shape(), 0), order});
    return {order,
            sorted.then(Suppress{}, {take_along(passes, order, 2), rules.largest_overlap, rules.most_kept})};
}

/// The coordinates of the true elements.
std::vector<Operand> where(const Operand& flags) {
    return coordinates_of(positions_of(flags), flags.shape());
}

Results lower_suppression(Call& call) {
    Operand boxes = call.input(0);
    const Operand scores = call.input(1);
    if (call.flag("center_point_box")) boxes = corners(pairs(boxes, 0), pairs(boxes, 2));
    const auto scalar = [&](std::size_t index, const Operand& usual) {
        return call.optional_input(index).value_or(usual).reshape({});
    };
    const auto [order, is_kept] = suppress(boxes, scores,
                                           {.lowest_score = scalar(4, scores.scalar(-infinity)),
                                            .largest_overlap = scalar(3, scores.scalar(0)),
                                            .most_kept = scalar(2, call.builder().size(0))});
    const std::vector<Operand> places = where(is_kept);
    return stack({places[0], places[1], gather_at(order, places)}, 1);
}

/// Boxes of these sides around each cell of a feature map: [height * width * boxes, 4].
Operand boxes_on_grid(Call& call, const Floats& sides, const std::array<Operand, 2>& steps, double offset) {
    const Shape plane = joined(axes_of(call.input(0).shape(), 2, 4), {1, 1});
    const auto along = [&](std::int64_t axis) {
        const Operand cells = call.builder().coordinates(plane, axis).cast(call.input(0).element());
        return ((cells + offset) * steps.at(axis)).then(Broadcast{plane});
    };
    const Operand boxes =
        corners(concatenate({along(1), along(0)}, 3), constant(call, {std::ssize(sides) / 2, 2}, sides));
    return merge_axes(boxes, 0, 3);
}

/// Moves boxes by offsets in units of their sides, and stretches them by logarithms.
Operand apply_deltas(const Operand& boxes, const Operand& shifts, const Operand& stretches) {
    const Operand sides = pairs(boxes, 2) - pairs(boxes, 0);
    return corners(pairs(boxes, 0) + sides * (shifts + 0.5), sides * stretches.then(exp));
}

Results lower_prior_box(Call& call) {
    const auto smallest = call.get<Floats>("min_sizes");
    const auto largest = call.find<Floats>("max_sizes").value_or(Floats());
    require(largest.empty() || largest.size() == smallest.size(), "min_sizes and max_sizes differ in length");
    const bool flips = call.flag("flip");
    Floats sides;
    for (std::size_t index = 0; index < smallest.size(); ++index) {
        const float size = smallest[index];
        sides.insert(sides.end(), 2, size);
        if (!largest.empty()) sides.insert(sides.end(), 2, std::sqrt(size * largest[index]));
        for (const float ratio : call.find<Floats>("aspect_ratios").value_or(Floats())) {
            sides.insert(sides.end(), {size * std::sqrt(ratio), size / std::sqrt(ratio)});
            if (flips) sides.insert(sides.end(), {size / std::sqrt(ratio), size * std::sqrt(ratio)});
        }
    }
    const Operand features = call.input(0);
    const Shape image = axes_of(call.input(1).shape(), 2, 4);
    const auto number = [&](const Shape& sizes) {
        return call.builder().sizes(sizes).cast(features.element());
    };
    const auto step = [&, stated = call.number("step", 0)](std::size_t axis) {
        return stated > 0 ? features.scalar(stated)
                          : number({image[axis]}) / number({axes_of(features.shape(), 2, 4)[axis]});
    };
    const Operand boxes = boxes_on_grid(call, sides, {step(0), step(1)}, call.number("offset", 0.5F)) /
                          number({image[1], image[0], image[1], image[0]});
    return call.flag("clip") ? boxes.then(clamp, {boxes.scalar(0), boxes.scalar(1)}) : boxes;
}

Results lower_detection_output(Call& call) {
    const Operand deltas =
        call.input(0) *
        constant(call, {4}, call.find<Floats>("variances").value_or(Floats{0.1F, 0.1F, 0.2F, 0.2F}));
    Operand boxes = apply_deltas(call.input(2), pairs(deltas, 0), pairs(deltas, 2));
    if (call.flag("clip")) boxes = boxes.then(clamp, {boxes.scalar(0), boxes.scalar(1)});
    const Operand given = call.input(1).then(Permute{{0, 2, 1}});
    const Operand nothing = given.scalar(-infinity);
    const Operand scores = call.builder()
                               .coordinates(given.shape(), 1)
                               .then(equal, {call.builder().size(call.integer("background", 0))})
                               .then(select, {nothing, given});
    const std::int64_t most = call.integer("keep_top_k", 200);
    const auto [order, is_kept] =
        suppress(boxes, scores,
                 {scores.scalar(call.number("score_threshold", 0.01F)), call.integer("top_k", 400),
                  scores.scalar(call.number("iou_threshold", 0.45F)), call.builder().size(most)});

    const Operand rivals = merge_axes(is_kept.then(select, {take_along(scores, order, 2), nothing}), 1, 3);
    const Operand best = rivals.then(TopIndices{1, min(rivals.shape()[1], most)});
    const std::vector<Operand> places = where(take_along(merge_axes(is_kept, 1, 3), best, 1));
    const Operand& image = places[0];
    const Operand rival = gather_at(best, places);
    const Operand label = rival / call.builder().size(order.shape()[2]);
    const Operand box = gather_at(merge_axes(order, 1, 3), {image, rival});
    const ElementType element = scores.element();
    return concatenate(
        {stack({image.cast(element), label.cast(element), gather_at(rivals, {image, rival})}, 1),
         gather_at(boxes, {image, box})},
        1);
}

Results lower_proposal(Call& call) {
    Floats sides;
    for (const float ratio : call.get<Floats>("aspect_ratios"))
        for (const float size : call.get<Floats>("sizes"))
            sides.insert(sides.end(), {size / std::sqrt(ratio), size * std::sqrt(ratio)});
    const Operand stride = call.input(0).scalar(call.number("stride", 16));
    const Operand anchors = boxes_on_grid(call, sides, {stride, stride}, call.number("offset", 0));
    const Dimension batch = call.input(0).shape()[0];
    const auto by_anchor = [&](std::size_t index, const Shape& shape) {
        return call.input(index).then(Permute{{0, 2, 3, 1}}).reshape(shape);
    };
    const Operand deltas = by_anchor(1, joined({batch}, anchors.shape()));
    const Operand stretches = pairs(deltas, 2).then(minimum, {deltas.scalar(std::log(1000.0 / 16))});
    const Operand image = reverse(call.input(2).cast(deltas.element()).reshape({batch, 1, 2}), 2);
    const Operand boxes = apply_deltas(anchors, pairs(deltas, 0), stretches)
                              .then(clamp, {image.scalar(0), concatenate({image, image}, 2)});

    const Operand given = by_anchor(0, {batch, 1, anchors.shape()[0]});
    const Operand shorter_side = (pairs(boxes, 2) - pairs(boxes, 0)).then(Reduce{Reduction::min, {2}});
    const Operand scores = shorter_side.reshape(given.shape())
                               .then(less, {given.scalar(call.number("min_size", 0))})
                               .then(select, {given.scalar(-infinity), given});
    const auto [order, is_kept] = suppress(boxes, scores,
                                           {scores.scalar(-infinity), call.integer("top_k", 6000),
                                            scores.scalar(call.number("iou_threshold", 0.7F)),
                                            call.builder().size(call.integer("keep_top_k", 300))});
    const std::vector<Operand> places = where(is_kept);
    const Operand box = gather_at(order, places);
    return {
        concatenate({unsqueeze(places[0], 1).cast(boxes.element()), gather_at(boxes, {places[0], box})}, 1),
        gather_at(scores, {places[0], places[1], box})};
}

Results lower_region_yolo(Call& call) {
    constexpr std::int64_t box_fields = 5;
    const Operand input = call.input(0);
    const Dimension fields = Dimension(call.get<std::int64_t>("classes")) + box_fields;
    const Shape plane = axes_of(input.shape(), 2);
    const Operand boxes =
        input.reshape(joined({input.shape()[0], floor_divide(input.shape()[1], fields), fields}, plane));
    const Operand logits = boxes.slice(2, box_fields, fields - box_fields);
    return concatenate({boxes.slice(2, 0, 2).then(sigmoid), boxes.slice(2, 2, 2),
                        boxes.slice(2, 4, 1).then(sigmoid),
                        call.flag("softmax", true) ? logits.then(Softmax{2}) : logits.then(sigmoid)},
                       2)
        .reshape(input.shape());
}

Results lower_roi_pool(Call& call) {
    const auto bins = call.get<Integers>("pooled_shape");
    require(bins.size() == 2, "pooled_shape has {} entries, not 2", bins.size());
    const Operand rows = call.input(1);
    return call.input(0).then(RoiPool{bins[0], bins[1], call.number("spatial_scale", 1)},
                              {rows.slice(1, 1, 4), item_at(rows, 1, 0).cast(ElementType::i64)});
}

}  // namespace

OperatorTable detection_operators() {
    return {
        {"MaxRoiPool", lower_roi_pool},
        {"NonMaxSuppression", lower_suppression},
        {"clarion.DetectionOutput", lower_detection_output},
        {"clarion.PriorBox", lower_prior_box},
        {"clarion.Proposal", lower_proposal},
        {"clarion.RegionYolo", lower_region_yolo},
    };
}

}  // namespace clarion::onnx
