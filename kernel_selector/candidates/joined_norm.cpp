#include "kernel_selector/candidates/joined_norm.hpp"

#include "core/element_type.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

struct NormalizedResultsParameters {
    Code product_type;
    Literal keeps_middle, centers, team_groups, first_mailbox;
    Number epsilon;

    static constexpr std::string_view file = "tensor_core/normalized_results.cl";
    static void fields(auto& self, auto&& field) {
        field("PRODUCT_TYPE", self.product_type);
        field("KEEPS_MIDDLE", self.keeps_middle);
        field("CENTERS", self.centers);
        field("TEAM_GROUPS", self.team_groups);
        field("FIRST_MAILBOX", self.first_mailbox);
        field("EPSILON", self.epsilon);
    }
};

constexpr std::int64_t width = 8;
/// Each lane holds a quarter of a row's letters in registers.
constexpr std::int64_t largest_team = 16;
constexpr std::int64_t mailboxes_per_group = 8;

/// In cycles of one compute unit. These are assumed, not fitted.
namespace cost {
constexpr double moments = 2;
constexpr double middle = 3;
constexpr double exchange = 1000;
}  // namespace cost

}  // namespace

std::optional<Declined> JoinedNorm::check(const Problem& joined) {
    const Problem& product = joined.layers[0];
    const Shape& shape = product.output.shape;
    if (!is_half(product.operation.precision) || product.operation.sums_per_result != 1 ||
        !is_float(product.output.element) || product.inputs[0].shape.size() < 2 ||
        product.inputs[1].shape.size() < 2)
        return Declined{"a norm follows only a plain product of matrices in f16 or bf16"};
    if (norm_of(joined.layers[1])->axes != Integers{std::ssize(shape) - 1} || !shape.back().is_constant() ||
        shape.back() == 0)
        return Declined{"the norm is not over rows of a constant length"};
    const Grouping groups = Contraction(product).space().groups;
    if (!is_aligned(product.output, groups, width) || !is_aligned(joined.output, groups, width))
        return Declined{"the rows of a result are not aligned"};
    return {};
}

// NVIDIA's cards start the groups of all launches in their order. So at most one team waits for room, and
// those that it waits for need nothing more to end.
bool JoinedNorm::fits() const {
    const DeviceProfile& device = joined_.device;
    const std::int64_t most = device.groups_may_wait ? std::min(largest_team, device.compute_units) : 1;
    return columns() % tiling_.columns == 0 && team_groups() <= most;
}

double JoinedNorm::result_cycles() const {
    return cost::moments + epilogue_cycles(joined_.layers[1]) +
           (joined_.further_outputs.empty() ? 0 : cost::middle);
}

double JoinedNorm::exchange_cycles() const { return team_groups() > 1 ? cost::exchange : 0; }

std::int64_t JoinedNorm::counters() const {
    // Two sets of letters of two words, and a sector for the number of exchanges.
    const std::int64_t mailbox = 2 * 2 * tiling_.rows / tiling_.warps_down + 8;
    return team_groups() > 1 ? joined_.device.compute_units * mailboxes_per_group * mailbox : 0;
}

void JoinedNorm::define(KernelBuilder& builder, const ResultSpace& space) const {
    if (!joined_.further_outputs.empty()) builder.write("middle", 1, space.groups);
    builder.epilogue(space, width);
    builder.inner_epilogue("product", 0, space, width);
}

void JoinedNorm::include(KernelBuilder& builder, std::int64_t first_counter) const {
    const Problem& norm = joined_.layers[1];
    builder.include("patience.cl");
    builder.include(
        NormalizedResultsParameters{.product_type = storage_type(norm.inputs[0].element),
                                    .keeps_middle = !joined_.further_outputs.empty(),
                                    .centers = std::holds_alternative<Normalize>(norm.operation.primitive),
                                    .team_groups = team_groups(),
                                    .first_mailbox = first_counter,
                                    .epsilon = norm_of(norm)->epsilon});
}

}  // namespace clarion
