// Control flow, and optional values.

#include "core/element_type.hpp"
#include "core/utility.hpp"
#include "onnx/forks.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"
#include "onnx/sequence.hpp"

#include <functional>

namespace clarion::onnx {
namespace {

using enum Function;
using Operands = std::vector<Operand>;

Operand truth_of(const Operand& condition) {
    require(condition.element() == ElementType::boolean, "the condition is {}", condition.type());
    return condition.reshape({});
}

Operand always(Builder& builder) { return builder.size(1).cast(ElementType::boolean); }

/// The value of a scalar integer or boolean, if it is a constant.
std::optional<std::int64_t> constant_of(const Operand& scalar) {
    const auto value =
        is_real(scalar.element()) || element_count(scalar.shape()) != 1 ? std::nullopt : scalar.known();
    const auto* const item = value ? &std::get<Dimension>(value->items[0]) : nullptr;
    return item && item->is_constant() ? std::optional(item->value()) : std::nullopt;
}

Results lower_if(Call& call) {
    const Operand condition = truth_of(call.input(0));
    call.disregard({"then_branch", "else_branch"});
    if (const auto truth = constant_of(condition))
        return call.expand(truth != 0 ? "then_branch" : "else_branch");
    try {
        Results results = call.expand("then_branch");
        const Operands others = call.expand("else_branch");
        require(results.size() == others.size(), "its branches differ in their number of outputs");
        for (std::size_t index = 0; index < results.size(); ++index) {
            results[index] = choose(condition, results[index], others[index]);
            // A sample, if there is one, spares the program the other rank.
            if (results[index].fork()) call.ask_to_know(condition);
        }
        return results;
    } catch (const Error&) {
        call.ask_to_know(condition);  // Then the branch that fails may not be needed.
        throw;
    }
}

/// Gives the variables' next values, and after them the items to collect.
using Body = std::function<Operands(const Operands& variables)>;

Operand variable(const Operand& first, const Shape& shape) {
    return first.builder().add_several(LoopVariable{shape}, {first})[0];
}

/// A variable that starts empty, and its next value, which has one more item. Sizes that depend on symbols
/// from inside the loop are not known before it.
Operands collection_of(const Operand& item, std::size_t outer_symbols) {
    Builder& builder = item.builder();
    const Dimension count = Dimension::symbol(builder.new_symbol());
    Shape empty{0};
    Shape shape{count};
    for (const Dimension& size : item.shape()) {
        const bool is_inner = uses_later_symbols(size, builder, outer_symbols);
        // A size that would be negative is no fault in a loop of no iterations.
        empty.push_back(is_inner ? 0 : max(size, 0));
        shape.push_back(is_inner ? Dimension::symbol(builder.new_symbol()) : empty.back());
    }
    const Operand earlier = variable(item.scalar(0).then(Broadcast{empty}), shape);
    return {earlier, concatenate({earlier.reshape(joined({count}, item.shape())), unsqueeze(item, 0)}, 0)};
}

/// Repeats the body while the first variable is true. Gives the last values, then the stacks of items.
Operands repeat(const Operands& first, const Body& body) {
    Builder& builder = first[0].builder();
    const std::size_t outer_symbols = builder.symbols().size();
    // The body is lowered again whenever it turns out to change one more size. Nothing uses the earlier
    // tries.
    std::vector<Shape> shapes = map(first, [](const Operand& value) { return value.shape(); });
    std::vector<Shape> flexible(first.size());
    Operands pairs;
    Operands results;
    for (bool is_settled = false; !is_settled;) {
        Operands variables;
        for (std::size_t index = 0; index < first.size(); ++index) {
            flexible[index].clear();
            for (std::size_t axis = 0; axis < shapes[index].size(); ++axis)
                if (Dimension& size = shapes[index][axis]; size != first[index].shape()[axis])
                    flexible[index].push_back(size = Dimension::symbol(builder.new_symbol()));
            variables.push_back(variable(first[index], shapes[index]));
        }
        results = body(variables);
        require(results.size() >= first.size(), "its body has too few outputs");
        pairs.clear();
        is_settled = true;
        for (std::size_t index = 0; index < first.size(); ++index) {
            if (results[index].rank() != first[index].rank())
                refuse("its body turns {} into {}, of another rank", first[index].type(),
                       results[index].type());
            shapes[index] = widened(shapes[index], results[index], flexible[index]);
            is_settled = is_settled && shapes[index] == variables[index].shape();
            pairs.insert(pairs.end(), {variables[index], results[index]});
        }
    }
    for (const Operand& item : std::span(results).subspan(first.size()))
        for (const Operand& value : collection_of(item, outer_symbols)) pairs.push_back(value);
    return builder.add_several(Loop{}, pairs);
}

Operands followed_by(Operands first, std::span<const Operand> second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Operands inputs_from(Call& call, std::int64_t begin) {
    return map(axis_range(begin, call.input_count()), [&](std::size_t index) { return call.input(index); });
}

/// Repeats `body` while it says so and the counter is below any limit. It takes the counter, its own last
/// word and the carried values, and gives its new word, the carried values and the items to collect.
Operands counted_loop(const std::optional<Operand>& limit, const Operand& condition, const Operands& carried,
                      const Body& body) {
    const auto goes_on = [&](const Operand& counter, const Operand& word) {
        return limit ? word.then(logical_and, {counter.then(less, {limit->reshape({})})}) : word;
    };
    const Operand zero = condition.builder().size(0);
    const Operands last =
        repeat(followed_by({goes_on(zero, condition), zero}, carried), [&](const Operands& variables) {
            const Operands results =
                body(followed_by({variables[1], variables[0]}, std::span(variables).subspan(2)));
            const Operand counter = variables[1] + 1;
            return followed_by({goes_on(counter, truth_of(results[0])), counter},
                               std::span(results).subspan(1));
        });
    return {last.begin() + 2, last.end()};
}

/// The values that a Loop carries, as tensors. A sequence is a stack, unless it stays blank.
class Carried {
public:
    explicit Carried(Operands values) : values_(std::move(values)) {
        for (Operand& value : values_)
            if (value.sequence() && !value.sequence()->is_blank())
                value = sequence_of(value.sequence()->stack());
    }

    Operands first() const { return tensors_of(values_); }

    /// Spells values of the same forms as the first ones. Any further values are left as they are.
    Operands tensors_of(std::span<const Operand> values) const {
        Operands tensors;
        for (std::size_t index = 0; index < values.size(); ++index) {
            const Sequence* const form = index < values_.size() ? values_[index].sequence() : nullptr;
            if (!form)
                tensors.push_back(values[index]);
            else if (!form->is_blank())
                tensors =
                    followed_by(tensors, common_stacks(*form, *values[index].sequence()).second.parts());
        }
        return tensors;
    }

    /// The inverse.
    Operands values_of(std::span<const Operand> tensors) const {
        Operands values;
        for (const Operand& value : values_) {
            if (!value.sequence()) {
                values.push_back(tensors[0]);
                tensors = tensors.subspan(1);
            } else if (value.sequence()->is_blank()) {
                values.push_back(value);
            } else {
                const Stack form = value.sequence()->stack();
                values.push_back(sequence_of(form.with_parts(tensors)));
                tensors = tensors.subspan(form.parts().size());
            }
        }
        return followed_by(values, tensors);
    }

    /// First values that can also hold the next ones, unless these can.
    std::optional<Carried> widened_for(std::span<const Operand> next, std::size_t outer_symbols) const {
        require(next.size() >= values_.size(), "its body has too few outputs");
        Operands values = values_;
        for (std::size_t index = 0; index < values.size(); ++index) {
            const Sequence* const form = values_[index].sequence();
            const Sequence* const later = next[index].sequence();
            require(!form == !later, "its body mixes up tensors and sequences");
            if (!form || later->is_blank()) continue;
            values[index] = sequence_of(form->is_blank() ? later->stack().emptied(outer_symbols)
                                                         : form->stack().with_sizes_like(later->stack()));
        }
        const Carried wider(values);
        return wider.first().size() == first().size() ? std::nullopt : std::optional(wider);
    }

private:
    Operands values_;
};

/// The counter and the condition are vectors of one element in a body that declares them so.
Operands as_declared(Operands arguments, const Graph& body) {
    for (std::size_t index = 0; index < std::min<std::size_t>(2, body.parameters.size()); ++index)
        if (body.vector_parameters.contains(body.parameters[index]))
            arguments[index] = arguments[index].reshape({1});
    return arguments;
}

/// Spells out a few iterations that build a sequence, which then stays a list. PyTorch writes `tensor_split`
/// so.
std::optional<Operands> unrolled(Call& call) {
    constexpr std::int64_t most_iterations = 16;
    const Graph& body = *call.get<Subgraph>("body");
    const auto count = call.optional_input(0) ? constant_of(call.input(0)) : std::nullopt;
    Operands values = inputs_from(call, 2);
    if (!count || *count < 1 || *count > most_iterations || body.outputs.size() != values.size() + 1 ||
        std::ranges::none_of(
            values, [](const Operand& value) { return value.sequence() && value.sequence()->items(); }))
        return {};
    std::optional<Operand> condition = call.optional_input(1);
    for (std::int64_t index = 0; index < *count; ++index) {
        if (condition && constant_of(truth_of(*condition)) != 1) return {};
        const Operands arguments = followed_by({call.builder().size(index), always(call.builder())}, values);
        const Operands results = call.expand("body", as_declared(arguments, body));
        if (condition) condition = results[0];
        values.assign(results.begin() + 1, results.end());
    }
    return values;
}

Results lower_loop(Call& call) {
    if (const auto values = unrolled(call)) return *values;
    const auto condition = call.optional_input(1);
    const auto limit = call.optional_input(0);
    const std::size_t outer_symbols = call.builder().symbols().size();
    Carried carried(inputs_from(call, 2));
    // The loop is lowered again whenever its body tells more about a sequence.
    while (true) {
        std::optional<Carried> wider;
        const Body body = [&](const Operands& arguments) {
            const auto variables = std::span(arguments).subspan(2);
            const Operands given = followed_by({arguments[0], arguments[1]}, carried.values_of(variables));
            const Operands results = call.expand("body", as_declared(given, *call.get<Subgraph>("body")));
            const Operand word = !condition && limit ? always(call.builder()) : results[0];
            wider = carried.widened_for(std::span(results).subspan(1), outer_symbols);
            if (wider) return followed_by({word}, variables);
            return followed_by({word}, carried.tensors_of(std::span(results).subspan(1)));
        };
        const Operands last = counted_loop(limit, condition ? truth_of(*condition) : always(call.builder()),
                                           carried.first(), body);
        if (!wider) return carried.values_of(last);
        carried = *wider;
    }
}

/// Hands `body` the carried values and one item of each sequence, for each place along their first axes.
Operands for_each_item(const Operands& carried, const Operands& sequences, const Body& body) {
    Builder& builder = sequences.at(0).builder();
    const Dimension length = axes_of(sequences[0].shape(), 0, 1)[0];
    Operands results =
        counted_loop(builder.size(length), always(builder), carried, [&](const Operands& arguments) {
            const Operands items = map(
                sequences, [&](const Operand& sequence) { return sequence.then(Gather{}, {arguments[0]}); });
            return followed_by({always(builder)},
                               body(followed_by({arguments.begin() + 2, arguments.end()}, items)));
        });
    for (Operand& stack : std::span(results).subspan(carried.size()))
        stack = stack.reshape(joined({length}, axes_of(stack.shape(), 1)));
    return results;
}

std::int64_t entry_of(Call& call, const std::string& attribute, std::size_t index) {
    const auto list = call.find<Integers>(attribute);
    require(!list || index < list->size(), "'{}' has too few entries", attribute);
    return list ? (*list)[index] : 0;
}

/// The order of axes that has `axis` first.
Integers leading_with(std::int64_t axis, const Operand& tensor) {
    axis = resolve_axis(axis, tensor.rank());
    Integers order = other_axes({axis}, tensor.rank());
    order.insert(order.begin(), axis);
    return order;
}

Operands scan(Call& call, const Operands& inputs) {
    const auto count = call.get<std::int64_t>("num_scan_inputs");
    require(count > 0 && count <= std::ssize(inputs), "num_scan_inputs is {}", count);
    const Operands carried(inputs.begin(), inputs.end() - count);
    Operands sequences(inputs.end() - count, inputs.end());
    for (std::size_t index = 0; Operand& sequence : sequences) {
        sequence = sequence.then(Permute{leading_with(entry_of(call, "scan_input_axes", index), sequence)});
        if (entry_of(call, call.opset() < 9 ? "directions" : "scan_input_directions", index++) != 0)
            sequence = reverse(sequence, 0);
    }
    Operands results = for_each_item(
        carried, sequences, [&](const Operands& arguments) { return call.expand("body", arguments); });
    for (std::size_t index = 0; Operand& stack : std::span(results).subspan(carried.size())) {
        if (entry_of(call, "scan_output_directions", index) != 0) stack = reverse(stack, 0);
        stack = stack.then(
            Permute{inverse_permutation(leading_with(entry_of(call, "scan_output_axes", index++), stack))});
    }
    return results;
}

Results lower_scan(Call& call) {
    if (call.opset() >= 9) return scan(call, call.inputs());
    // In opset 8 every tensor has a batch axis, and the first input would be the lengths.
    require(call.input_count() > 1, "there is nothing to scan");
    return for_each_item({}, inputs_from(call, 1), [&](const Operands& items) { return scan(call, items); });
}

Results lower_has_element(Call& call) {
    return call.builder().size(call.optional_input(0) ? 1 : 0).cast(ElementType::boolean);
}

Results lower_get_element(Call& call) { return call.input(0); }

}  // namespace

OperatorTable control_operators() {
    return {
        {"If", lower_if},
        {"Loop", lower_loop},
        {"OptionalGetElement", lower_get_element},
        {"OptionalHasElement", lower_has_element},
        {"Scan", lower_scan},
    };
}

}  // namespace clarion::onnx
