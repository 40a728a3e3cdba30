// Offers for kernels/recurrent/one_group.cl.

#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/recurrence.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <numeric>

namespace clarion {
namespace {

struct OneGroupParameters {
    Literal row_width, shares, holds_products;

    static constexpr std::string_view file = "recurrent/one_group.cl";
    static void fields(auto& self, auto&& field) {
        field("ROW_WIDTH", self.row_width);
        field("SHARES", self.shares);
        field("HOLDS_PRODUCTS", self.holds_products);
    }
};

/// Of one compute unit.
constexpr double activation_cycles = 1000;
constexpr double cached_bytes_per_cycle = 60;

/// How one group divides a step's products.
struct Division {
    Division(const Recurrence& recurrence, std::int64_t state_bytes) {
        constexpr std::int64_t most_items = 1024;
        constexpr std::int64_t fewest_columns = 8;
        const DeviceProfile& device = recurrence.problem.device;
        const std::int64_t rows = recurrence.rows;
        row_width = std::gcd(recurrence.hidden, device.is_cpu ? 16 : 16 / recurrence.weight_bytes);
        const std::int64_t vectors = std::max<std::int64_t>(rows / row_width, 1);
        const std::int64_t limit = device.is_cpu ? 1 : std::min(most_items, device.max_items);
        const std::int64_t room = (device.local_bytes - state_bytes) / std::max<std::int64_t>(4 * rows, 1);
        shares =
            std::max<std::int64_t>(std::min({limit / vectors, recurrence.hidden / fewest_columns, room}), 1);
        const std::int64_t fewest_items = recurrence.problem.in_megakernel ? megakernel_items : 1;
        items = std::min(std::max(round_up(vectors * shares, 32), fewest_items), limit);
        product_bytes = room > 0 ? 4 * rows * shares : 0;
    }

    std::int64_t row_width, shares, items;
    /// 0 if they do not fit in local memory.
    std::int64_t product_bytes;
};

}  // namespace

Answer recurrent(const Problem& problem) {
    const Recurrence recurrence(problem);
    const std::int64_t state_bytes = 2 * recurrence.hidden * 4;
    if (state_bytes > problem.device.local_bytes) return Declined{"the state does not fit in local memory"};
    const Dimension groups = recurrence.sequences * recurrence.directions;
    const auto plan = [recurrence, state_bytes, groups] {
        const Division division(recurrence, state_bytes);
        KernelBuilder builder(recurrence.problem, "recurrent");
        recurrence.define(builder, {1, 0});
        builder.include(OneGroupParameters{.row_width = division.row_width,
                                           .shares = division.shares,
                                           .holds_products = division.product_bytes > 0});
        if (division.product_bytes == 0) builder.share_partials(groups * recurrence.rows);
        return recurrence.finish(builder, division.items, groups, state_bytes + division.product_bytes);
    };
    const double reading =
        recurrence.rows * recurrence.hidden * recurrence.weight_bytes / cached_bytes_per_cycle;
    return std::vector{
        recurrence.offer("", 0, activation_cycles + groups_per_unit(problem.device, groups) * reading, plan)};
}

}  // namespace clarion
