#pragma once

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"

namespace clarion {

/// What shape rules are written with. A set of rules adds one call operator for each of its primitives,
/// which gives the type of its output.
class Checks {
public:
    Checks(const std::vector<TensorType>& types, Guards& collected) : inputs(types), guards(collected) {}

protected:
    static Shape leading(const Shape& shape, std::size_t dropped) {
        return {shape.begin(), shape.end() - dropped};
    }

    static void resolve_axes(Integers& axes, std::size_t rank) {
        for (std::int64_t& axis : axes) axis = resolve_axis(axis, rank);
        require(std::set(axes.begin(), axes.end()).size() == axes.size(), "an axis is listed twice");
    }

    template <typename Item>
    static void complete(std::vector<Item>& list, std::string_view name, std::size_t length,
                         std::int64_t usual) {
        if (list.empty()) list.assign(length, usual);
        require(list.size() == length, "'{}' has {} entries, not {}", name, list.size(), length);
    }

    const Shape& shape(std::size_t input) const { return inputs[input].shape; }
    TensorType like_first(Shape result) const { return {inputs[0].element, std::move(result)}; }

    void expect_inputs(std::size_t count) const {
        require(inputs.size() == count, "it takes {} inputs, not {}", count, inputs.size());
    }

    void expect_floats(std::size_t fewest, std::size_t most) const {
        expect_inputs(std::clamp(inputs.size(), fewest, most));
        common_element(0);
        expect_float(0);
    }

    void expect_float(std::size_t input) const {
        if (!is_float(inputs[input].element))
            fail(ErrorCode::unsupported, "it takes f32, f16 or bf16, not {}", inputs[input].element);
    }

    void expect_indices(std::size_t input) const {
        require(is_integer(inputs[input].element), "the indices are {}, not integers", inputs[input].element);
    }

    ElementType common_element(std::size_t first) const {
        for (const TensorType& input : std::span(inputs).subspan(first))
            require(input.element == inputs[first].element, "its inputs mix {} and {}", inputs[first].element,
                    input.element);
        return inputs[first].element;
    }

    void expect_same(const Shape& left, const Shape& right, const std::string& message) {
        require(left.size() == right.size(), "{}", message);
        for (std::size_t axis = 0; axis < left.size(); ++axis) guards.equal(left[axis], right[axis], message);
    }

    void expect_shape(std::size_t input, std::string_view role, const Shape& wanted) {
        expect_same(shape(input), wanted,
                    fmt::format("the {} must be {}, not {}", role, wanted, shape(input)));
    }

    const std::vector<TensorType>& inputs;
    Guards& guards;
};

}  // namespace clarion
