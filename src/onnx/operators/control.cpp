// Control flow, and optional values.

#include "core/utility.hpp"
#include "onnx/operators.hpp"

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

/// Replaces the sizes in which `other` differs by new symbols, unless they are among `flexible` already.
Shape widened(Shape shape, const Operand& other, const Shape& flexible = {}) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        if (shape[axis] != other.shape()[axis] && !contains(flexible, shape[axis]))
            shape[axis] = Dimension::symbol(other.builder().new_symbol());
    return shape;
}

Results lower_if(Call& call) {
    const Operand condition = truth_of(call.input(0));
    call.disregard({"then_branch", "else_branch"});
    if (const auto value = condition.known())
        if (const auto& truth = std::get<Dimension>(value->items[0]); truth.is_constant())
            return call.expand(truth != 0 ? "then_branch" : "else_branch");
    try {
        Results results = call.expand("then_branch");
        const Operands others = call.expand("else_branch");
        require(results.size() == others.size(), "its branches differ in their number of outputs");
        for (std::size_t index = 0; index < results.size(); ++index) {
            const Operand first = results[index];
            if (first.rank() != others[index].rank())
                refuse("its branches give {} and {}, so its condition must be known when the model is loaded",
                       first.type(), others[index].type());
            const Condition choice{widened(first.shape(), others[index])};
            results[index] = call.builder().add_several(choice, {condition, first, others[index]})[0];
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
Operands collection_of(const Operand& item, std::span<const std::string> inner_symbols) {
    Builder& builder = item.builder();
    const std::vector<std::string> inner(inner_symbols.begin(), inner_symbols.end());
    const Dimension count = Dimension::symbol(builder.new_symbol());
    Shape empty{0};
    Shape shape{count};
    for (const Dimension& size : item.shape()) {
        const bool is_inner =
            std::ranges::any_of(size.symbols(), [&](const auto& symbol) { return contains(inner, symbol); });
        empty.push_back(is_inner ? 0 : size);
        shape.push_back(is_inner ? Dimension::symbol(builder.new_symbol()) : size);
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
        for (const Operand& value : collection_of(item, std::span(builder.symbols()).subspan(outer_symbols)))
            pairs.push_back(value);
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

Results lower_loop(Call& call) {
    const auto condition = call.optional_input(1);
    const auto limit = call.optional_input(0);
    return counted_loop(limit, condition ? truth_of(*condition) : always(call.builder()),
                        inputs_from(call, 2), [&](const Operands& arguments) {
                            Operands results = call.expand("body", arguments);
                            if (!condition && limit) results[0] = always(call.builder());
                            return results;
                        });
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
