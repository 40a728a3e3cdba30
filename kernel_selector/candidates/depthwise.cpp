// Convolutions whose filters each read one channel.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/window.hpp"

#include <array>
#include <bit>
#include <numeric>

namespace clarion {
namespace {

struct DepthwiseParameters {
    Size images, channels;
    Literal multiplier, read_width, row_taps, block_y, block_x, is_integer;

    static constexpr std::string_view file = "window/depthwise.cl";
    static void fields(auto& self, auto&& field) {
        field("IMAGES", self.images);
        field("CHANNELS", self.channels);
        field("MULTIPLIER", self.multiplier);
        field("READ_WIDTH", self.read_width);
        field("ROW_TAPS", self.row_taps);
        field("BLOCK_Y", self.block_y);
        field("BLOCK_X", self.block_x);
        field("IS_INTEGER", self.is_integer);
    }
};

/// What an item can keep in a GPU's registers: the inputs of one line, and its sums.
constexpr std::int64_t longest_window_row = 32;
constexpr std::int64_t most_sums = 32;
/// The inputs of each part of a longer line.
constexpr std::int64_t row_part = 8;

struct Block {
    std::int64_t down;
    std::int64_t across;
    std::int64_t width;
};

/// A problem's filters, as kernels/window/depthwise.cl takes them.
struct Filters {
    explicit Filters(const Problem& problem)
        : Filters(std::get<Convolution>(problem.operation.primitive), problem.inputs[1].shape) {}

    Filters(const Convolution& convolution, const Shape& shape)
        : window(convolution.window),
          multiplier(shape[0].value() / convolution.groups),
          taps(extent(shape, axis_range(1, shape.size())).value()),
          taps_y(shape.end()[-2].value()),
          taps_x(shape.back().value()),
          stride_y(shape.size() > 3 ? window.strides.end()[-2] : 1),
          row_taps(taps_x * window.dilations.back() <= longest_window_row
                       ? taps_x
                       : std::max<std::int64_t>(row_part / window.dilations.back(), 1)) {}

    std::int64_t parts() const { return taps / (taps_y * taps_x) * ceil_divide(taps_x, row_taps); }

    const Window& window;
    std::int64_t multiplier, taps, taps_y, taps_x, stride_y, row_taps;
};

Dimension items_of(Shape output, const Block& block) {
    if (output.size() > 3) output.end()[-2] = ceil_divide(output.end()[-2], block.down);
    output.back() = ceil_divide(output.back(), block.across);
    output[1] = floor_divide(output[1], block.width);
    return element_count(output);
}

/// The filters of a vector must be all those of some inputs, or some of one.
std::int64_t widest_of(const Problem& problem, std::int64_t multiplier) {
    const Layout& input = problem.inputs[0];
    const std::int64_t usual = usual_width(problem);
    if (!std::has_single_bit<std::uint64_t>(multiplier)) return std::gcd(usual, multiplier);
    return std::min(usual, multiplier * widest_vector(input, image_groups(input.shape.size()), usual));
}

KernelPlan plan_depthwise(const Problem& problem, const Block& block) {
    const Filters filters(problem);
    const Layout& input = problem.inputs[0];
    const Shape& output = problem.output.shape;
    const Layout weights = depthwise_weights(problem);

    KernelBuilder builder(problem, "depthwise");
    builder.spare_builds();
    builder.demand(1, weights);
    builder.read("input", 0, input, image_groups(output.size()));
    builder.read("weights", 1, weights, {axis_range(1, output.size()), {0}});
    include_window(builder, filters.window, input.shape, weights.shape, output);
    builder.include(DepthwiseParameters{.images = output[0],
                                        .channels = output[1],
                                        .multiplier = filters.multiplier,
                                        .read_width = ceil_divide(block.width, filters.multiplier),
                                        .row_taps = filters.row_taps,
                                        .block_y = block.down,
                                        .block_x = block.across,
                                        .is_integer = is_byte(input.element)});
    builder.epilogue(pixels_by_channels(problem.output), block.width);
    const std::int64_t items = usual_items(problem.device);
    KernelPlan plan = builder.finish(items, ceil_divide(items_of(output, block), items));
    plan.operations = 2 * element_count(output) * filters.taps;
    return plan;
}

double estimate_depthwise(const Problem& problem, const Block& block) {
    const Filters filters(problem);
    const double lines = (block.down - 1) * filters.stride_y + filters.taps_y;
    const double line_loads = (block.across - 1) * filters.window.strides.back() + filters.row_taps;
    const double loads = filters.parts() * lines * line_loads + filters.taps;
    const double products = block.down * block.across * filters.taps;
    const double items = typical(items_of(problem.output.shape, block));

    // Counted roughly: a load's address and bounds, and an item's coordinates and epilogue.
    constexpr double instructions_per_load = 6;
    constexpr double instructions_per_item = 60;
    // A stage of a megakernel has too few warps to hide the latency of their instructions. Fitted.
    constexpr double stage_cycles_per_instruction = 4;
    const double instructions = (products + loads) * (problem.device.is_cpu ? 1 : block.width) +
                                instructions_per_load * loads + instructions_per_item;
    const double one_item = seconds_of_cycles(
        problem.device, instructions * (problem.in_megakernel ? stage_cycles_per_instruction : 1));
    return memory_seconds(problem) +
           std::max(one_item, seconds_of_operations(problem.device, 2 * items * instructions));
}

bool reads_single_channels(const Problem& problem) {
    return problem.operation.upsampling == Integers{1} && problem.inputs[1].shape[1] == 1;
}

}  // namespace

bool is_depthwise(const Problem& problem) {
    return reads_single_channels(problem) && Filters(problem).multiplier == 1;
}

Layout depthwise_weights(const Problem& problem) {
    const Layout& filters = problem.inputs[1];
    Integers order = axis_range(1, filters.shape.size());
    order.push_back(0);
    const bool is_integer = is_byte(problem.inputs[0].element);
    return Layout::dense({is_integer ? filters.element : problem.operation.precision, filters.shape}, order);
}

Answer depthwise(const Problem& problem) {
    // Many filters over an image of one channel are a matrix.
    if (!reads_single_channels(problem) || (problem.inputs[0].shape[1] == 1 && !is_depthwise(problem)))
        return Declined{"the convolution is not depthwise"};
    const Filters filters(problem);
    if (is_byte(problem.inputs[0].element) && filters.taps > exact_byte_products)
        return Declined{"the sums of so many products of bytes would not be exact"};

    const std::int64_t widest = widest_of(problem, filters.multiplier);
    constexpr std::array<std::pair<int, int>, 7> blocks{
        {{1, 1}, {1, 2}, {1, 4}, {2, 2}, {2, 4}, {1, 7}, {2, 7}}};
    const bool is_tall = filters.taps_y > 3;
    const bool may_go_down = problem.output.shape.size() > 3 && filters.row_taps == filters.taps_x;
    std::vector<Offer> offers;
    const auto offer = [&](const Block& block) {
        if ((block.across > 1 && filters.window.strides.back() > 4) || (block.down > 1 && !may_go_down))
            return;
        offers.push_back({fmt::format("block={}x{} width={}", block.down, block.across, block.width),
                          estimate_depthwise(problem, block),
                          [&problem, block] { return plan_depthwise(problem, block); }});
    };
    if (problem.is_provisional) {
        offer({1, 1, widest});
        return offers;
    }
    for (std::int64_t width = widest; width >= std::max<std::int64_t>(widest / 2, 1); width /= 2) {
        for (const auto& [down, across] : blocks) {
            const bool unrolls_far = down > 1 && is_tall;
            const bool spills = !problem.device.is_cpu && down * across * width > most_sums;
            if (!unrolls_far && !spills) offer({down, across, width});
        }
    }
    // With only two channels, two lines of a large window are still short enough to unroll.
    if (is_tall && filters.taps_y <= 7 && filters.taps_x <= 7 && widest >= 2 && !problem.device.is_cpu)
        offer({2, 7, 2});
    return offers;
}

}  // namespace clarion
