// The offer for kernels/attention/map_mask.cl.

#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/megakernel_source.hpp"

namespace clarion {
namespace {

struct MapMaskParameters {
    Size rows, keys;
    Literal mask_width;

    static constexpr std::string_view file = "attention/map_mask.cl";
    static void fields(auto& self, auto&& field) {
        field("ROWS", self.rows);
        field("KEYS", self.keys);
        field("MASK_WIDTH", self.mask_width);
    }
};

constexpr std::int64_t warp_items = 32;
/// That a lane waits for, one after the other.
constexpr double loads = 3;

}  // namespace

Answer mask_map(const Problem& problem) {
    const Layout& mask = problem.inputs[0];
    const std::int64_t last = std::ssize(mask.shape) - 1;
    const Grouping groups{axis_range(0, last), {last}};
    const Dimension rows = extent(mask.shape, groups[0]);
    const auto plan = [=, &problem] {
        KernelBuilder builder(problem, "mask_map");
        builder.read("mask", 0, mask, groups);
        builder.epilogue({problem.output.shape, {{}, groups[0], groups[1]}}, 1);
        builder.include("tensor_core/copy_ptx.cl");
        builder.include("attention/step_map.cl");
        builder.include(
            MapMaskParameters{.rows = rows,
                              .keys = mask.shape.back(),
                              .mask_width = widest_vector(mask, groups, 16 / size_of(mask.element))});
        return builder.finish(megakernel_items, ceil_divide(rows, megakernel_items / warp_items));
    };
    return std::vector<Offer>{{"", streaming_seconds(problem, typical(rows) * warp_items, loads), plan}};
}

}  // namespace clarion
