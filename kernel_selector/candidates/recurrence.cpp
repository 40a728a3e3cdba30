#include "kernel_selector/candidates/recurrence.hpp"

#include "core/errors.hpp"
#include "core/functions.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

struct CellParameters {
    Literal lstm, gru, reset_after, coupled_gates, reverse, has_extra, hidden, directions;
    Size steps, sequences;
    Number clip;
    Code activation_0, activation_1, activation_2;

    static constexpr std::string_view file = "recurrent/cell.cl";
    static void fields(auto& self, auto&& field) {
        field("LSTM", self.lstm);
        field("GRU", self.gru);
        field("RESET_AFTER", self.reset_after);
        field("COUPLED_GATES", self.coupled_gates);
        field("REVERSE", self.reverse);
        field("HAS_EXTRA", self.has_extra);
        field("HIDDEN", self.hidden);
        field("DIRECTIONS", self.directions);
        field("STEPS", self.steps);
        field("SEQUENCES", self.sequences);
        field("CLIP", self.clip);
        field("ACTIVATION_0(x)", self.activation_0);
        field("ACTIVATION_1(x)", self.activation_1);
        field("ACTIVATION_2(x)", self.activation_2);
    }
};

/// The identity where the cell has no such activation.
std::string activation_code(const Recurrent& cell, std::size_t index, ElementType precision) {
    if (index >= cell.activations.size()) return "x";
    // These are within 3e-7, and have no branch that would keep an item's cells apart.
    if (is_half(precision) && cell.activations[index] == Function::sigmoid) return "FAST_SIGMOID(x)";
    if (is_half(precision) && cell.activations[index] == Function::tanh) return "2 * FAST_SIGMOID(2 * x) - 1";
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

}  // namespace

Recurrence::Recurrence(const Problem& given)
    : problem(given),
      cell(std::get<Recurrent>(given.operation.primitive)),
      steps(given.output.shape[0]),
      sequences(given.output.shape[1]),
      directions(cell.bidirectional ? 2 : 1),
      gates(info_of(cell.cell).gates),
      hidden(given.inputs[1].shape[1].value()),
      rows(gates * hidden),
      weight_bytes(size_of(given.operation.precision)) {}

void Recurrence::define(KernelBuilder& builder, const Integers& weights_order) const {
    const std::array<std::string, 5> names{"gates", "weights", "first", "lengths", "extra"};
    for (std::size_t input = 0; input < problem.operation.arity; ++input) {
        Layout layout = problem.inputs[input];
        if (input == 1) layout = Layout::dense({problem.operation.precision, layout.shape}, weights_order);
        builder.demand(input, layout);
        const auto alone = [](std::int64_t axis) { return Integers{axis}; };
        builder.read(names.at(input), input, layout, map(axis_range(0, layout.shape.size()), alone));
    }
    builder.include(CellParameters{.lstm = cell.cell == Cell::lstm,
                                   .gru = cell.cell == Cell::gru || cell.cell == Cell::gru_reset_after,
                                   .reset_after = cell.cell == Cell::gru_reset_after,
                                   .coupled_gates = cell.coupled_gates,
                                   .reverse = cell.reverse,
                                   .has_extra = problem.operation.arity == 5,
                                   .hidden = hidden,
                                   .directions = directions,
                                   .steps = steps,
                                   .sequences = sequences,
                                   .clip = cell.clip,
                                   .activation_0 = activation_code(cell, 0, problem.operation.precision),
                                   .activation_1 = activation_code(cell, 1, problem.operation.precision),
                                   .activation_2 = activation_code(cell, 2, problem.operation.precision)});
    builder.epilogue({problem.output.shape, {{0}, {1}, {2}}}, 1);
}

KernelPlan Recurrence::finish(KernelBuilder& builder, std::int64_t items, const Dimension& tiles,
                              std::int64_t local_bytes) const {
    KernelPlan plan = builder.finish(items, tiles, local_bytes);
    plan.operations = steps * sequences * directions * rows * hidden * 2;
    return plan;
}

Offer Recurrence::offer(std::string parameters, double first_cycles, double step_cycles,
                        std::function<KernelPlan()> plan, bool fits_a_stage) const {
    return {std::move(parameters),
            seconds_of_cycles(problem.device, first_cycles + typical(steps) * step_cycles), std::move(plan),
            fits_a_stage};
}

}  // namespace clarion
