// RNN, GRU and LSTM. One product serves the inputs of all steps, and the primitive does the rest.

#include "core/functions.hpp"
#include "core/utility.hpp"
#include "onnx/operators.hpp"

#include <locale>

namespace clarion::onnx {
namespace {

enum Slot : std::size_t {
    data,
    weights,
    recurrent_weights,
    biases,
    lengths,
    first_state,
    first_memory,
    peepholes
};

struct Activation {
    Function function;
    /// Alpha and then beta, as far as it has them.
    std::vector<float> parameters = {};
};

/// With its usual parameters. ONNX Runtime takes names in either case.
Activation activation_named(const std::string& name) {
    using enum Function;
    static const std::map<std::string, Activation> known{{"affine", {affine, {1, 0}}},
                                                         {"elu", {elu, {1}}},
                                                         {"hardsigmoid", {hard_sigmoid, {0.2F, 0.5F}}},
                                                         {"leakyrelu", {leaky_relu, {0.01F}}},
                                                         {"relu", {relu}},
                                                         {"scaledtanh", {scaled_tanh, {1, 1}}},
                                                         {"sigmoid", {sigmoid}},
                                                         {"softplus", {softplus}},
                                                         {"softsign", {softsign}},
                                                         {"tanh", {tanh}},
                                                         {"thresholdedrelu", {thresholded_relu, {1}}}};
    std::string key = name;
    for (char& letter : key) letter = std::tolower(letter, std::locale::classic());
    if (!known.contains(key)) refuse("the activation '{}' is not supported", name);
    return known.at(key);
}

/// Of all directions. Each takes the next alpha and beta if it has a use for them, and an RNN's in any case
/// if there are enough.
std::vector<Activation> activations_of(Call& call, Cell cell) {
    auto activations =
        map(call.find<std::vector<std::string>>("activations").value_or(std::vector<std::string>()),
            activation_named);
    for (const std::size_t slot : {0, 1}) {
        const auto given = call.find<std::vector<float>>(slot == 0 ? "activation_alpha" : "activation_beta");
        if (!given) continue;
        const bool has_one_each = cell == Cell::rnn && given->size() == activations.size();
        for (std::size_t next = 0; Activation& activation : activations) {
            const bool has_use = slot < activation.parameters.size();
            if (has_use && next < given->size()) activation.parameters[slot] = (*given)[next];
            if (has_use || has_one_each) ++next;
        }
    }
    return activations;
}

Recurrent recurrent_of(Call& call, Cell cell, std::size_t direction, bool is_reverse) {
    Recurrent recurrent{.cell = cell,
                        .reverse = is_reverse,
                        .clip = call.number("clip", 0),
                        .coupled_gates = cell == Cell::lstm && call.flag("input_forget")};
    const std::vector<Activation> all = activations_of(call, cell);
    if (all.empty()) return recurrent;
    const std::size_t count = info_of(cell).activations.size();
    require(all.size() >= (direction + 1) * count, "there are too few activations");
    for (const auto& [function, parameters] : std::span(all).subspan(direction * count, count)) {
        recurrent.activations.push_back(function);
        std::ranges::copy(parameters, std::back_inserter(recurrent.activation_parameters));
    }
    return recurrent;
}

/// Between the layout with the batch first and the usual one, for a tensor of 3 axes.
Operand in_layout(Call& call, const Operand& tensor) {
    return call.flag("layout") ? tensor.then(Permute{{1, 0, 2}}) : tensor;
}

/// The node's results for the directions of `recurrent`, from `first` on, in the usual layout.
Results run_directions(Call& call, const Recurrent& recurrent, std::int64_t first) {
    Builder& builder = call.builder();
    const CellInfo info = info_of(recurrent.cell);
    const std::int64_t directions = recurrent.bidirectional ? 2 : 1;
    const Operand sequence = in_layout(call, call.input(data));
    require(sequence.rank() == 3 && call.input(weights).rank() == 3 &&
                call.input(recurrent_weights).rank() == 3,
            "the input and the weights need 3 axes");
    const Dimension& steps = sequence.shape()[0];
    const Dimension& batch = sequence.shape()[1];
    const Dimension hidden = call.input(recurrent_weights).shape()[2], units = hidden * directions;
    const auto own = [&](Slot slot) { return call.input(slot).slice(0, first, directions); };
    const auto in_turn = [&](const Operand& parts) {
        require(parts.rank() >= 2, "the biases and peepholes need an axis of directions");
        return parts.reshape(joined({parts.shape()[1] * directions}, axes_of(parts.shape(), 2)));
    };

    Operand gates = sequence.then(FullyConnected{}, {in_turn(own(weights))});
    std::optional<Operand> extra;
    if (call.optional_input(biases)) {
        const Dimension count = hidden * info.gates;
        Operand recurrent_bias = own(biases).slice(1, count, count);
        if (recurrent.cell == Cell::gru_reset_after) {
            extra = recurrent_bias.slice(1, 2 * hidden, hidden);
            recurrent_bias = pad_or_crop(recurrent_bias.slice(1, 0, 2 * hidden), 1, 0, hidden);
        }
        gates = gates + in_turn(own(biases).slice(1, 0, count) + recurrent_bias);
    }
    if (recurrent.cell == Cell::lstm && call.optional_input(peepholes)) extra = own(peepholes);

    std::vector<Operand> starts;
    for (std::int64_t state = 0; state < info.states; ++state) {
        const auto given = call.optional_input(first_state + state);
        starts.push_back(given ? in_layout(call, *given)
                                     .slice(0, first, directions)
                                     .then(Permute{{1, 0, 2}})
                                     .reshape({batch, units})
                               : gates.scalar(0).then(Broadcast{{batch, units}}));
    }
    const auto given_lengths = call.optional_input(lengths);
    const Operand ends =
        given_lengths ? given_lengths->cast(ElementType::i64) : builder.size(steps).then(Broadcast{{batch}});

    std::vector others{in_turn(own(recurrent_weights)), concatenate(starts, 1), ends};
    if (extra) others.push_back(in_turn(*extra));
    const Operand states = gates.then(recurrent, others);

    Results results{
        states.slice(2, 0, units).reshape({steps, batch, directions, hidden}).then(Permute{{0, 2, 1, 3}})};
    const Operand at_end = gather_at(states, {ends - 1, builder.coordinates({batch}, 0)});
    for (std::int64_t state = 0; state < info.states; ++state) {
        const auto last_of = [&](std::int64_t direction) {
            const bool is_reverse = recurrent.reverse || direction == 1;
            return (is_reverse ? item_at(states, 0, 0) : at_end)
                .slice(1, units * state + hidden * direction, hidden);
        };
        results.push_back(stack(map(axis_range(0, directions), last_of), 0));
    }
    return results;
}

/// One primitive takes both directions, unless their activations differ.
Results run_both_ways(Call& call, Cell cell) {
    Recurrent forward = recurrent_of(call, cell, 0, false);
    const Recurrent backward = recurrent_of(call, cell, 1, true);
    forward.bidirectional = forward.activations == backward.activations &&
                            forward.activation_parameters == backward.activation_parameters;
    Results results = run_directions(call, forward, 0);
    if (forward.bidirectional) return results;
    const Results others = run_directions(call, backward, 1);
    for (std::size_t index = 0; index < results.size(); ++index)
        results[index] = concatenate({results[index], others[index]}, index == 0 ? 1 : 0);
    return results;
}

Results lower_cell(Call& call, Cell cell) {
    call.disregard({"hidden_size"});  // The weights say the same.
    const auto reversals = call.choose<std::vector<bool>>(
        "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
    Results results = reversals.size() == 2
                          ? run_both_ways(call, cell)
                          : run_directions(call, recurrent_of(call, cell, 0, reversals[0]), 0);
    if (call.flag("layout")) results[0] = results[0].then(Permute{{2, 0, 1, 3}});
    for (std::size_t index = 1; index < results.size(); ++index)
        results[index] = in_layout(call, results[index]);
    return results;
}

Results lower_rnn(Call& call) { return lower_cell(call, Cell::rnn); }

Results lower_gru(Call& call) {
    return lower_cell(call, call.flag("linear_before_reset") ? Cell::gru_reset_after : Cell::gru);
}

Results lower_lstm(Call& call) { return lower_cell(call, Cell::lstm); }

}  // namespace

OperatorTable recurrent_operators() {
    return {
        {"GRU", lower_gru},
        {"LSTM", lower_lstm},
        {"RNN", lower_rnn},
    };
}

}  // namespace clarion::onnx
