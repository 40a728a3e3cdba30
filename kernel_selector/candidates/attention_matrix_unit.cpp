// The offers for kernels/matrix_unit/attention.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/attention.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/matrix_unit.hpp"

namespace clarion {
namespace {

struct TileParameters {
    Literal sharers, column_fragments;

    static constexpr std::string_view file = "matrix_unit/attention.cl";
    static void fields(auto& self, auto&& field) {
        field("SHARERS", self.sharers);
        field("COLUMN_FRAGMENTS", self.column_fragments);
    }
};

constexpr std::int64_t step_keys = 64;

struct Tiling {
    std::int64_t rows;
    std::int64_t items;

    std::int64_t sharers() const { return items / rows; }
};

constexpr auto tilings = std::to_array<Tiling>({{64, 256}, {32, 128}, {32, 256}});

struct Method {
    MatrixUnit unit;
    Tiling tiling;
    AttentionSizes sizes;

    std::int64_t padded_depth = round_up(sizes.depth.value(), 16);
    std::int64_t padded_columns = round_up(sizes.columns.value(), tiling.sharers() * unit.own_sums());
    std::int64_t item_sums = padded_columns / tiling.sharers();

    Dimension tiles() const { return sizes.heads * ceil_divide(sizes.queries, tiling.rows); }
    std::int64_t local_bytes() const {
        const std::int64_t depth_pitch = 2 * padded_depth + 16;
        const std::int64_t keys_pitch = 2 * step_keys + 16;
        return 4 * tiling.items + tiling.rows * (depth_pitch + keys_pitch) +
               std::max(step_keys * depth_pitch, padded_columns * keys_pitch);
    }
};

double estimate(const DeviceProfile& device, const Method& method) {
    // Copying a step's keys and values is taken to cost as much as so many more rows.
    constexpr double copy_rows = 32;
    constexpr double softmax_operations = 20;
    constexpr double loads_in_a_step = 2;

    const double scores = (method.tiling.rows + copy_rows) * step_keys;
    const double step_seconds =
        multiply_seconds(device, method.unit, scores, 2 * (method.padded_depth + method.padded_columns), 1,
                         method.item_sums / method.unit.own_sums()) +
        seconds_of_operations(device, softmax_operations * scores * device.compute_units);
    return typical(ceil_divide(method.sizes.keys, step_keys)) *
           (groups_per_unit(device, method.tiles()) * step_seconds +
            loads_in_a_step * device.latency_seconds);
}

KernelPlan plan(const Problem& problem, const Method& method) {
    const ElementType element = problem.operation.precision;
    KernelBuilder builder(problem, "attention_matrix_unit");
    define_attention(builder, problem, inputs_for_fragments(problem), method.unit.own_sums());
    include_unit(builder, method.unit, element, element);
    builder.include(TileParameters{.sharers = method.tiling.sharers(),
                                   .column_fragments = method.item_sums / method.unit.own_sums()});
    KernelPlan result = builder.finish(method.tiling.items, method.tiles(), method.local_bytes());
    result.operations = method.sizes.operations();
    return result;
}

}  // namespace

Answer attention_matrix_unit(const Problem& problem) {
    const auto found = matrix_unit_for(problem);
    if (const auto* declined = std::get_if<Declined>(&found)) return *declined;
    const AttentionSizes sizes(problem);
    for (const Dimension& size : {sizes.depth, sizes.columns})
        if (!problem.specialize || !size.is_constant() || size == 0 || !is_multiple(size, 8))
            return Declined{"the sizes of a head are no constant multiples of 8"};

    std::vector<Offer> offers;
    for (const Tiling& tiling : tilings) {
        const Method method{std::get<MatrixUnit>(found), tiling, sizes};
        if (method.item_sums > problem.device.item_sums || tiling.items > problem.device.max_items ||
            method.local_bytes() > problem.device.local_bytes)
            continue;
        offers.push_back({fmt::format("rows={} items={}", tiling.rows, tiling.items),
                          estimate(problem.device, method),
                          [&problem, method] { return plan(problem, method); }});
    }
    if (offers.empty()) return Declined{"no tile fits the device's registers, work-groups and local memory"};
    return offers;
}

}  // namespace clarion
