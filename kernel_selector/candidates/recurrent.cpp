// The offer for kernels/irregular/recurrent.cl.

#include "core/errors.hpp"
#include "core/functions.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <numeric>

namespace clarion {
namespace {

struct RecurrentParameters {
    Literal lstm, gru, reset_after, coupled_gates, reverse, has_extra, hidden, states, row_width, shares,
        holds_products;
    Size steps;
    Number clip;
    Code activation_0, activation_1, activation_2;

    static constexpr std::string_view file = "irregular/recurrent.cl";
    static void fields(auto& self, auto&& field) {
        field("LSTM", self.lstm);
        field("GRU", self.gru);
        field("RESET_AFTER", self.reset_after);
        field("COUPLED_GATES", self.coupled_gates);
        field("REVERSE", self.reverse);
        field("HAS_EXTRA", self.has_extra);
        field("HIDDEN", self.hidden);
        field("STATES", self.states);
        field("ROW_WIDTH", self.row_width);
        field("SHARES", self.shares);
        field("HOLDS_PRODUCTS", self.holds_products);
        field("STEPS", self.steps);
        field("CLIP", self.clip);
        field("ACTIVATION_0(x)", self.activation_0);
        field("ACTIVATION_1(x)", self.activation_1);
        field("ACTIVATION_2(x)", self.activation_2);
    }
};

/// The identity where the cell has no such activation.
std::string activation_code(const Recurrent& cell, std::size_t index) {
    if (index >= cell.activations.size()) return "x";
    std::size_t next = 0;
    for (const Function earlier : std::span(cell.activations).first(index))
        next += info_of(earlier).arity - 1;
    const FunctionInfo& info = info_of(cell.activations[index]);
    std::array<std::string, 3> arguments{"x"};
    for (std::size_t place = 1; place < info.arity; ++place)
        arguments.at(place) = "(" + float_literal(cell.activation_parameters[next++]) + ")";
    return fmt::format(fmt::runtime(info.formula), arguments[0], arguments[1], arguments[2],
                       fmt::arg("type", "float"));
}

/// How a group divides a step's products.
struct Division {
    Division(const Problem& problem, std::int64_t state_bytes) {
        constexpr std::int64_t most_items = 1024;
        constexpr std::int64_t fewest_columns = 8;
        const DeviceProfile& device = problem.device;
        const std::int64_t rows = problem.inputs[1].shape[0].value();
        const std::int64_t hidden = problem.inputs[1].shape[1].value();
        row_width = std::gcd(hidden, device.is_cpu ? 16 : 16 / size_of(problem.operation.precision));
        const std::int64_t vectors = std::max<std::int64_t>(rows / row_width, 1);
        const std::int64_t limit = device.is_cpu ? 1 : std::min(most_items, device.max_items);
        const std::int64_t room = (device.local_bytes - state_bytes) / std::max<std::int64_t>(4 * rows, 1);
        shares = std::max<std::int64_t>(std::min({limit / vectors, hidden / fewest_columns, room}), 1);
        const std::int64_t fewest_items = problem.in_megakernel ? megakernel_items : 1;
        items = std::min(std::max(round_up(vectors * shares, 32), fewest_items), limit);
        product_bytes = room > 0 ? 4 * rows * shares : 0;
    }

    std::int64_t row_width, shares, items;
    /// 0 if they do not fit in local memory.
    std::int64_t product_bytes;
};

KernelPlan plan_recurrent(const Problem& problem, std::int64_t state_bytes) {
    const Division division(problem, state_bytes);
    const auto& cell = std::get<Recurrent>(problem.operation.primitive);
    const std::int64_t hidden = problem.inputs[1].shape[1].value();
    KernelBuilder builder(problem, "recurrent");
    const std::array<std::string, 5> names{"gates", "weights", "first", "lengths", "extra"};
    for (std::size_t input = 0; input < problem.operation.arity; ++input) {
        Layout layout = problem.inputs[input];
        if (input == 1) layout = Layout::dense({problem.operation.precision, layout.shape}, {1, 0});
        builder.demand(input, layout);
        const auto alone = [](std::int64_t axis) { return Integers{axis}; };
        builder.read(names.at(input), input, layout, map(axis_range(0, layout.shape.size()), alone));
    }
    const Shape& shape = problem.output.shape;
    builder.include(RecurrentParameters{.lstm = cell.cell == Cell::lstm,
                                        .gru = cell.cell == Cell::gru || cell.cell == Cell::gru_reset_after,
                                        .reset_after = cell.cell == Cell::gru_reset_after,
                                        .coupled_gates = cell.coupled_gates,
                                        .reverse = cell.reverse,
                                        .has_extra = problem.operation.arity == 5,
                                        .hidden = hidden,
                                        .states = info_of(cell.cell).states,
                                        .row_width = division.row_width,
                                        .shares = division.shares,
                                        .holds_products = division.product_bytes > 0,
                                        .steps = shape[0],
                                        .clip = cell.clip,
                                        .activation_0 = activation_code(cell, 0),
                                        .activation_1 = activation_code(cell, 1),
                                        .activation_2 = activation_code(cell, 2)});
    builder.epilogue({shape, {{0}, {1}, {2}}}, 1);
    if (division.product_bytes == 0) builder.share_partials(shape[1] * problem.inputs[1].shape[0]);
    KernelPlan plan = builder.finish(division.items, shape[1], state_bytes + division.product_bytes);
    plan.operations = element_count(problem.inputs[0].shape) * hidden * 2;
    return plan;
}

}  // namespace

Answer recurrent(const Problem& problem) {
    const std::int64_t states = info_of(std::get<Recurrent>(problem.operation.primitive).cell).states;
    const std::int64_t local_bytes = (2 * states + 1) * problem.inputs[1].shape[1].value() * 4;
    if (local_bytes > problem.device.local_bytes) return Declined{"the state does not fit in local memory"};
    return std::vector<Offer>{{"", memory_seconds(problem),
                               [&problem, local_bytes] { return plan_recurrent(problem, local_bytes); }}};
}

}  // namespace clarion
