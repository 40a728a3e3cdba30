// Operators on sequences of tensors.

#include "core/utility.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"
#include "onnx/sequence.hpp"

namespace clarion::onnx {
namespace {

using Operands = std::vector<Operand>;

/// A longer sequence is a stack, and not a node for each item.
constexpr std::int64_t longest_list = 1024;

const Sequence& sequence_input(Call& call) {
    const Sequence* const sequence = call.input(0).sequence();
    require(sequence != nullptr, "its first input is no sequence");
    return *sequence;
}

Dimension length_of(const Sequence& sequence) {
    return sequence.items() ? std::ssize(*sequence.items()) : sequence.stack().count();
}

/// Counts a negative position from the end. It may be `beyond` places past the last item.
Dimension resolve_position(const Dimension& position, const Sequence& sequence, std::int64_t beyond = 0) {
    const Dimension length = length_of(sequence);
    const Dimension place = position + length * is_less(position, 0);
    if (sequence.items() && place.is_constant())
        require(place.value() >= 0 && place.value() < length.value() + beyond,
                "position {} is out of range for {} items", position, length);
    return place;
}

/// Puts `added` in the place of so many items.
Operand splice(Call& call, const Dimension& place, std::int64_t removed, const Operands& added) {
    const Sequence& sequence = sequence_input(call);
    if (sequence.is_blank()) return sequence_of(call.builder(), added);
    if (sequence.items() && place.is_constant()) {
        Operands items = *sequence.items();
        const auto first = items.begin() + place.value();
        items.insert(items.erase(first, first + removed), added.begin(), added.end());
        return sequence_of(call.builder(), items);
    }
    const Stack stack = sequence.stack();
    std::vector<Stack> pieces{place == stack.count() ? stack : stack.slice(0, place)};
    for (const Operand& item : added) pieces.push_back({unsqueeze(item, 0)});
    if (const Dimension rest = stack.count() - place - removed; rest != 0)
        pieces.push_back(stack.slice(place + removed, rest));
    return sequence_of(join_stacks(pieces));
}

Results lower_empty(Call& call) {
    call.disregard({"dtype"});
    return sequence_of(call.builder(), {});
}

Results lower_construct(Call& call) { return sequence_of(call.builder(), call.inputs()); }

Results lower_length(Call& call) { return call.builder().size(length_of(sequence_input(call))); }

Results lower_at(Call& call) {
    const Sequence& sequence = sequence_input(call);
    const Operand position = call.input(1).reshape({});
    if (const auto known = only(known_items(position)); sequence.items() && known && known->is_constant())
        return (*sequence.items())[resolve_position(*known, sequence).value()];
    return sequence.stack().at(position);
}

Results lower_insert(Call& call) {
    const Sequence& sequence = sequence_input(call);
    const Dimension place =
        call.optional_input(2) ? resolve_position(only(call.offsets(2)), sequence, 1) : length_of(sequence);
    return splice(call, place, 0, {call.input(1)});
}

Results lower_erase(Call& call) {
    const Dimension position = call.optional_input(1) ? only(call.offsets(1)) : -1;
    return splice(call, resolve_position(position, sequence_input(call)), 1, {});
}

/// Pieces of one size, but for a smaller last one.
Stack stack_of_pieces(const Operand& input, std::int64_t axis, const Dimension& size) {
    Builder& builder = input.builder();
    const Dimension& total = input.shape()[axis];
    const Dimension count = ceil_divide(total, size);
    Shape shape = input.shape();
    shape[axis] = size;
    shape.insert(shape.begin() + axis, count);
    Integers order = other_axes({axis}, shape.size());
    order.insert(order.begin(), axis);
    Stack stack{pad_or_crop(input, axis, 0, count * size - total).reshape(shape).then(Permute{order})};
    if (count * size == total) return stack;
    const Operand rests = builder.size(total) - builder.add(Range{.count = count}) * builder.size(size);
    stack.sizes.emplace(axis + 1, rests.then(Function::minimum, {builder.size(size)}));
    return stack;
}

Results lower_split(Call& call) {
    const Operand input = call.input(0);
    const std::int64_t axis = resolve_axis(call.integer("axis", 0), input.rank());
    const Dimension& total = input.shape()[axis];
    const auto split = call.optional_input(1);
    const bool drops_axis = !call.flag("keepdims", true) && !split;
    Shape sizes = split ? call.sizes(1) : Shape{1};
    if (!split || split->rank() == 0) {
        const Dimension size = sizes[0];
        const Dimension count = ceil_divide(total, size);
        if (!count.is_constant() || count.value() > longest_list) {
            Stack stack = stack_of_pieces(input, axis, size);
            if (drops_axis) stack.padded = item_at(stack.padded, axis + 1, 0);
            return sequence_of(stack);
        }
        sizes = map(axis_range(0, count.value()),
                    [&](std::int64_t index) { return min(size, total - size * index); });
    }
    Operands items;
    Dimension start = 0;
    for (const Dimension& size : sizes) {
        items.push_back(drops_axis ? item_at(input, axis, start) : input.slice(axis, start, size));
        start = start + size;
    }
    Guards().equal(start, total, fmt::format("the parts {} do not add up to {}", sizes, total));
    return sequence_of(call.builder(), items);
}

Results lower_concat(Call& call) {
    const Sequence& sequence = sequence_input(call);
    const auto axis = call.get<std::int64_t>("axis");
    const bool is_new_axis = call.flag("new_axis");
    require(!sequence.is_blank(), "the sequence is empty");
    if (!sequence.items()) return sequence.stack().concatenated(axis, is_new_axis);
    return is_new_axis ? stack(*sequence.items(), axis) : concatenate(*sequence.items(), axis);
}

Results lower_map(Call& call) {
    const Operands inputs = call.inputs();
    const Dimension length = length_of(sequence_input(call));
    call.disregard({"body"});
    std::vector<Operands> lists(call.output_count());
    for (std::int64_t index = 0; index < length.value(); ++index) {
        const Operands results =
            call.expand("body", map(inputs, [&](const Operand& input) {
                            const Sequence* const sequence = input.sequence();
                            if (!sequence) return input;
                            require(length_of(*sequence).value() == length, "its sequences differ in length");
                            return sequence->items() ? (*sequence->items())[index]
                                                     : sequence->stack().at(call.builder().size(index));
                        }));
        require(results.size() == lists.size(), "its body has {} outputs, not {}", results.size(),
                lists.size());
        for (std::size_t output = 0; output < lists.size(); ++output)
            lists[output].push_back(results[output]);
    }
    return map(lists, [&](const Operands& items) { return sequence_of(call.builder(), items); });
}

}  // namespace

OperatorTable sequence_operators() {
    return {
        {"ConcatFromSequence", lower_concat},   {"SequenceAt", lower_at},
        {"SequenceConstruct", lower_construct}, {"SequenceEmpty", lower_empty},
        {"SequenceErase", lower_erase},         {"SequenceInsert", lower_insert},
        {"SequenceLength", lower_length},       {"SequenceMap", lower_map},
        {"SplitToSequence", lower_split},
    };
}

}  // namespace clarion::onnx
