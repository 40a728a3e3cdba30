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

/// The states after each step [steps, batch, state], and the last ones [batch, state].
std::pair<Operand, Operand> run_direction(Call& call, Cell cell, std::int64_t direction, bool is_reverse) {
    Builder& builder = call.builder();
    const CellInfo info = info_of(cell);
    const auto own = [&](Slot slot) { return item_at(call.input(slot), 0, direction); };
    const Operand sequence = in_layout(call, call.input(data));
    require(sequence.rank() == 3 && call.input(recurrent_weights).rank() == 3,
            "the input and the weights need 3 axes");
    const Dimension& batch = sequence.shape()[1];
    const Dimension hidden = call.input(recurrent_weights).shape()[2];

    Operand gates = sequence.then(FullyConnected{}, {own(weights)});
    std::optional<Operand> extra;
    if (call.optional_input(biases)) {
        const Dimension count = hidden * info.gates;
        Operand recurrent_bias = own(biases).slice(0, count, count);
        if (cell == Cell::gru_reset_after) {
            extra = recurrent_bias.slice(0, 2 * hidden, hidden);
            recurrent_bias = pad_or_crop(recurrent_bias.slice(0, 0, 2 * hidden), 0, 0, hidden);
        }
        gates = gates + (own(biases).slice(0, 0, count) + recurrent_bias);
    }
    if (cell == Cell::lstm && call.optional_input(peepholes)) extra = own(peepholes);

    std::vector<Operand> first;
    for (std::int64_t state = 0; state < info.states; ++state) {
        const auto given = call.optional_input(first_state + state);
        first.push_back(given ? item_at(in_layout(call, *given), 0, direction)
                              : gates.scalar(0).then(Broadcast{{batch, hidden}}));
    }
    const auto given_lengths = call.optional_input(lengths);
    const Operand ends = given_lengths ? given_lengths->cast(ElementType::i64)
                                       : builder.size(sequence.shape()[0]).then(Broadcast{{batch}});

    std::vector others{own(recurrent_weights), concatenate(first, 1), ends};
    if (extra) others.push_back(*extra);
    const Operand states = gates.then(recurrent_of(call, cell, direction, is_reverse), others);
    return {states, is_reverse ? item_at(states, 0, 0)
                               : gather_at(states, {ends - 1, builder.coordinates({batch}, 0)})};
}

Results lower_cell(Call& call, Cell cell) {
    call.disregard({"hidden_size"});  // The weights say the same.
    const auto reversals = call.choose<std::vector<bool>>(
        "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
    const std::int64_t state_count = info_of(cell).states;
    std::vector<std::vector<Operand>> parts(1 + state_count);
    for (std::int64_t direction = 0; direction < std::ssize(reversals); ++direction) {
        const auto [states, last] = run_direction(call, cell, direction, reversals[direction]);
        const Dimension hidden = floor_divide(last.shape()[1], state_count);
        parts[0].push_back(unsqueeze(states.slice(2, 0, hidden), 1));
        for (std::int64_t state = 0; state < state_count; ++state)
            parts[1 + state].push_back(unsqueeze(last.slice(1, hidden * state, hidden), 0));
    }
    Results results = concatenate(parts[0], 1);
    if (call.flag("layout")) results[0] = results[0].then(Permute{{2, 0, 1, 3}});
    for (const auto& last : std::span(parts).subspan(1))
        results.push_back(in_layout(call, concatenate(last, 0)));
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
