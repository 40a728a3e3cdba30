#include "kernel_selector/candidates/contraction.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/window.hpp"
#include "kernel_selector/cost_model.hpp"

#include <numeric>

namespace clarion {
namespace {

struct ContractionParameters {
    Size batches, rows, columns, depth;
    Code accumulator;

    static constexpr std::string_view file = "contraction/contraction.cl";
    static void fields(auto& self, auto&& field) {
        field("BATCHES", self.batches);
        field("ROWS", self.rows);
        field("COLUMNS", self.columns);
        field("DEPTH", self.depth);
        field("ACCUMULATOR", self.accumulator);
    }
};

struct MatrixRowsParameters {
    Size left_depth_stride;

    static constexpr std::string_view file = "contraction/matrix_rows.cl";
    static void fields(auto& self, auto&& field) { field("LEFT_DEPTH_STRIDE", self.left_depth_stride); }
};

struct ImageRowsParameters {
    Size group_channels;
    Literal has_phases;
    Code source_address;

    static constexpr std::string_view file = "contraction/image_rows.cl";
    static void fields(auto& self, auto&& field) {
        field("GROUP_CHANNELS", self.group_channels);
        field("HAS_PHASES", self.has_phases);
        field("SOURCE_ADDRESS(image, z, y, x, channel)", self.source_address);
    }
};

// A reorder adds about half a launch to a run, since the host is ahead, and moves its bytes three times: it
// reads and writes them, at less than the full rate.
constexpr double reorder_launches = 0.5;
constexpr double reorder_passes = 3;

Shape with_one_at(Shape shape, std::size_t position) {
    shape.insert(shape.begin() + position, 1);
    return shape;
}

/// Splits an axis into groups and the members of each.
Shape split_axis(Shape shape, std::size_t axis, std::int64_t groups) {
    shape[axis] = floor_divide(shape[axis], groups);
    shape.insert(shape.begin() + axis, groups);
    return shape;
}

/// A matrix, broadcast to the leading axes of `result`.
Layout batched(const Layout& matrix, const Shape& result) {
    Shape target = result;
    std::copy(matrix.shape.end() - 2, matrix.shape.end(), target.end() - 2);
    Layout view = matrix.broadcast(target);
    if ((view.blocking = matrix.blocking)) view.blocking->axis += target.size() - matrix.shape.size();
    return view;
}

/// Splits the first axis of a convolution's weights. If that is blocked, each group is whole blocks.
Layout by_group(Layout weights, std::int64_t groups) {
    weights.shape = split_axis(weights.shape, 0, groups);
    const std::int64_t block = weights.blocking ? weights.blocking->size : 1;
    weights.strides.insert(weights.strides.begin(),
                           weights.strides[0] * floor_divide(weights.shape[1], block));
    if (weights.blocking) weights.blocking->axis = 1;
    return weights;
}

bool is_one_by_one(const Window& window, const Shape& weights) {
    const auto all_are = [](const auto& values, std::int64_t wanted) {
        return std::ranges::all_of(values, [&](const auto& value) { return value == wanted; });
    };
    return all_are(std::span(weights).subspan(2), 1) && all_are(window.strides, 1) &&
           all_are(window.pads_begin, 0) && all_are(window.pads_end, 0);
}

}  // namespace

Contraction::Contraction(const Problem& problem)
    : problem_(problem),
      convolution_(std::get_if<Convolution>(&problem.operation.primitive)),
      right_input_(problem.operation.arity - 1),
      inputs_(problem.inputs) {
    const Shape& right = inputs_[right_input_].shape;
    Shape& shape = space_.shape = problem.output.shape;
    if (problem.operation.has_phases) {
        const Shape& image = inputs_[0].shape;
        shape = {shape[0], shape[1], image[2], 2, image[3], 2};
        space_.groups = {{3, 5}, {0, 2, 4}, {1}};
        depth = extent(right, {1, 2, 3});
        has_window_ = true;
    } else if (convolution_) {
        shape = split_axis(shape, 1, convolution_->groups);
        space_.groups = {{1}, other_axes({1, 2}, shape.size()), {2}};
        depth = extent(right, axis_range(1, right.size()));
        has_window_ =
            !is_one_by_one(convolution_->window, right) || problem.operation.upsampling != Integers{1};
    } else {
        if (right.size() == 1) shape.emplace_back(1);
        if (inputs_[0].shape.size() == 1) shape = with_one_at(shape, shape.size() - 1);
        const std::int64_t last = shape.size() - 1;
        // Where all batches share the right operand, they are just more rows.
        const bool shares_right = right.size() <= 2 || extent(right, axis_range(0, right.size() - 2)) == 1;
        const std::int64_t first_row_axis = shares_right ? 0 : last - 1;
        const Integers row_axes =
            in_memory_order(*problem.output.reshaped(shape), axis_range(first_row_axis, last));
        space_.groups = {axis_range(0, first_row_axis), row_axes, {last}};
        depth = inputs_[0].shape.back();
    }
    batches = extent(shape, space_.groups[0]);
    rows = extent(shape, space_.groups[1]);
    columns = extent(shape, space_.groups[2]) * problem.operation.sums_per_result;
}

Dimension Contraction::tiles(std::int64_t tile_rows, std::int64_t tile_columns) const {
    return batches * ceil_divide(rows, tile_rows) * ceil_divide(columns, tile_columns);
}

Contraction::View Contraction::left_view(std::size_t source) const {
    const Layout& left = inputs_[source];
    if (has_window_) return {left, image_groups(left.shape.size())};
    if (convolution_) return {*left.reshaped(split_axis(left.shape, 1, convolution_->groups)), space_.groups};
    const Layout matrix = left.shape.size() == 1 ? *left.reshaped(with_one_at(left.shape, 0)) : left;
    return {batched(matrix, space_.shape), space_.groups};
}

Contraction::View Contraction::right_view() const {
    const Layout& right = inputs_[right_input_];
    const std::int64_t rank = right.shape.size();
    if (convolution_) {
        // The depth runs over the taps, and over the channels within each.
        Integers depth_axes = channels_last(rank);
        depth_axes.erase(depth_axes.begin());
        if (!has_groups()) return {right, {{}, {0}, depth_axes}};
        for (std::int64_t& axis : depth_axes) ++axis;
        return {by_group(right, batches.value()), {{0}, {1}, depth_axes}};
    }
    if (rank == 1) return {right, {{}, {}, {0}}};
    if (batches == 1) return {right, {{}, {rank - 1}, {rank - 2}}};
    const std::int64_t last = space_.shape.size() - 1;
    return {batched(right, space_.shape), {space_.groups[0], {last}, {last - 1}}};
}

Dimension Contraction::left_run() const {
    if (!has_window_) return depth;
    std::int64_t run = inputs_[right_input_].shape[1].value();
    for (std::size_t source = 0; source + 1 < right_input_; ++source)
        run = std::gcd(run, inputs_[source].shape[1].value());
    return run;
}

std::int64_t Contraction::left_width(std::int64_t limit) const {
    while (!is_multiple(left_run(), limit)) limit /= 2;
    for (std::size_t source = 0; source < right_input_; ++source) {
        const View view = left_view(source);
        limit = widest_vector(view.layout, view.groups, limit);
    }
    return limit;
}

std::int64_t Contraction::right_width(std::int64_t limit) const {
    const View view = right_view();
    return widest_vector(view.layout, view.groups, limit);
}

bool Contraction::is_left_contiguous() const {
    return std::ranges::all_of(axis_range(0, right_input_), [&](std::size_t source) {
        const View view = left_view(source);
        const std::vector<Run> runs = runs_of(view.layout, view.groups.back());
        return runs.empty() || runs[0].stride == 1;
    });
}

bool Contraction::has_unaligned_rows() const {
    constexpr double long_row = 32;
    if (problem_.is_provisional || problem_.operation.sums_per_result > 1 || problem_.output.blocking)
        return false;
    const Layout view = *problem_.output.reshaped(space_.shape);
    const std::vector<Run> runs = runs_of(view, space_.groups.back());
    return !runs.empty() && runs.back().stride == 1 && typical(runs.back().size) >= long_row &&
           !is_aligned(view, space_.groups, 4);
}

bool Contraction::reads_only(ElementType element) const {
    return inputs_[0].element == element && inputs_[right_input_].element == element;
}

std::optional<Dimension> Contraction::pitch_of(const View& view) {
    const std::vector<Run> rows = runs_of(view.layout, view.groups[1]);
    if (rows.empty()) return extent(view.layout.shape, view.groups[2]);
    if (rows.size() > 1 || !(rows[0].stride - 1).is_non_negative()) return {};
    return rows[0].stride;
}

void Contraction::pack_left(ElementType element) {
    for (Layout& source : std::span(inputs_).first(right_input_)) {
        const std::size_t rank = source.shape.size();
        source =
            Layout::dense({element, source.shape}, convolution_ ? channels_last(rank) : axis_range(0, rank));
    }
}

void Contraction::unify_sources() {
    const auto differs = [&](const Layout& source) { return source.element != inputs_[0].element; };
    if (std::ranges::any_of(std::span(inputs_).first(right_input_), differs)) pack_left();
}

Integers Contraction::right_order(bool depth_innermost) const {
    const std::size_t rank = inputs_[right_input_].shape.size();
    if (convolution_) return channels_last(rank);
    Integers order = axis_range(0, rank);
    if (rank > 1 && depth_innermost) std::swap(order[rank - 1], order[rank - 2]);
    return order;
}

void Contraction::pack_right() {
    Layout& right = inputs_[right_input_];
    right = Layout::dense({element_of(right_input_), right.shape}, right_order(true));
}

void Contraction::block_right(std::int64_t block, std::int64_t interleave) {
    Layout& right = inputs_[right_input_];
    const std::int64_t column_axis = convolution_ ? 0 : right.shape.size() - 1;
    right = Layout::dense({element_of(right_input_), right.shape}, right_order(true),
                          Layout::Blocking{column_axis, block, interleave});
}

void Contraction::align_operands(std::int64_t width) {
    const auto differs = [&](const Layout& layout) {
        return !is_integer() && layout.element != problem_.operation.precision;
    };
    if (left_width(width) < width || std::ranges::any_of(std::span(inputs_).first(right_input_), differs))
        pack_left();
    if (right_width(width) < width || differs(inputs_[right_input_])) pack_right();
}

std::optional<Declined> Contraction::align_to_chunks() {
    align_operands(chunk());
    if (left_width(chunk()) < chunk() || right_width(chunk()) < chunk())
        return Declined{"the channels, or the depth, are no multiple of 16 bytes"};
    return {};
}

double Contraction::reorder_seconds() const {
    const DeviceProfile& device = problem_.device;
    double seconds = 0;
    for (std::size_t input = 0; input <= right_input_; ++input)
        if (!problem_.packable[input] && inputs_[input] != problem_.inputs[input])
            seconds += reorder_launches * device.launch_seconds +
                       seconds_of_bytes(device, reorder_passes * typical(inputs_[input].bytes()));
    return seconds;
}

Shape Contraction::image_shape() const {
    Shape image = inputs_[0].shape;
    image[1] = inputs_[right_input_].shape[1] * convolution_->groups;
    for (Dimension& size : std::span(image).subspan(2)) size = size * problem_.operation.upsampling[0];
    return image;
}

void Contraction::define_image(KernelBuilder& builder) const {
    const Shape& weights = inputs_[right_input_].shape;
    include_window(builder, convolution_->window, image_shape(), weights,
                   problem_.operation.has_phases ? image_shape() : problem_.output.shape);

    std::string address;
    Dimension first_channel = 0;
    for (std::size_t source = 0; source < right_input_; ++source) {
        const std::string name = source == 0 ? "left" : fmt::format("left_{}", source);
        const View view = left_view(source);
        builder.read(name, source, view.layout, view.groups);
        const std::int64_t factor = problem_.operation.upsampling[source];
        const std::string place =
            factor == 1 ? "z, y, x"
                        : fmt::format("(index_t)((uindex_t)(z) / {0}), (index_t)((uindex_t)(y) / {0}), "
                                      "(index_t)((uindex_t)(x) / {0})",
                                      factor);
        const std::string found = fmt::format("{} + {}_AT(image, {}, (channel) - {})", name, upper_case(name),
                                              place, first_channel);
        first_channel = first_channel + view.layout.shape[1];
        address +=
            source + 1 < right_input_ ? fmt::format("(channel) < {} ? {} : ", first_channel, found) : found;
    }
    builder.include(ImageRowsParameters{.group_channels = weights[1].value(),
                                        .has_phases = problem_.operation.has_phases,
                                        .source_address = "(" + address + ")"});
}

void Contraction::define_operands(KernelBuilder& builder) const {
    if (problem_.is_provisional) builder.generalize();
    for (std::size_t input = 0; input <= right_input_; ++input) builder.demand(input, inputs_[input]);
    builder.include(ContractionParameters{.batches = batches,
                                          .rows = rows,
                                          .columns = columns,
                                          .depth = depth,
                                          .accumulator = is_integer() ? "i32" : "f32"});
    if (has_window_) {
        define_image(builder);
    } else {
        const View left = left_view(0);
        builder.read("left", 0, left.layout, left.groups);
        builder.include(
            MatrixRowsParameters{.left_depth_stride = left.layout.strides[left.groups.back()[0]]});
    }
    const View right = right_view();
    builder.read("right", right_input_, right.layout, right.groups);
}

void Contraction::define(KernelBuilder& builder, std::int64_t width) const {
    define_operands(builder);
    builder.epilogue(space_, width);
}

}  // namespace clarion
