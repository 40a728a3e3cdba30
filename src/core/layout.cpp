#include "core/layout.hpp"

#include "core/decoding.hpp"
#include "core/typical_sizes.hpp"
#include "core/utility.hpp"

#include <utility>

namespace clarion {
namespace {

Bindings& typical_values() {
    thread_local Bindings values;
    return values;
}

/// With a stand-in for each symbol that `values` lacks.
double evaluate(const Dimension& size, Bindings values) {
    constexpr std::int64_t stand_in = 64;
    for (const std::string& symbol : size.symbols())
        values.emplace(symbol, symbol == chunk_symbol ? chunk_tokens : stand_in);
    return static_cast<double>(size.substitute(values).value());
}

}  // namespace

Layout Layout::dense(const TensorType& type, const Integers& order, std::optional<Blocking> blocking) {
    Layout layout{.element = type.element, .shape = type.shape, .strides = type.shape, .blocking = blocking};
    Dimension stride = blocking ? blocking->size : 1;
    for (const std::int64_t axis : Integers(order.rbegin(), order.rend())) {
        layout.strides[axis] = stride;
        const Dimension& size = type.shape[axis];
        stride = stride * (blocking && blocking->axis == axis ? ceil_divide(size, blocking->size) : size);
    }
    return layout;
}

Layout Layout::row_major(const TensorType& type) { return dense(type, axis_range(0, type.shape.size())); }

Integers Layout::order() const {
    Integers axes = axis_range(0, shape.size());
    // An axis of size 1 has the stride of its outer neighbour, and goes inside it.
    std::ranges::stable_sort(axes, std::greater{}, [&](std::int64_t axis) {
        return std::pair(std::abs(evaluate(strides[axis], {})), shape[axis] != 1);
    });
    return axes;
}

Dimension Layout::bytes() const {
    TensorType padded = type();
    if (blocking)
        padded.shape[blocking->axis] = ceil_divide(shape[blocking->axis], blocking->size) * blocking->size;
    return byte_count(padded);
}

Layout Layout::permuted(const Integers& axes) const {
    return {.element = element, .shape = pick(shape, axes), .strides = pick(strides, axes), .offset = offset};
}

Layout Layout::sliced(const Slice& slice) const {
    Layout view = *this;
    view.offset = offset + slice.start * strides[slice.axis];
    view.shape[slice.axis] = slice.count;
    view.strides[slice.axis] = strides[slice.axis] * slice.step;
    return view;
}

Layout Layout::broadcast(const Shape& target) const {
    Layout view{.element = element, .shape = target, .strides = Shape(target.size(), 0), .offset = offset};
    const std::size_t added = target.size() - shape.size();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const Dimension& size = shape[axis];
        const Dimension moves = size == target[added + axis] ? 1 : min(max(size - 1, 0), 1);
        view.strides[added + axis] = strides[axis] * moves;
    }
    return view;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
    if (target == shape) return *this;
    Layout view = row_major({element, target});
    view.offset = offset;
    std::vector<Run> runs = runs_of(*this, axis_range(0, shape.size()));
    if (runs.empty() || element_count(shape) == 0) return view;

    // Hand the runs out to the new axes from the inside. The outermost takes whatever is left.
    Dimension taken = 1;
    for (std::size_t axis = target.size(); axis-- > 0;) {
        view.strides[axis] = runs.back().stride * taken;
        taken = taken * target[axis];
        if (runs.size() > 1 && taken == runs.back().size) {
            runs.pop_back();
            taken = 1;
        }
    }
    if (runs.size() > 1) return {};
    return view;
}

bool Layout::operator==(const Layout& other) const {
    if (element != other.element || shape != other.shape || offset != other.offset ||
        blocking != other.blocking)
        return false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
    return true;
}

std::vector<Run> runs_of(const Layout& layout, const Integers& axes) {
    std::vector<Run> runs;
    for (const std::int64_t axis : axes) {
        const Run run{layout.shape[axis], layout.strides[axis]};
        if (run.size == 1) continue;
        if (!runs.empty() && runs.back().stride == run.size * run.stride)
            runs.back() = {runs.back().size * run.size, run.stride};
        else
            runs.push_back(run);
    }
    return runs;
}

Integers channels_last(std::size_t rank) {
    Integers order = other_axes({1}, rank);
    order.push_back(1);
    return order;
}

double typical(const Dimension& size) {
    return size.is_constant() ? static_cast<double>(size.value()) : evaluate(size, typical_values());
}

TypicalSizes::TypicalSizes(Bindings values) : former_(std::exchange(typical_values(), std::move(values))) {}
TypicalSizes::~TypicalSizes() { typical_values() = std::move(former_); }

}  // namespace clarion
