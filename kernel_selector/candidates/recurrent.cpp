// The offer for kernels/irregular/recurrent.cl.

#include "core/errors.hpp"
#include "core/functions.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

struct RecurrentParameters {
    Literal lstm, gru, reset_after, coupled_gates, reverse, has_extra, hidden, states;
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

KernelPlan plan_recurrent(const Problem& problem, std::int64_t local_bytes) {
    const auto& cell = std::get<Recurrent>(problem.operation.primitive);
    const std::int64_t hidden = problem.inputs[1].shape[1].value();
    KernelBuilder builder(problem, "recurrent");
    const std::array<std::string, 5> names{"gates", "weights", "first", "lengths", "extra"};
    for (std::size_t input = 0; input < problem.operation.arity; ++input) {
        Layout layout = problem.inputs[input];
        // Neighbouring items of a GPU take neighbouring rows of the weights.
        if (input == 1 && problem.packable[1] && !problem.device.is_cpu)
            layout = Layout::dense(layout.type(), {1, 0});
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
                                        .steps = shape[0],
                                        .clip = cell.clip,
                                        .activation_0 = activation_code(cell, 0),
                                        .activation_1 = activation_code(cell, 1),
                                        .activation_2 = activation_code(cell, 2)});
    builder.epilogue({shape, {{0}, {1}, {2}}}, 1);
    const std::int64_t items = problem.device.is_cpu ? 1 : usual_items(problem.device);
    KernelPlan plan = builder.finish(items, shape[1], local_bytes);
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
