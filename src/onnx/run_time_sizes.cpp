#include "onnx/run_time_sizes.hpp"

#include "core/element_type.hpp"
#include "core/utility.hpp"
#include "onnx/call.hpp"
#include "onnx/idioms.hpp"

#include <limits>

namespace clarion::onnx {
namespace {

using enum Function;

/// New symbols for all elements.
Shape read_all(const Operand& list) {
    ReadSizes read;
    while (std::ssize(read.symbols) < element_count(list.shape()).value())
        read.symbols.push_back(list.builder().new_symbol());
    list.builder().add_several(read, {list});
    return map(read.symbols, Dimension::symbol);
}

/// Completes the known items with what `read` makes of the others, as one i64 vector.
Shape complete(const Operand& list, Shape (*read)(const Operand&)) {
    const auto items = known_items(list);
    Integers unknown;
    for (std::int64_t index = 0; index < std::ssize(items); ++index)
        if (!items[index]) unknown.push_back(index);
    Shape sizes = map(items, [](const auto& item) { return item.value_or(0); });
    if (unknown.empty()) return sizes;

    Operand vector = list.reshape({std::ssize(items)}).cast(ElementType::i64);
    if (unknown.size() < items.size())
        vector = vector.then(Gather{}, {list.builder().sizes({unknown.begin(), unknown.end()})});
    const Shape found = read(vector);
    for (std::size_t index = 0; index < unknown.size(); ++index) sizes[unknown[index]] = found[index];
    return sizes;
}

Shape read_with_sign(const Operand& vector) {
    const Operand largest = vector.scalar(std::numeric_limits<std::int32_t>::max());
    const Operand bounded = vector.then(clamp, {-largest, largest});
    Shape parts = read_all(concatenate({bounded, -bounded}, 0).then(relu));
    const std::size_t count = parts.size() / 2;
    for (std::size_t index = 0; index < count; ++index) parts[index] = parts[index] - parts[count + index];
    parts.resize(count);
    return parts;
}

}  // namespace

std::vector<std::optional<Dimension>> known_items(const Operand& list) {
    require(is_integer(list.element()), "{} is no list of sizes", list.type());
    const std::int64_t count = element_count(list.shape()).value();
    if (const auto value = list.known())
        return map(value->items, [](const auto& item) { return std::optional(std::get<Dimension>(item)); });
    if (!is_short({ElementType::i64, list.shape()})) refuse("{} sizes are too many to read in a run", count);

    const Builder::Step& step = step_of(list);
    if (!std::holds_alternative<Concat>(step.primitive) || list.rank() != 1)
        return std::vector<std::optional<Dimension>>(count);
    std::vector<std::optional<Dimension>> items;
    for (const Value part : step.inputs) {
        const auto more = known_items({list.builder(), part});
        items.insert(items.end(), more.begin(), more.end());
    }
    return items;
}

Shape read_sizes(const Operand& list) { return complete(list, read_all); }

Shape read_offsets(const Operand& list) { return complete(list, read_with_sign); }

Shape widened(Shape shape, const Operand& other, const Shape& flexible) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        if (shape[axis] != other.shape()[axis] && !contains(flexible, shape[axis]))
            shape[axis] = Dimension::symbol(other.builder().new_symbol());
    return shape;
}

bool uses_later_symbols(const Dimension& size, const Builder& builder, std::size_t count) {
    const auto later = std::span(builder.symbols()).subspan(count);
    return std::ranges::any_of(size.symbols(), [&](const auto& symbol) { return contains(later, symbol); });
}

Operand positions_of(const Operand& tensor) {
    auto& known = tensor.builder().known_positions;
    const std::pair key(tensor.value().node, tensor.value().output);
    if (known.contains(key)) return known.at(key);
    const Operand flags = merge_axes(tensor, 0, tensor.rank()).cast(ElementType::boolean);
    const bool has_few = (std::numeric_limits<std::int32_t>::max() - flags.shape()[0]).is_non_negative();
    const Operand ones = flags.cast(has_few ? ElementType::i32 : ElementType::i64);
    const Dimension count = only(read_sizes(ones.then(Reduce{Reduction::sum, {0}})));
    return known.emplace(key, flags.then(TopIndices{0, count})).first->second;
}

}  // namespace clarion::onnx
