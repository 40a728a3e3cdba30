// The family of kernels that make each output element on its own: pointwise and indexing.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <cmath>

namespace clarion {
namespace {

/// Numbers the elements in the output's memory order.
KernelPlan finish_elementwise(KernelBuilder& builder, const Problem& problem, std::int64_t width,
                              std::vector<std::string_view> files) {
    const Dimension elements = element_count(problem.output.shape);
    const std::int64_t items = usual_items(problem.device);
    builder.size("ELEMENTS", elements);
    builder.epilogue({problem.output.shape, {{}, {}, problem.output.order()}}, width);
    return builder.finish(std::move(files), items, ceil_divide(elements, items * width));
}

/// Packs a blocked layout, whose blocked axis needs an index of its own, by the way of the epilogue's rows.
KernelPlan plan_packing(const Problem& problem) {
    const Shape& shape = problem.output.shape;
    const std::int64_t axis = problem.output.blocking->axis;
    const std::int64_t items = usual_items(problem.device);
    KernelBuilder builder(problem, "pack");
    builder.size("ELEMENTS", element_count(shape));
    builder.size("COLUMNS", max(shape[axis], 1));
    builder.epilogue({shape, {{}, in_memory_order(problem.output, other_axes({axis}, shape.size())), {axis}}},
                     1);
    return builder.finish({"pack.cl"}, items, ceil_divide(element_count(shape), items));
}

/// Declares a tensor that is addressed by coordinates.
void read_strided(KernelBuilder& builder, const std::string& name, std::size_t input, const Layout& layout) {
    const std::string macro = upper_case(name);
    builder.read(name, input);
    builder.sizes(macro + "_SIZES", layout.shape);
    builder.sizes(macro + "_STRIDES", layout.strides);
    builder.size(macro + "_OFFSET", layout.offset);
    define_reader(builder, name, layout.element);
}

/// The fraction with the smallest denominator that rounds to `value`: what its author meant by 0.6.
std::pair<std::int64_t, std::int64_t> as_fraction(float value) {
    constexpr std::int64_t largest_denominator = 1 << 20;
    for (std::int64_t denominator = 1;; ++denominator) {
        const double numerator = std::max(1.0, std::round(static_cast<double>(value) * denominator));
        if (static_cast<float>(numerator / denominator) == value || denominator == largest_denominator)
            return {static_cast<std::int64_t>(numerator), denominator};
    }
}

/// An output coordinate x falls at (x * slope + shift) / divisor in the input.
struct CoordinateMap {
    Dimension slope = 1;
    Dimension shift = 0;
    Dimension divisor = 1;
};

CoordinateMap map_coordinates(const Resample& resample, std::size_t axis, const Dimension& input) {
    const Dimension& output = resample.shape[axis];
    Dimension above = output;
    Dimension below = input;
    if (!resample.scales.empty())
        std::tie(above, below) = as_fraction(resample.scales[axis]);
    else if (const Dimension ratio = floor_divide(output, max(input, 1)); ratio * input == output)
        std::tie(above, below) = std::pair(ratio, 1);
    if (input == output && above == below) return {};

    CoordinateMap mapped{2 * below, below - above, 2 * above};
    if (resample.coordinates == CoordinateMode::asymmetric) mapped.shift = 0;
    if (resample.coordinates == CoordinateMode::pytorch_half_pixel)
        mapped.shift = mapped.shift * min(output - 1, 1);
    if (resample.coordinates == CoordinateMode::align_corners)
        mapped = {2 * (input - 1), 0, 2 * max(output - 1, 1)};

    const Dimension half = floor_divide(mapped.divisor, 2);
    if (resample.interpolation == Interpolation::ceil) mapped.shift = mapped.shift + mapped.divisor - 1;
    if (resample.interpolation == Interpolation::round_half_up) mapped.shift = mapped.shift + half;
    if (resample.interpolation == Interpolation::round_half_down) mapped.shift = mapped.shift + half - 1;
    return mapped;
}

/// Defines what each indexing primitive needs, and gives the file with its `produce` function.
struct IndexingRules {
    KernelBuilder& builder;
    const Problem& problem;

    std::string_view operator()(const Pad& pad) const {
        read_strided(builder, "input", 0, problem.inputs[0]);
        builder.sizes("PADS_BEGIN", pad.pads_begin);
        builder.number("FILL", pad.value);
        return "indexing/pad.cl";
    }

    std::string_view operator()(const Gather& gather) const {
        Layout table = problem.inputs[0];
        if (problem.packable[0] && is_float(table.element) && problem.output.element == ElementType::f16)
            table = Layout::row_major({ElementType::f16, table.shape});
        builder.demand(0, table);
        read_strided(builder, "input", 0, table);
        read_strided(builder, "indices", 1, problem.inputs[1]);
        builder.constant("AXIS", gather.axis);
        builder.constant("INDEX_RANK", problem.inputs[1].shape.size());
        return "indexing/gather.cl";
    }

    std::string_view operator()(const Range& range) const {
        builder.size("START", range.start);
        builder.constant("STEP", range.step);
        return "indexing/range.cl";
    }

    std::string_view operator()(const Resample& resample) const {
        std::vector<CoordinateMap> maps;
        std::int64_t resized = 0;
        for (std::size_t axis = 0; axis < resample.shape.size(); ++axis) {
            maps.push_back(map_coordinates(resample, axis, problem.inputs[0].shape[axis]));
            if (maps.back().divisor != 1) resized |= 1 << axis;
        }
        read_strided(builder, "input", 0, problem.inputs[0]);
        builder.sizes("SLOPES", map(maps, std::mem_fn(&CoordinateMap::slope)));
        builder.sizes("SHIFTS", map(maps, std::mem_fn(&CoordinateMap::shift)));
        builder.sizes("DIVISORS", map(maps, std::mem_fn(&CoordinateMap::divisor)));
        builder.constant("RESIZED", resized);
        builder.constant("LINEAR", resample.interpolation == Interpolation::linear);
        return "indexing/resample.cl";
    }

    std::string_view operator()(const GridSample& sample) const {
        read_strided(builder, "input", 0, problem.inputs[0]);
        read_strided(builder, "grid", 1, problem.inputs[1]);
        builder.constant("TAPS", sample.filter == SampleFilter::cubic    ? 4
                                 : sample.filter == SampleFilter::linear ? 2
                                                                         : 1);
        builder.constant("ZEROS", sample.border == Border::zeros);
        builder.constant("REFLECT", sample.border == Border::reflection);
        builder.constant("ALIGN_CORNERS", sample.align_corners);
        return "indexing/grid_sample.cl";
    }

    std::string_view operator()(const RoiAlign& align) const {
        read_strided(builder, "input", 0, problem.inputs[0]);
        read_strided(builder, "boxes", 1, problem.inputs[1]);
        read_strided(builder, "places", 2, problem.inputs[2]);
        builder.number("SCALE", align.scale);
        builder.constant("SAMPLES", align.samples);
        builder.constant("HALF_PIXEL", align.half_pixel);
        builder.constant("MAXIMUM", align.maximum);
        return "indexing/roi_align.cl";
    }

    std::string_view operator()(const RoiPool& pool) const {
        (*this)(RoiAlign{.scale = pool.scale});
        return "indexing/roi_pool.cl";
    }

    std::string_view operator()(const WideMatMul& /*matmul*/) const {
        for (const std::size_t input : {0, 1}) {
            const Layout& matrix = problem.inputs[input];
            Shape batched = problem.output.shape;
            std::copy(matrix.shape.end() - 2, matrix.shape.end(), batched.end() - 2);
            read_strided(builder, input == 0 ? "left" : "right", input, matrix.broadcast(batched));
        }
        return "indexing/wide_matmul.cl";
    }

    std::string_view operator()(const Bitcast& bitcast) const {
        // A program's precision may have changed the width in which a float is stored.
        const ElementType stored = problem.inputs[0].element;
        if (size_of(stored) != size_of(bitcast.element))
            fail(ErrorCode::unsupported, "a bit cast to {} needs the model's own precision", bitcast.element);
        read_strided(builder, "input", 0, problem.inputs[0]);
        builder.define("REINTERPRET(offset)",
                       fmt::format("((global const {}*)input)[offset]", storage_type(bitcast.element)));
        builder.define("VALUE(stored)", is_float(bitcast.element)
                                            ? fmt::format("WIDEN({}, 1, stored)", bitcast.element)
                                            : "stored");
        return "indexing/bitcast.cl";
    }

    std::string_view operator()(const auto& other) const {
        fail(ErrorCode::unsupported, "{} is no indexing primitive", other.name);
    }
};

}  // namespace

void define_reader(KernelBuilder& builder, const std::string& name, ElementType element) {
    builder.define(fmt::format("READ_{}(offset)", upper_case(name)),
                   is_float(element) ? fmt::format("LOAD({}, 1, {} + (offset))", element, name)
                                     : name + "[offset]");
}

Answer pointwise(const Problem& problem) {
    const std::int64_t width = widest_vector(problem.output, {problem.output.order()}, usual_width(problem));
    return std::vector<Offer>{{fmt::format("width={}", width), memory_seconds(problem), [&problem, width] {
                                   if (problem.output.blocking) return plan_packing(problem);
                                   KernelBuilder builder(problem, "pointwise");
                                   return finish_elementwise(builder, problem, width, {"pointwise.cl"});
                               }}};
}

Answer indexing(const Problem& problem) {
    const Layout& output = problem.output;
    const Integers order = output.order();
    std::int64_t width = order.empty() ? 1 : usual_width(problem);
    const Integers inner(order.end() - std::min<std::size_t>(order.size(), 2), order.end());
    while (width > 1 && !is_multiple(extent(output.shape, inner), width)) width /= 2;

    const auto plan = [&problem, &output, order, width] {
        KernelBuilder builder(problem, "indexing");
        builder.constant("RANK", order.size());
        builder.constant("CARRIES", width > 1 && !is_multiple(output.shape[order.back()], width));
        builder.define("SCALAR", scalar_type(problem.operation.epilogue.front().element));
        std::string axes;
        for (const std::int64_t axis : order) axes += fmt::format("{}, ", axis);
        builder.define("OUTPUT_ORDER", "{" + axes + "0}");
        builder.sizes("OUTPUT_SIZES", output.shape);
        const std::string_view file =
            std::visit(IndexingRules{builder, problem}, problem.operation.primitive);
        return finish_elementwise(builder, problem, width, {file, "indexing/indexing.cl"});
    };
    return std::vector<Offer>{{fmt::format("width={}", width), memory_seconds(problem), plan}};
}

}  // namespace clarion
