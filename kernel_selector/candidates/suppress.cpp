// The offer for kernels/irregular/suppress.cl.

#include "kernel_selector/candidates/candidates.hpp"

#include <bit>

namespace clarion {
namespace {

struct SuppressParameters {
    Size count;

    static constexpr std::string_view file = "irregular/suppress.cl";
    static void fields(auto& self, auto&& field) { field("COUNT", self.count); }
};

KernelPlan plan_suppress(const Problem& problem) {
    const Shape& shape = problem.output.shape;
    const std::int64_t last = std::ssize(shape) - 1;
    const Integers lists = axis_range(0, last);
    KernelBuilder builder(problem, "suppress");
    const std::array<std::pair<std::string, Grouping>, 4> inputs{{{"boxes", {lists, {last}, {last + 1}}},
                                                                  {"candidates", {lists, {last}}},
                                                                  {"threshold", {{}}},
                                                                  {"limit", {{}}}}};
    for (std::size_t input = 0; input < inputs.size(); ++input) {
        builder.read(inputs.at(input).first, input, problem.inputs[input], inputs.at(input).second);
    }
    builder.include(SuppressParameters{.count = shape.back()});
    builder.share_partials(4 * element_count(shape));
    builder.epilogue({shape, {{}, lists, {last}}}, 1);
    // Long lists that leave compute units idle get all the items that a group can have.
    const DeviceProfile& device = problem.device;
    const bool is_crowded = typical(extent(shape, lists)) > 2 * device.compute_units ||
                            (shape.back().is_constant() && shape.back().value() < 512);
    const std::int64_t items =
        device.is_cpu ? 1
        : is_crowded  ? usual_items(device)
                      : std::min<std::int64_t>(std::bit_floor<std::uint64_t>(device.max_items), 1024);
    return builder.finish(items, extent(shape, lists), 4 * items);
}

}  // namespace

Answer suppress(const Problem& problem) {
    return std::vector<Offer>{{"", memory_seconds(problem), [&problem] { return plan_suppress(problem); }}};
}

}  // namespace clarion
