// The kernels that make each output element from its coordinates.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/elements.hpp"

#include <cmath>

namespace clarion {
namespace {

struct IndexingParameters {
    Sizes output_sizes;
    Code output_order, scalar, values, read_run;
    Literal rank, carries, is_float, makes_runs;

    static constexpr std::string_view file = "indexing/indexing.cl";
    static void fields(auto& self, auto&& field) {
        field("OUTPUT_SIZES", self.output_sizes);
        field("OUTPUT_ORDER", self.output_order);
        field("SCALAR", self.scalar);
        field("VALUES", self.values);
        field("READ_RUN(offset)", self.read_run);
        field("RANK", self.rank);
        field("CARRIES", self.carries);
        field("IS_FLOAT", self.is_float);
        field("MAKES_RUNS", self.makes_runs);
    }
};

struct PadParameters {
    Sizes pads_begin;
    Number fill;

    static constexpr std::string_view file = "indexing/pad.cl";
    static void fields(auto& self, auto&& field) {
        field("PADS_BEGIN", self.pads_begin);
        field("FILL", self.fill);
    }
};

struct GatherParameters {
    Literal axis, index_rank;

    static constexpr std::string_view file = "indexing/gather.cl";
    static void fields(auto& self, auto&& field) {
        field("AXIS", self.axis);
        field("INDEX_RANK", self.index_rank);
    }
};

struct RangeParameters {
    Size start;
    Literal step;

    static constexpr std::string_view file = "indexing/range.cl";
    static void fields(auto& self, auto&& field) {
        field("START", self.start);
        field("STEP", self.step);
    }
};

struct ResampleParameters {
    Sizes slopes, shifts, divisors;
    Literal resized, linear;

    static constexpr std::string_view file = "indexing/resample.cl";
    static void fields(auto& self, auto&& field) {
        field("SLOPES", self.slopes);
        field("SHIFTS", self.shifts);
        field("DIVISORS", self.divisors);
        field("RESIZED", self.resized);
        field("LINEAR", self.linear);
    }
};

struct GridSampleParameters {
    Literal taps, zeros, reflect, align_corners;

    static constexpr std::string_view file = "indexing/grid_sample.cl";
    static void fields(auto& self, auto&& field) {
        field("TAPS", self.taps);
        field("ZEROS", self.zeros);
        field("REFLECT", self.reflect);
        field("ALIGN_CORNERS", self.align_corners);
    }
};

struct RoiAlignParameters {
    Number scale;
    Literal samples, half_pixel, maximum;

    static constexpr std::string_view file = "indexing/roi_align.cl";
    static void fields(auto& self, auto&& field) {
        field("SCALE", self.scale);
        field("SAMPLES", self.samples);
        field("HALF_PIXEL", self.half_pixel);
        field("MAXIMUM", self.maximum);
    }
};

struct RoiPoolParameters {
    Number scale;

    static constexpr std::string_view file = "indexing/roi_pool.cl";
    static void fields(auto& self, auto&& field) { field("SCALE", self.scale); }
};

struct BitcastParameters {
    Code reinterpret, value;

    static constexpr std::string_view file = "indexing/bitcast.cl";
    static void fields(auto& self, auto&& field) {
        field("REINTERPRET(offset)", self.reinterpret);
        field("VALUE(stored)", self.value);
    }
};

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

/// As the kernel reads it. A constant table is stored in the type of what is gathered from it, and an image
/// that is sampled has its channels last if the result has.
Layout first_input(const Problem& problem) {
    const Layout& input = problem.inputs[0];
    const Primitive& primitive = problem.operation.primitive;
    if (std::holds_alternative<Gather>(primitive) && problem.packable[0] && is_float(input.element) &&
        is_half(problem.output.element))
        return Layout::row_major({problem.output.element, input.shape});
    const bool samples = std::holds_alternative<GridSample>(primitive) ||
                         std::holds_alternative<RoiAlign>(primitive) ||
                         std::holds_alternative<RoiPool>(primitive);
    if (samples && is_multiple(input.shape[1], 8) && problem.output.order().back() == 1 &&
        input.order().back() != 1)
        return Layout::dense(input.type(), channels_last(input.shape.size()));
    return input;
}

/// The axis of the first input that an axis of the output repeats as it is, if there is one.
std::optional<std::int64_t> passed_axis(const Problem& problem, std::int64_t axis) {
    using Found = std::optional<std::int64_t>;
    const auto same_if = [&](bool is_passed) { return is_passed ? Found(axis) : std::nullopt; };
    return std::visit(
        Overloaded{[&](const Gather& gather) {
                       const std::int64_t indices = std::ssize(problem.inputs[1].shape);
                       return axis >= gather.axis + indices ? Found(axis - indices + 1)
                                                            : same_if(axis < gather.axis);
                   },
                   [&](const Resample& resample) {
                       return same_if(
                           map_coordinates(resample, axis, problem.inputs[0].shape[axis]).divisor == 1);
                   },
                   [&](const GridSample&) { return same_if(axis == 1); },
                   [&](const RoiAlign&) { return same_if(axis == 1); },
                   [&](const RoiPool&) { return same_if(axis == 1); }, [](const auto&) { return Found(); }},
        problem.operation.primitive);
}

/// The neighbours along the output's innermost axis that can be read as one vector, up to `limit`.
std::int64_t longest_run(const Problem& problem, std::int64_t limit) {
    if (limit == 1) return 1;
    const std::int64_t inner = problem.output.order().back();
    // A padded axis passes too, in vectors that lie wholly on one side of each edge.
    const Pad* const pad = std::get_if<Pad>(&problem.operation.primitive);
    while (pad && !(is_multiple(pad->pads_begin[inner], limit) && is_multiple(pad->pads_end[inner], limit)))
        limit /= 2;
    const auto axis = pad ? inner : passed_axis(problem, inner);
    if (!axis) return 1;
    const Layout input = first_input(problem);
    Grouping groups =
        map(other_axes({*axis}, input.shape.size()), [](std::int64_t other) { return Integers{other}; });
    groups.push_back({*axis});
    return widest_vector(input, groups, limit);
}

/// Declares the inputs of each indexing primitive, and includes the file with its `produce` function.
struct IndexingRules {
    KernelBuilder& builder;
    const Problem& problem;

    void read_inputs(const std::vector<std::string>& names) const {
        for (std::size_t input = 0; input < names.size(); ++input) {
            const Layout layout = input == 0 ? first_input(problem) : problem.inputs[input];
            builder.demand(input, layout);
            builder.read_strided(names[input], input, layout);
        }
    }

    void operator()(const Pad& pad) const {
        read_inputs({"input"});
        builder.include(PadParameters{.pads_begin = pad.pads_begin, .fill = pad.value});
    }

    void operator()(const Gather& gather) const {
        read_inputs({"input", "indices"});
        builder.include(GatherParameters{.axis = gather.axis, .index_rank = problem.inputs[1].shape.size()});
    }

    void operator()(const Range& range) const {
        builder.include(RangeParameters{.start = range.start, .step = range.step});
    }

    void operator()(const Resample& resample) const {
        std::vector<CoordinateMap> maps;
        std::int64_t resized = 0;
        for (std::size_t axis = 0; axis < resample.shape.size(); ++axis) {
            maps.push_back(map_coordinates(resample, axis, problem.inputs[0].shape[axis]));
            if (maps.back().divisor != 1) resized |= 1 << axis;
        }
        read_inputs({"input"});
        builder.include(ResampleParameters{.slopes = map(maps, std::mem_fn(&CoordinateMap::slope)),
                                           .shifts = map(maps, std::mem_fn(&CoordinateMap::shift)),
                                           .divisors = map(maps, std::mem_fn(&CoordinateMap::divisor)),
                                           .resized = resized,
                                           .linear = resample.interpolation == Interpolation::linear});
    }

    void operator()(const GridSample& sample) const {
        const int taps = sample.filter == SampleFilter::cubic    ? 4
                         : sample.filter == SampleFilter::linear ? 2
                                                                 : 1;
        read_inputs({"input", "grid"});
        builder.include(GridSampleParameters{.taps = taps,
                                             .zeros = sample.border == Border::zeros,
                                             .reflect = sample.border == Border::reflection,
                                             .align_corners = sample.align_corners});
    }

    void operator()(const RoiAlign& align) const {
        read_inputs({"input", "boxes", "places"});
        builder.include(RoiAlignParameters{.scale = align.scale,
                                           .samples = align.samples,
                                           .half_pixel = align.half_pixel,
                                           .maximum = align.maximum});
    }

    void operator()(const RoiPool& pool) const {
        read_inputs({"input", "boxes", "places"});
        builder.include(RoiPoolParameters{.scale = pool.scale});
    }

    void operator()(const WideMatMul& /*matmul*/) const {
        for (const std::size_t input : {0, 1}) {
            const Layout& matrix = problem.inputs[input];
            Shape batched = problem.output.shape;
            std::copy(matrix.shape.end() - 2, matrix.shape.end(), batched.end() - 2);
            builder.read_strided(input == 0 ? "left" : "right", input, matrix.broadcast(batched));
        }
        builder.include("indexing/wide_matmul.cl");
    }

    void operator()(const Bitcast& bitcast) const {
        // A program's precision may have changed the width in which a float is stored.
        const ElementType stored = problem.inputs[0].element;
        if (size_of(stored) != size_of(bitcast.element))
            fail(ErrorCode::unsupported, "a bit cast to {} needs the model's own precision", bitcast.element);
        read_inputs({"input"});
        builder.include(BitcastParameters{
            .reinterpret = fmt::format("((global const {}*)input)[offset]", storage_type(bitcast.element)),
            .value =
                is_float(bitcast.element) ? fmt::format("WIDEN({}, 1, stored)", bitcast.element) : "stored"});
    }

    void operator()(const auto& other) const {
        fail(ErrorCode::unsupported, "{} is no indexing primitive", other.name);
    }
};

}  // namespace

Answer indexing(const Problem& problem) {
    const Layout& output = problem.output;
    const Integers order = output.order();
    std::int64_t width = order.empty() ? 1 : usual_width(problem);
    const Integers inner(order.end() - std::min<std::size_t>(order.size(), 2), order.end());
    while (width > 1 && !is_multiple(extent(output.shape, inner), width)) width /= 2;

    const std::int64_t run = longest_run(problem, width);
    const bool makes_runs = run > 1 && run >= width / 2;
    if (makes_runs) width = run;

    const auto plan = [&problem, &output, order, width, makes_runs] {
        const ElementType produced = problem.operation.epilogue.front().element;
        const std::string scalar = scalar_type(produced);
        const std::string vector =
            fmt::format("{}x{}", is_float(produced) ? ElementType::f32 : produced, width);
        const std::string load = is_float(produced) ? "LOAD" : "STORED";
        KernelBuilder builder(problem, "indexing");
        std::visit(IndexingRules{builder, problem}, problem.operation.primitive);
        std::string axes;
        for (const std::int64_t axis : order) axes += fmt::format("{}, ", axis);
        const Elements elements(problem, width, std::holds_alternative<Pad>(problem.operation.primitive));
        elements.include(builder);
        builder.include(IndexingParameters{
            .output_sizes = output.shape,
            .output_order = "{" + axes + "0}",
            .scalar = scalar,
            .values = makes_runs ? vector : scalar,
            .read_run = makes_runs ? load + "(INPUT_TYPE, WIDTH, input + (offset))" : "READ_INPUT(offset)",
            .rank = order.size(),
            .carries = width > 1 && !is_multiple(output.shape[order.back()], width),
            .is_float = is_float(produced),
            .makes_runs = makes_runs});
        return elements.finish(builder);
    };
    const bool multiplies = std::holds_alternative<WideMatMul>(problem.operation.primitive);
    const double seconds = multiplies ? streaming_seconds(problem, typical(element_count(output.shape)),
                                                          typical(problem.inputs[0].shape.back()))
                                      : memory_seconds(problem);
    return std::vector<Offer>{{fmt::format("width={}", width), seconds, plan}};
}

}  // namespace clarion
