#include "onnx/sequence.hpp"

#include "core/utility.hpp"
#include "onnx/call.hpp"
#include "onnx/idioms.hpp"
#include "onnx/run_time_sizes.hpp"

namespace clarion::onnx {
namespace {

void list_sizes(Stack& stack, std::int64_t axis) {
    if (stack.sizes.contains(axis)) return;
    const Operand size = stack.padded.builder().size(stack.padded.shape()[axis]);
    stack.sizes.emplace(axis, size.then(Broadcast{{stack.count()}}));
}

void expect_one_rank(const Stack& first, const Stack& second) {
    if (first.padded.rank() != second.padded.rank())
        refuse("the items of a sequence differ in rank, so their positions must be constant");
}

}  // namespace

std::vector<Operand> Stack::parts() const {
    std::vector<Operand> all{padded};
    for (const auto& listed : sizes) all.push_back(listed.second);
    return all;
}

Stack Stack::with_parts(std::span<const Operand> others) const {
    Stack stack{others[0]};
    for (const auto& listed : sizes) stack.sizes.emplace(listed.first, others[stack.sizes.size() + 1]);
    return stack;
}

Stack Stack::with_sizes_like(const Stack& other) const {
    expect_one_rank(*this, other);
    Stack stack = *this;
    for (const auto& listed : other.sizes) list_sizes(stack, listed.first);
    return stack;
}

Stack Stack::emptied(std::size_t symbol_count) const {
    Shape shape = map(padded.shape(), [&](const Dimension& size) {
        return uses_later_symbols(size, padded.builder(), symbol_count) ? 0 : max(size, 0);
    });
    shape[0] = 0;
    return Stack{padded.scalar(0).then(Broadcast{shape})}.with_sizes_like(*this);
}

Operand Stack::at(const Operand& position) const {
    Operand item = padded.then(Gather{}, {position});
    for (const auto& [axis, listed] : sizes)
        item = item.slice(axis - 1, 0, only(read_sizes(listed.then(Gather{}, {position}))));
    return item;
}

Stack Stack::slice(const Dimension& start, const Dimension& length) const {
    return with_parts(map(parts(), [&](const Operand& part) { return part.slice(0, start, length); }));
}

Operand Stack::concatenated(std::int64_t axis, bool is_new_axis) const {
    axis = resolve_axis(axis, padded.rank() - (is_new_axis ? 0 : 1));
    Operand items = padded;
    for (const auto& [other, listed] : sizes)
        if (is_new_axis || other != axis + 1)
            items = items.slice(other, 0, only(read_sizes(listed.then(Reduce{Reduction::max, {0}}))));
    Integers order = axis_range(1, padded.rank());
    order.insert(order.begin() + axis, 0);
    items = items.then(Permute{order});
    if (is_new_axis) return items;

    const Operand whole = merge_axes(items, axis, axis + 2);
    if (!sizes.contains(axis + 1)) return whole;
    const Operand places = padded.builder().add(Range{.count = padded.shape()[axis + 1]});
    const Operand is_real = places.then(Function::less, {unsqueeze(sizes.at(axis + 1), 1)});
    return whole.then(Gather{axis}, {positions_of(is_real)});
}

Stack join_stacks(std::vector<Stack> stacks) {
    for (const Stack& stack : stacks) expect_one_rank(stacks[0], stack);
    for (std::int64_t axis = 1; axis < stacks[0].padded.rank(); ++axis) {
        Dimension largest = stacks[0].padded.shape()[axis];
        const auto is_uniform = [&](const Stack& stack) {
            return stack.padded.shape()[axis] == largest && !stack.sizes.contains(axis);
        };
        if (std::ranges::all_of(stacks, is_uniform)) continue;
        for (const Stack& stack : stacks) largest = max(largest, stack.padded.shape()[axis]);
        for (Stack& stack : stacks) {
            list_sizes(stack, axis);
            stack.padded = pad_or_crop(stack.padded, axis, 0, largest - stack.padded.shape()[axis]);
        }
    }
    return stacks[0].with_parts(map(axis_range(0, std::ssize(stacks[0].parts())), [&](std::size_t part) {
        return concatenate(map(stacks, [&](const Stack& stack) { return stack.parts()[part]; }), 0);
    }));
}

Stack Sequence::stack() const {
    if (!items()) return std::get<Stack>(content);
    if (is_blank()) refuse("a sequence is read before anything tells the rank of its items");
    return join_stacks(map(*items(), [](const Operand& item) { return Stack{unsqueeze(item, 0)}; }));
}

Operand sequence_of(Builder& builder, std::vector<Operand> items) {
    return {builder, std::make_shared<const Sequence>(Sequence{std::move(items)})};
}

Operand sequence_of(const Stack& stack) {
    return {stack.padded.builder(), std::make_shared<const Sequence>(Sequence{stack})};
}

std::pair<Stack, Stack> common_stacks(const Sequence& first, const Sequence& second) {
    const Stack left = first.is_blank() ? second.stack().emptied(0) : first.stack();
    const Stack right = second.is_blank() ? left.emptied(0) : second.stack();
    return {left.with_sizes_like(right), right.with_sizes_like(left)};
}

}  // namespace clarion::onnx
